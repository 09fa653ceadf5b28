"""LiteEth's PHY interface, MAC, ARP, ping and UDP, as one Verilog module.

The blocks are LiteEth's. The wiring between them is ours, since its stock core can be hung from the network:

- It takes a frame's headers apart before it has checked the frame, and loses its place in a short one. So
  received frames leave the module on `frames`, and the sound ones come back on `sound_frames`.
- It asks the network for the hardware address of whoever it answers, and sends nothing else for up to 0.8 s
  if no answer comes. Here a reply goes to the hardware address that its request came from. That also finds
  the way back through a router.
- Its ping stops for good once its buffer has filled. Here the buffer holds any frame, and one at a time.

It also counts the gap between frames in cycles, though RMII takes four for a byte. Here it is the standard's.
"""

from types import SimpleNamespace
from typing import Any, Literal

from amaranth import ClockSignal, Instance, Module, ResetSignal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import link

Phy = Literal["rmii", "mii"]
PHY_BITS: dict[Phy, int] = {"rmii": 2, "mii": 4}
"""The data pins in each direction."""

MODULE = "liteeth_core"

SENDER = data.StructLayout({"mac": 48, "ip": 32, "port": 16})

_BEAT = {"data": 8, "last": 1}
BEATS = stream.Signature(data.StructLayout(_BEAT))
FRAMES = stream.Signature(data.StructLayout({**_BEAT, "error": 1}))

_GAP_BITS = 96
_PING_BUFFER_BYTES = 2048
_MAC_PREFIX = 0x0250
"""Before the IP address, it makes a locally administered hardware address that is unique wherever that is."""


