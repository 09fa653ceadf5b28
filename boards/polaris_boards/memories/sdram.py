"""Device memory in a 16-bit SDR SDRAM, through LiteDRAM."""

from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import fifo, io

from polaris import InvalidError
from polaris.isa.timing import MemoryTiming
from polaris_boards.memories.litedram_core import SIZE_BYTES, LiteDramCore
from polaris_boards.memories.port import DeviceMemory, Memory
from polaris_hw.lib.buffers import Skid

PINS = {"clk_en": 1, "cs": 1, "ras": 1, "cas": 1, "we": 1, "ba": 2, "a": 13, "dqm": 2, "dq": 16}
"""The widths of the chip's pins, but for its clock, by their names in amaranth-boards' `SDRAMResource`."""

_TIMING = MemoryTiming(latency_cycles=22, bytes_per_cycle=1.9)
"""Of long loads, as tests/boards/links/test_memory_timing.py measures them."""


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
        return _TIMING

    def controller(self, platform: Any, *, bus_bytes: int, clock_hz: int) -> DeviceMemory:
        return SdramController(bus_bytes, platform.request("sdram", dir="-"), clock_hz)


class SdramController(DeviceMemory):
    """Moves two bytes a cycle within a row. The domain `sdram`, a little ahead of ours, clocks the chip."""

    def __init__(self, bus_bytes: int, pins: Any, clock_hz: int) -> None:
        self._pins, self._clock_hz = pins, clock_hz
        super().__init__(bus_bytes, SIZE_BYTES, _TIMING)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        core: Any = LiteDramCore(self._clock_hz)
        with m.If(self.control.command.valid & self.control.command.p.start):
            m.d.sync += self.control.ready.eq(1)
        # Held in reset, the controller cannot be halfway through a refresh when it gets the pins.
        m.d.comb += core.sys_rst.eq(~self.control.ready)
        m.submodules.litedram = core
        tags = self._split_requests(m, core)
        self._join_responses(m, core, tags)
        self._drive_pins(m, core)
        return m

    def _split_requests(self, m: Module, core: Any) -> Any:
        """Gives the controller each word as 16-bit parts. Returns the queue of the reads' tags."""
        request, part = self.port.request, Signal(range(self.bus_bytes // 2))
        command, write = Cat(core.cmd_we, core.cmd_addr), Cat(core.wdata_data, core.wdata_we)
        m.submodules.commands = commands = Skid(len(command))
        # Deeper than all that `commands` and the controller can hold, so these two never fill.
        m.submodules.writes = writes = fifo.SyncFIFOBuffered(width=len(write), depth=17)
        m.submodules.tags = tags = fifo.SyncFIFOBuffered(width=len(request.p.tag.as_value()), depth=17)

        moving = request.valid & commands.i.ready
        m.d.sync += [
            part.eq(part + moving),
            writes.w_en.eq(moving & request.p.write),
            writes.w_data.eq(Cat(request.p.word.word_select(part, 16), request.p.mask.word_select(part, 2))),
        ]
        m.d.comb += [
            request.ready.eq(commands.i.ready & part.all()),
            commands.i.valid.eq(request.valid),
            commands.i.p.eq(Cat(request.p.write, part, request.p.address)),
            tags.w_en.eq(moving & ~request.p.write & part.all()),
            tags.w_data.eq(request.p.tag),
            command.eq(commands.o.p),
            core.cmd_valid.eq(commands.o.valid),
            commands.o.ready.eq(core.cmd_ready),
            write.eq(writes.r_data),
            writes.r_en.eq(core.wdata_ready),
        ]
        return tags

    def _join_responses(self, m: Module, core: Any, tags: Any) -> None:
        response, part = self.port.response, Signal(range(self.bus_bytes // 2))
        with m.If(core.rdata_valid):
            m.d.sync += [response.p.word.eq(Cat(response.p.word[16:], core.rdata_data)), part.eq(part + 1)]
        m.d.sync += response.valid.eq(core.rdata_valid & part.all())
        m.d.comb += [response.p.tag.eq(tags.r_data), tags.r_en.eq(response.valid)]

    def _drive_pins(self, m: Module, core: Any) -> None:
        """Puts a register in every pad. The driver's commands have the pins until the controller starts."""
        command, started = self.control.command, self.control.ready
        awake = Signal()
        m.d.sync += awake.eq(1)
        outputs = {
            "clk_en": awake,
            "cs": awake,
            "ras": Mux(started, ~core.dfi_ras_n, command.valid & command.p.ras),
            "cas": Mux(started, ~core.dfi_cas_n, command.valid & command.p.cas),
            "we": Mux(started, ~core.dfi_we_n, command.valid & command.p.we),
            "a": Mux(started, core.dfi_address, command.p.address),
            "ba": Mux(started, core.dfi_bank, 0),
            "dqm": Mux(started, Mux(core.dfi_wrdata_en, core.dfi_wrdata_mask, 0), 0b11),
        }
        for name, value in outputs.items():
            m.submodules[name] = pad = io.FFBuffer(io.Direction.Output, getattr(self._pins, name))
            m.d.comb += pad.o.eq(value)
        m.submodules.dq = dq = io.FFBuffer(io.Direction.Bidir, self._pins.dq)
        m.d.comb += [dq.o.eq(core.dfi_wrdata), dq.oe.eq(core.dfi_wrdata_en), core.dfi_rddata.eq(dq.i)]
        if self._pins.clk is not None:  # A simulated chip has none.
            # Through an output register like the other pins, so that it meets the same delays.
            clock: Any = io.DDRBuffer(io.Direction.Output, self._pins.clk, o_domain="sdram")
            m.submodules.clk = clock
            m.d.comb += [clock.o[0].eq(1), clock.o[1].eq(0)]
