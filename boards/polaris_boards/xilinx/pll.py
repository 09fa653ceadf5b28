"""The PLL of a 7-series part."""

from typing import Any

from amaranth import Instance, Module, Signal

from polaris_boards.pll import Pll


class Series7Pll(Pll):
    """With the limits of the slowest speed grade."""

    SLOWEST_REFERENCE_HZ = 19e6
    SLOWEST_COMPARISON_HZ = 19e6
    MULTIPLIERS = range(2, 65)
    OSCILLATOR_HZ = (800e6, 1600e6)

    def elaborate(self, platform: Any) -> Module:
        m, dividers = Module(), self.dividers
        feedback, clock, sdram_clock = Signal(), Signal(), Signal()
        m.submodules.pll = Instance(
            "PLLE2_BASE",
            p_CLKIN1_PERIOD=1e9 / dividers.reference_hz,
            p_DIVCLK_DIVIDE=dividers.reference,
            p_CLKFBOUT_MULT=dividers.multiply,
            p_CLKOUT0_DIVIDE=dividers.output,
            p_CLKOUT1_DIVIDE=dividers.output,
            p_CLKOUT1_PHASE=45 * dividers.sdram_delay_eighths / dividers.output,
            i_CLKIN1=self.reference,
            i_CLKFBIN=feedback,
            i_RST=0,
            i_PWRDWN=0,
            o_CLKFBOUT=feedback,
            o_CLKOUT0=clock,
            o_CLKOUT1=sdram_clock,
            o_LOCKED=self.locked,
        )
        m.submodules.buffer = Instance("BUFG", i_I=clock, o_O=self.clock)
        m.submodules.sdram_buffer = Instance("BUFG", i_I=sdram_clock, o_O=self.sdram_clock)
        return m