class LiteEthCore(wiring.Component):
    """All ports are in the domain `eth_rx`, but for `tx_data` and `tx_en`, which are in `eth_tx`.

    `sender` holds for the datagram on `received`. `recipient` and `length` must hold for the one on
    `to_send`, which must come without gaps. A frame's `error` counts with its last byte. `ip`, our own
    address, may change only during reset.
    """

    ip: Any
    frames: Any
    sound_frames: Any
    received: Any
    sender: Any
    to_send: Any
    recipient: Any
    length: Any
    rx_data: Any
    rx_valid: Any
    tx_data: Any
    tx_en: Any

    def __init__(self, phy: Phy) -> None:
        self._phy: Phy = phy
        super().__init__(
            {
                "ip": In(32),
                "rx_data": In(PHY_BITS[phy]),
                "rx_valid": In(1),
                "tx_data": Out(PHY_BITS[phy]),
                "tx_en": Out(1),
                "frames": Out(FRAMES),
                "sound_frames": In(BEATS),
                "received": Out(BEATS),
                "sender": Out(SENDER),
                "to_send": In(BEATS),
                "recipient": In(SENDER),
                "length": In(16),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        ports: dict[str, Any] = {}
        for path, member, value in self.signature.flatten(self):
            direction = "i" if member.flow == In else "o"
            if isinstance(value, data.View):
                ports |= {f"{direction}_{path[0]}_{field}": value[field] for field, _ in member.shape}
            else:
                ports[f"{direction}_{'_'.join(path)}"] = value
        platform.add_file(f"{MODULE}.v", _generate(self._phy, [name[2:] for name in ports]))

        for theirs, ours in {"sys": "eth_rx", "eth_rx": "eth_rx", "eth_tx": "eth_tx"}.items():
            ports |= {f"i_{theirs}_clk": ClockSignal(ours), f"i_{theirs}_rst": ResetSignal(ours)}
        m = Module()
        m.submodules.core = Instance(MODULE, **ports)
        return m


def _generate(phy: Phy, port_names: list[str]) -> str:
    """The module's Verilog. `top` and what the helpers below add to it are Migen's, not Amaranth's."""
    import migen
    from litex.build.io import SDRInput, SDROutput
    from migen.fhdl import verilog

    top: Any = migen.Module()
    ip = migen.Signal(32)
    signals: dict[str, Any] = {"ip": ip}
    mac = _add_mac(top, phy, signals)
    _add_arp(top, mac, ip)
    network = _add_ip(top, mac, ip)
    _add_ping(top, network, ip)
    _add_udp(top, network, ip, signals)

    class Wire:
        """In place of LiteEth's pad registers, which the board provides."""

        @staticmethod
        def lower(pad: Any) -> Any:
            wire: Any = migen.Module()
            wire.comb += pad.o.eq(pad.i)
            return wire

    for name in port_names:
        signals[name].name_override = name
    ios = {signals[name] for name in port_names}
    overrides = {SDRInput: Wire, SDROutput: Wire}
    return verilog.convert(top, ios, name=MODULE, special_overrides=overrides).main_source


def _fields(name: str, endpoint: Any, *more: str) -> dict[str, Any]:
    return {f"{name}_{field}": getattr(endpoint, field) for field in ("valid", "ready", *_BEAT, *more)}


def _mac_address(ip: Any) -> Any:
    import migen

    return migen.Cat(ip, migen.Constant(_MAC_PREFIX, 16))


def _add_mac(top: Any, phy: Phy, signals: dict[str, Any]) -> SimpleNamespace:
    import migen
    from liteeth.mac.common import LiteEthMACCrossbar, LiteEthMACDepacketizer, LiteEthMACPacketizer
    from liteeth.mac.core import LiteEthMACCore
    from liteeth.phy import mii, rmii

    widths = {"rx_data": PHY_BITS[phy], "rx_valid": 1, "tx_data": PHY_BITS[phy], "tx_en": 1}
    signals |= {name: migen.Signal(width) for name, width in widths.items()}
    pads = SimpleNamespace(**signals, crs_dv=signals["rx_valid"], rx_dv=signals["rx_valid"])
    if phy == "rmii":
        rx, tx = rmii.LiteEthPHYRMIIRX(pads, None), rmii.LiteEthPHYRMIITX(pads, None)
        top.comb += [rx.speed.eq(1), tx.speed.eq(1)]  # 100 Mbit/s.
    else:
        rx, tx = mii.LiteEthPHYMIIRX(pads), mii.LiteEthPHYMIITX(pads)
    top.submodules += [migen.ClockDomainsRenamer("eth_rx")(rx), migen.ClockDomainsRenamer("eth_tx")(tx)]
    top.comb += rx.source.last_be.eq(rx.source.last)  # Without this, the MAC passes any check sequence.

    sink = _add_gap(top, tx.sink, _GAP_BITS // PHY_BITS[phy])
    line = SimpleNamespace(dw=8, sink=sink, source=rx.source, integrated_ifg_inserter=True)
    core = LiteEthMACCore(line, dw=8, tx_cdc_buffered=True, rx_cdc_depth=8, rx_cdc_buffered=True)
    crossbar, packetizer, depacketizer = (
        LiteEthMACCrossbar(8),
        LiteEthMACPacketizer(8),
        LiteEthMACDepacketizer(8),
    )
    top.submodules += [core, crossbar, packetizer, depacketizer]
    top.comb += [
        crossbar.master.source.connect(packetizer.sink),
        packetizer.source.connect(core.sink),
        depacketizer.source.connect(crossbar.master.sink),
    ]
    signals |= _fields("frames", core.source, "error") | _fields("sound_frames", depacketizer.sink)
    return SimpleNamespace(crossbar=crossbar, sender=depacketizer.source.sender_mac)


def _add_gap(top: Any, transmitter: Any, cycles: int) -> Any:
    """A way into `transmitter` that pauses after each frame."""
    import migen
    from litex.soc.interconnect.stream import Endpoint

    sink, left = Endpoint(transmitter.description), migen.Signal(max=cycles + 1)
    top.comb += [
        sink.connect(transmitter, omit={"valid", "ready"}),
        migen.If(left == 0, sink.connect(transmitter, keep={"valid", "ready"})),
    ]
    top.sync.eth_tx += [
        migen.If(left != 0, left.eq(left - 1)),
        migen.If(sink.valid & sink.ready & sink.last, left.eq(cycles)),
    ]
    return sink


def _add_arp(top: Any, mac: SimpleNamespace, ip: Any) -> None:
    """Answers requests for our address, and makes none."""
    from liteeth.common import ethernet_type_arp
    from liteeth.core.arp import LiteEthARPRX, LiteEthARPTX
    from litex.soc.interconnect.stream import PipeValid

    rx, tx = LiteEthARPRX(_mac_address(ip), ip), LiteEthARPTX(_mac_address(ip), ip)
    asked, port = PipeValid(rx.source.description), mac.crossbar.get_port(ethernet_type_arp)
    top.submodules += [rx, asked, tx]
    top.comb += [
        port.source.connect(rx.sink),
        rx.source.connect(asked.sink, keep={"ip_address", "mac_address"}),
        asked.sink.valid.eq(rx.source.valid & rx.source.request),
        asked.sink.reply.eq(1),
        asked.source.connect(tx.sink),
        tx.source.connect(port.sink),
    ]


def _add_ip(top: Any, mac: SimpleNamespace, ip: Any) -> SimpleNamespace:
    """`sender` is the hardware address that a packet came from; `recipients` is where each protocol's go."""
    import migen
    from liteeth import common
    from liteeth.core.ip import LiteEthIPRX, LiteEthIPTX, LiteEthIPV4Crossbar
    from litex.soc.interconnect.stream import Endpoint

    table = SimpleNamespace(
        request=Endpoint(common.arp_table_request_layout), response=Endpoint(common.arp_table_response_layout)
    )
    rx = LiteEthIPRX(_mac_address(ip), ip, with_broadcast=False)
    tx = LiteEthIPTX(_mac_address(ip), ip, table)
    crossbar, port = LiteEthIPV4Crossbar(), mac.crossbar.get_port(common.ethernet_type_ip)
    recipients = SimpleNamespace(udp=migen.Signal(48), ping=migen.Signal(48, reset_less=True))
    is_udp = tx.buffer.source.protocol == common.udp_protocol
    top.submodules += [rx, tx, crossbar]
    top.comb += [
        table.request.ready.eq(1),
        table.response.valid.eq(1),
        port.source.connect(rx.sink),
        rx.source.connect(crossbar.master.sink),
        crossbar.master.source.connect(tx.sink),
        tx.source.connect(port.sink, omit={"target_mac"}),
        port.sink.target_mac.eq(migen.Mux(is_udp, recipients.udp, recipients.ping)),
    ]
    return SimpleNamespace(crossbar=crossbar, sender=mac.sender, recipients=recipients)


def _add_ping(top: Any, network: SimpleNamespace, ip: Any) -> None:
    import migen
    from liteeth.common import icmp_protocol
    from liteeth.core.icmp import LiteEthICMPEcho, LiteEthICMPRX, LiteEthICMPTX

    rx, echo, tx = (
        LiteEthICMPRX(ip),
        LiteEthICMPEcho(fifo_depth=_PING_BUFFER_BYTES),
        LiteEthICMPTX(ip),
    )
    port, answering = network.crossbar.get_port(icmp_protocol), migen.Signal()
    top.submodules += [rx, echo, tx]
    top.comb += [
        port.source.connect(rx.sink),
        rx.source.connect(echo.sink, omit={"valid", "ready"}),
        migen.If(~answering, rx.source.connect(echo.sink, keep={"valid", "ready"})),
        echo.source.connect(tx.sink),
        tx.source.connect(port.sink),
    ]
    stored, sent = (end.valid & end.ready & end.last for end in (echo.buffer.sink, tx.source))
    top.sync += [
        migen.If(~answering, network.recipients.ping.eq(network.sender)),
        migen.If(stored, answering.eq(1)),
        migen.If(sent, answering.eq(0)),
    ]


def _add_udp(top: Any, network: SimpleNamespace, ip: Any, signals: dict[str, Any]) -> None:
    from liteeth.core.udp import LiteEthUDP

    top.submodules.udp = udp = LiteEthUDP(network, ip)
    port = udp.crossbar.get_port(link.UDP_PORT)
    top.comb += [port.sink.src_port.eq(link.UDP_PORT), port.sink.last_be.eq(port.sink.last)]
    signals |= _fields("received", port.source) | _fields("to_send", port.sink)
    signals |= {
        "sender_mac": network.sender,
        "sender_ip": port.source.ip_address,
        "sender_port": port.source.src_port,
        "recipient_mac": network.recipients.udp,
        "recipient_ip": port.sink.ip_address,
        "recipient_port": port.sink.dst_port,
        "length": port.sink.length,
    }
