"""The part of an endpoint that every link shares."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import link
from polaris_boards.links.checksum import ChecksumAppender
from polaris_boards.links.executor import Executor, board_ports
from polaris_boards.links.gatekeeper import Gatekeeper
from polaris_boards.links.messages import MESSAGES, SYMBOL
from polaris_boards.memories.port import DeviceMemory
from polaris_hw.lib.buffers import Skid


class Bridge(wiring.Component):
    """Speaks `polaris.isa.link`: each checked request on `i` gets exactly one reply on `o`, with its CRC.

        i -> gatekeeper -> checksum appender -> o
              |      ^
              v      |
              executor -> the core's registers, memory

    `busy` is high while a request is being answered.
    """

    i: Any
    o: Any
    key: Signal
    busy: Signal
    axil: Any
    memory: Any
    control: Any

    def __init__(self, memory: DeviceMemory, clock_hz: int, *, keyed: bool) -> None:
        self._gatekeeper, self._executor = Gatekeeper(keyed=keyed), Executor(memory, clock_hz)
        streams = {"i": In(MESSAGES), "o": Out(MESSAGES)}
        super().__init__({**streams, "key": In(8 * link.KEY_BYTES), "busy": Out(1), **board_ports(memory)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.requests = requests = Skid(SYMBOL)
        m.submodules.gatekeeper = gatekeeper = self._gatekeeper
        m.submodules.executor = executor = self._executor
        m.submodules.replies = replies = Skid(SYMBOL)
        m.submodules.appender = appender = ChecksumAppender()
        m.d.comb += [gatekeeper.key.eq(self.key), self.busy.eq(gatekeeper.busy)]
        for source, sink in [
            (wiring.flipped(self.i), requests.i),
            (requests.o, gatekeeper.i),
            (gatekeeper.errand, executor.errand),
            (gatekeeper.o, replies.i),
            (replies.o, appender.i),
            (appender.o, wiring.flipped(self.o)),
            (executor.axil, wiring.flipped(self.axil)),
            (executor.memory, wiring.flipped(self.memory)),
            (executor.control, wiring.flipped(self.control)),
        ]:
            wiring.connect(m, source, sink)
        return m
