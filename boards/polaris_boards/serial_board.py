"""A board that the host reaches over a UART: its top level, for the chip and for simulation."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, ClassVar

from amaranth import ClockDomain, ClockSignal, Module, ResetSignal
from amaranth.back import verilog
from amaranth.lib import io
from amaranth.lib.cdc import FFSynchronizer

from polaris.isa import Config, link
from polaris_boards.board import Board
from polaris_boards.memories.block_ram import BlockRam
from polaris_boards.memories.sdram import Sdram
from polaris_boards.pll import Pll
from polaris_boards.system import System
from polaris_hw.core import Core

_RESET_CYCLES = 16
_IN, _OUT = io.Direction.Input, io.Direction.Output


@dataclass(frozen=True, kw_only=True)
class SerialBoard(Board):
    """`platform` is a class of amaranth-boards, with a default clock, a `uart` and four `led`s."""

    PLL: ClassVar[type[Pll]]

    platform: Any
    block_ram_bytes: int | None = None
    """Device memory of block RAM, in whole pages. Without it, the platform's `sdram` serves: 32 MiB, x16."""
    baud: int = link.BAUD

    def clock_hz(self, wanted_hz: int) -> int:
        """The clock that the PLL comes to."""
        return self.PLL.solve(round(self.platform().default_clk_frequency), wanted_hz).clock_hz

    def top(self, platform: Any, config: Config, wanted_hz: int) -> Module:
        """The whole chip."""
        m = Module()
        m.submodules.pll = pll = self.PLL(self.PLL.solve(round(platform.default_clk_frequency), wanted_hz))
        m.submodules.reference = reference = io.Buffer(_IN, platform.request(platform.default_clk, dir="-"))
        m.domains.sync = ClockDomain()
        m.d.comb += [pll.reference.eq(reference.i), ClockSignal().eq(pll.clock)]
        m.submodules.reset = FFSynchronizer(~pll.locked, ResetSignal(), init=1, stages=_RESET_CYCLES)

        sdram = None if self.block_ram_bytes else platform.request("sdram", dir="-")
        m.submodules.system = system = self._system(config, sdram, pll.dividers.clock_hz)
        if sdram is not None:
            # Through an output register like the other pins, so that it meets the same delays.
            m.domains.sdram = ClockDomain(reset_less=True)
            clock: Any = io.DDRBuffer(_OUT, sdram.clk, o_domain="sdram")
            m.submodules.sdram_clock = clock
            m.d.comb += [ClockSignal("sdram").eq(pll.sdram_clock), clock.o[0].eq(1), clock.o[1].eq(0)]

        uart = platform.request("uart", dir="-")
        m.submodules.rx = rx = io.Buffer(_IN, uart.rx)
        m.submodules.tx = tx = io.Buffer(_OUT, uart.tx)
        m.d.comb += [system.rx.eq(rx.i), tx.o.eq(system.tx)]
        for index in range(len(system.leds)):
            m.submodules[f"led{index}"] = led = io.Buffer(_OUT, platform.request("led", index, dir="-"))
            m.d.comb += led.o.eq(system.leds[index])
        return m

    def simulation(self, config: Config, clock_hz: int) -> str:
        """Verilog of all but the PLL, with portable pads and multipliers. Its top module is `board`."""
        widths = {"clk_en": 1, "cs": 1, "ras": 1, "cas": 1, "we": 1, "ba": 2, "a": 13, "dqm": 2}
        pins = {
            name: io.SimulationPort("o", width, invert=name in ("cs", "ras", "cas", "we"), name=name)
            for name, width in widths.items()
        }
        dq = io.SimulationPort("io", 16, name="dq")
        system = self._system(config, SimpleNamespace(**pins, dq=dq), clock_hz)
        signals = {"rx": system.rx, "tx": system.tx, "leds": system.leds}
        signals |= {f"sdram_{name}": pin.o for name, pin in pins.items()}
        signals |= {"sdram_dq_i": dq.i, "sdram_dq_o": dq.o, "sdram_dq_oe": dq.oe}

        m = Module()
        m.submodules.system = system
        if self.block_ram_bytes:
            m.d.comb += [pin.o.eq(0) for pin in (*pins.values(), dq)] + [dq.oe.eq(0)]
        files: dict[str, str] = {}
        platform = SimpleNamespace(add_file=files.__setitem__)
        ports: Any = {name: (signal, None) for name, signal in signals.items()}
        return "".join([verilog.convert(m, "board", platform, ports=ports, emit_src=False), *files.values()])

    def _system(self, config: Config, sdram_pins: Any, clock_hz: int) -> System:
        if self.block_ram_bytes:
            memory = BlockRam(config.bus_bytes, self.block_ram_bytes)
        else:
            memory = Sdram(config.bus_bytes, sdram_pins, clock_hz)
        return System(Core(config), memory, clock_hz=clock_hz, baud=self.baud)
