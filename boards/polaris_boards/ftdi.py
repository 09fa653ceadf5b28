"""The baud rates that a board's USB adapter can make."""

from dataclasses import dataclass

from polaris import InvalidError
from polaris.isa import link

_TOLERANCE = 0.02
"""A byte is misread from 5% apart. At eight cycles a bit, the bridge's own sampling takes half of that."""


@dataclass(frozen=True)
class Ftdi:
    """It divides `base_hz` by 1, by 1.5, or by any number of eighths from 2 up.

    Asked for another rate, its driver picks one of these and reports no error.
    """

    name: str
    base_hz: int

    def rates(self) -> list[int]:
        """Those that the link allows, from the slowest."""
        eighths = [8, 12, *range(16, 8 * self.base_hz // link.SLOWEST_BAUD + 1)]
        rates = (round(8 * self.base_hz / divisor) for divisor in reversed(eighths))
        return [rate for rate in rates if rate <= link.BAUD]

    def check(self, baud: int) -> None:
        rates = self.rates()
        near = [rate for rate in rates if abs(rate - baud) <= _TOLERANCE * baud]
        # For the two fastest rates, libftdi rounds down where Linux rounds to the nearest.
        if not any(rate <= max(baud, self.base_hz / 2) for rate in near):
            slower, faster = [rate for rate in rates if rate < baud], [rate for rate in rates if rate > baud]
            raise InvalidError(
                f"its {self.name} cannot make {baud} baud; the nearest rates that work are "
                + " and ".join(map(str, slower[-1:] + faster[:1]))
            )


FT231X = Ftdi("FT231X", 3_000_000)
FT2232H = Ftdi("FT2232H", 12_000_000)
