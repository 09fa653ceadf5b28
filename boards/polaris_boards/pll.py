"""What the PLLs of all vendors have in common."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from polaris import InvalidError

SDRAM_LEAD_SECONDS = 3e-9
"""How far the SDRAM's clock runs ahead of ours.

That leaves the commands most of a cycle to settle. It also moves the read data, which the pads and the chip
delay by about 10 ns, so that one of our rising edges falls in its middle.
"""


@dataclass(frozen=True)
class Dividers:
    """The oscillator runs at `multiply / reference` times the input, and the clock at that over `output`."""

    reference_hz: int
    reference: int
    multiply: int
    output: int

    @property
    def oscillator_hz(self) -> float:
        return self.reference_hz * self.multiply / self.reference

    @property
    def clock_hz(self) -> int:
        return round(self.oscillator_hz / self.output)

    @property
    def sdram_delay_eighths(self) -> int:
        """The delay of the SDRAM's clock, in eighths of the oscillator's period, as both vendors count it."""
        return 8 * self.output - round(8 * SDRAM_LEAD_SECONDS * self.oscillator_hz)

    @property
    def sdram_lead_seconds(self) -> float:
        """`SDRAM_LEAD_SECONDS`, as near as those eighths come."""
        return (self.output - self.sdram_delay_eighths / 8) / self.oscillator_hz


class Pll(wiring.Component):
    """Makes `clock` and `sdram_clock` from `reference`."""

    SLOWEST_REFERENCE_HZ: float
    SLOWEST_COMPARISON_HZ: float
    """How far the reference may be divided down."""
    MULTIPLIERS: Iterable[int]
    OSCILLATOR_HZ: tuple[float, float]

    reference: Signal
    clock: Signal
    sdram_clock: Signal
    locked: Signal

    def __init__(self, dividers: Dividers) -> None:
        self.dividers = dividers
        super().__init__({"reference": In(1), "clock": Out(1), "sdram_clock": Out(1), "locked": Out(1)})

    @abstractmethod
    def elaborate(self, platform: Any) -> Module: ...

    @classmethod
    def solve(cls, reference_hz: int, wanted_hz: int) -> Dividers:
        """The dividers for the clock nearest to `wanted_hz` that is no faster."""
        if reference_hz < cls.SLOWEST_REFERENCE_HZ:
            raise InvalidError(
                f"its default clock is {reference_hz / 1e6:g} MHz, and the PLL needs at least "
                f"{cls.SLOWEST_REFERENCE_HZ / 1e6:g}: make a faster one the platform's `default_clk`"
            )
        low, high = cls.OSCILLATOR_HZ
        largest_divider = max(1, int(reference_hz // cls.SLOWEST_COMPARISON_HZ))
        choices = [
            Dividers(
                reference_hz, reference, multiply, -(-reference_hz * multiply // (reference * wanted_hz))
            )
            for reference in range(1, largest_divider + 1)
            for multiply in cls.MULTIPLIERS
            if low <= reference_hz * multiply / reference <= high
        ]
        # Among equals, a fast comparison and an oscillator far from its limits give the least jitter.
        return max(
            choices, key=lambda d: (d.clock_hz, -d.reference, -abs(d.oscillator_hz - (low + high) / 2))
        )
