"""Device memory in a 16-bit SDR SDRAM."""

from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, io

from polaris import InvalidError
from polaris.isa.link import SDRAM_CAS_LATENCY
from polaris.isa.timing import MemoryTiming
from polaris_boards.memories.port import TAG, DeviceMemory, Memory
from polaris_boards.memories.sdram_chip import PINS, SIZE_BYTES, Opcode, Pauses
from polaris_boards.memories.sdram_sequencer import SdramSequencer
from polaris_hw.lib.pipeline import Pipeline

READ_LATENCY = SDRAM_CAS_LATENCY + 2
"""From a command before its pads to its data after them: an output register, the chip, an input register."""

_PART = data.StructLayout({"data": 16, "mask": 2, "ends_word": 1, "tag": TAG})
"""Two bytes of a bus word."""


def _timing(bus_bytes: int) -> MemoryTiming:
    """Of long loads, as tests/boards/links/test_memory_timing.py measures them. Words come in parts."""
    return MemoryTiming(latency_cycles=17 + bus_bytes // 2, bytes_per_cycle=1.95)


@dataclass(frozen=True)
class Sdram(Memory):
    """The platform's `sdram`: 32 MiB, in 4 banks of 8192 rows of 512 words of 16 bits."""

    def check(self, platform: Any) -> None:
        remedy = "give it device memory of block RAM, such as block_ram_bytes=16 << 10"
        if ("sdram", 0) not in platform.resources:
            raise InvalidError(f"its platform has no `sdram`: {remedy}")
        widths = {part.name: len(part.ios[0]) for part in platform.lookup("sdram").ios}
        if any(widths.get(name) != width for name, width in PINS.items()):
            raise InvalidError(f"its SDRAM is not a 16-bit chip of 32 MiB with all its pins wired: {remedy}")

    def capacity_bytes(self) -> int:
        return SIZE_BYTES

    def timing(self, bus_bytes: int) -> MemoryTiming:
        return _timing(bus_bytes)

    def controller(self, platform: Any, *, bus_bytes: int, clock_hz: int) -> DeviceMemory:
        return SdramController(bus_bytes, platform.request("sdram", dir="-"), clock_hz)


class SdramController(DeviceMemory):
    """Moves two bytes a cycle within a row. The domain `sdram`, a little ahead of ours, clocks the chip."""

    def __init__(self, bus_bytes: int, pins: Any, clock_hz: int) -> None:
        self._pins, self._clock_hz = pins, clock_hz
        super().__init__(bus_bytes, SIZE_BYTES, _timing(bus_bytes))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.sequencer = sequencer = SdramSequencer(_PART, Pauses.at(self._clock_hz))
        with m.If(self.control.command.valid & self.control.command.p.start):
            m.d.sync += self.control.ready.eq(1)
        m.d.comb += sequencer.started.eq(self.control.ready)
        self._split_requests(m, sequencer.i)
        self._join_responses(m, sequencer, self._drive_pins(m, sequencer))
        return m

    def _split_requests(self, m: Module, parts: Any) -> None:
        request, index = self.port.request, Signal(range(self.bus_bytes // 2))
        with m.If(parts.valid & parts.ready):
            m.d.sync += index.eq(index + 1)
        m.d.comb += [
            request.ready.eq(parts.ready & index.all()),
            parts.valid.eq(request.valid),
            parts.p.write.eq(request.p.write),
            parts.p.location.eq(Cat(index, request.p.address)),
            parts.p.cargo.data.eq(request.p.word.word_select(index, 16)),
            parts.p.cargo.mask.eq(request.p.mask.word_select(index, 2)),
            parts.p.cargo.ends_word.eq(index.all()),
            parts.p.cargo.tag.eq(request.p.tag),
        ]

    def _join_responses(self, m: Module, sequencer: SdramSequencer, read_data: Any) -> None:
        response, part = self.port.response, sequencer.access.cargo
        reads = sequencer.opcode == Opcode.READ
        p = Pipeline(m, valid=reads, word_valid=reads & part.ends_word, tag=part.tag)
        p.wait(1 + READ_LATENCY)  # `_drive_pins` has one register before the pads.
        with m.If(p.valid):
            m.d.sync += response.p.word.eq(Cat(response.p.word[16:], read_data))
        p.wait(1)
        m.d.comb += [response.valid.eq(p.word_valid), response.p.tag.eq(p.tag)]

    def _drive_pins(self, m: Module, sequencer: SdramSequencer) -> Any:
        """Gives each pin two registers, one near the logic and one in its pad. Returns what DQ carries.

        The driver's commands have the pins until the controller starts.
        """
        command, started, part = self.control.command, self.control.ready, sequencer.access.cargo
        ras, cas, we = sequencer.opcode.as_value()
        writes = sequencer.opcode == Opcode.WRITE
        outputs = {
            "clk_en": 1,
            "cs": 1,
            "ras": Mux(started, ras, command.valid & command.p.ras),
            "cas": Mux(started, cas, command.valid & command.p.cas),
            "we": Mux(started, we, command.valid & command.p.we),
            "a": Mux(started, sequencer.address, command.p.address),
            "ba": Mux(started, sequencer.bank, 0),
            "dqm": Mux(started, Mux(writes, ~part.mask, 0), 0b11),
        }
        for name, value in outputs.items():
            m.submodules[name] = pad = io.FFBuffer(io.Direction.Output, getattr(self._pins, name))
            m.d.sync += pad.o.eq(value)
        m.submodules.dq = dq = io.FFBuffer(io.Direction.Bidir, self._pins.dq)
        m.d.sync += [dq.o.eq(part.data), dq.oe.eq(writes)]
        if self._pins.clk is not None:  # A simulated chip has none.
            # Through an output register like the other pins, so that it meets the same delays.
            clock: Any = io.DDRBuffer(io.Direction.Output, self._pins.clk, o_domain="sdram")
            m.submodules.clk = clock
            m.d.comb += [clock.o[0].eq(1), clock.o[1].eq(0)]
        return dq.i
