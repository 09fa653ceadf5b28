"""The link over 100 Mbit Ethernet, where a message is a UDP datagram."""

from dataclasses import dataclass
from ipaddress import IPv4Address
from typing import Any

from amaranth import DomainRenamer, Module
from amaranth.lib import wiring
from amaranth.lib.cdc import PulseSynchronizer
from amaranth.lib.fifo import AsyncFIFOBuffered
from amaranth.lib.wiring import In, Out

from polaris.isa import link
from polaris_boards.links.bridge import Bridge
from polaris_boards.links.datagrams import FrameFilter, Mailbox
from polaris_boards.links.link import Endpoint, Link
from polaris_boards.links.liteeth_core import PHY_BITS, LiteEthCore, Phy
from polaris_boards.memories.port import DeviceMemory

_DEFAULT_IP = IPv4Address("192.168.1.50")
_CROSSING_DEPTH = 17
"""Sixteen words of RAM and a register."""


@dataclass(frozen=True)
class EthernetLink(Link):
    ip: IPv4Address = _DEFAULT_IP
    phy: Phy = "rmii"

    def endpoint(self, memory: DeviceMemory, clock_hz: int) -> Endpoint:
        return EthernetEndpoint(memory, clock_hz, self.phy)

    def rom(self, key: bytes) -> bytes:
        return key + int(self.ip).to_bytes(4, "little")

    def url(self, key: bytes) -> str:
        return f"udp:{self.ip}:{link.UDP_PORT}?key={key.hex()}"


class EthernetEndpoint(Endpoint):
    """All but the bridge runs on the PHY's clocks. The board provides those as `eth_rx` and `eth_tx`.

                    eth_rx                    |  sync
        pins <-> LiteEth <-> mailbox <-> two FIFOs <-> bridge
                  |   ^                       |
                  v   |
              frame filter

    Nothing on the way in can make the PHY wait. What finds no room is dropped whole, to be sent again.
    """

    def __init__(self, memory: DeviceMemory, clock_hz: int, phy: Phy) -> None:
        self._stack = LiteEthCore(phy)
        pins = {
            "rx_data": In(PHY_BITS[phy]),
            "rx_valid": In(1),
            "tx_data": Out(PHY_BITS[phy]),
            "tx_en": Out(1),
        }
        super().__init__({"key": In(8 * link.KEY_BYTES), "ip": In(32), **pins}, memory, clock_hz)

    def add_framing(self, m: Module, bridge: Bridge) -> None:
        line, frames, mailbox = self.line, FrameFilter(), Mailbox()
        m.submodules.liteeth = stack = self._stack
        m.submodules.frames = DomainRenamer("eth_rx")(frames)
        m.submodules.mailbox = DomainRenamer("eth_rx")(mailbox)
        m.d.comb += [
            stack.ip.eq(line.ip),
            stack.rx_data.eq(line.rx_data),
            stack.rx_valid.eq(line.rx_valid),
            line.tx_data.eq(stack.tx_data),
            line.tx_en.eq(stack.tx_en),
            mailbox.sender.eq(stack.sender),
            stack.recipient.eq(mailbox.recipient),
            stack.length.eq(mailbox.length),
            bridge.key.eq(line.key),
        ]
        for source, sink in [
            (stack.frames, frames.i),
            (frames.o, stack.sound_frames),
            (stack.received, mailbox.received),
            (mailbox.to_send, stack.to_send),
        ]:
            wiring.connect(m, source, sink)
        _cross(m, "requests", mailbox.requests, "eth_rx", bridge.i, "sync")
        _cross(m, "replies", bridge.o, "sync", mailbox.replies, "eth_rx")

        m.submodules.damaged = damaged = PulseSynchronizer("eth_rx", "sync")
        m.d.comb += [damaged.i.eq(frames.dropped), self.damaged.eq(damaged.o)]  # pyright: ignore[reportArgumentType]


def _cross(m: Module, name: str, source: Any, source_domain: str, sink: Any, sink_domain: str) -> None:
    width = len(source.p.as_value())
    fifo: Any = AsyncFIFOBuffered(
        width=width, depth=_CROSSING_DEPTH, w_domain=source_domain, r_domain=sink_domain
    )
    m.submodules[name] = fifo
    m.d.comb += [fifo.w_data.eq(source.p), fifo.w_en.eq(source.valid), source.ready.eq(fifo.w_rdy)]
    m.d.comb += [sink.p.eq(fifo.r_data), sink.valid.eq(fifo.r_rdy), fifo.r_en.eq(sink.ready)]
