"""What the matrix engine does around its sums."""

import math
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Requantization:
    """`table[clip(scale(bias + sum((x - input_zero) * (w - weight_zero)), rescale) + output_zero, *clamp)]`.

    An int32 output takes the sum and its bias alone. Any other must be a byte, and needs `rescale`.
    """

    input_zero: int = 0
    weight_zero: int = 0
    rescale: float | NDArray[Any] | None = None
    """One ratio, or one for each output channel."""
    output_zero: int = 0
    clamp: tuple[int, int] | None = None
    """In stored values. The output type's range by default."""
    table: NDArray[Any] | None = None
    """256 bytes. A result `q` becomes `table[q % 256]`."""


def quantize_multiplier(ratio: float) -> tuple[int, int]:
    """A multiplier and an exponent such that `ratio` is about `multiplier * 2**(exponent - 31)`."""
    fraction, exponent = math.frexp(ratio)
    multiplier = int(math.copysign(math.floor(abs(fraction) * 2**31 + 0.5), fraction))
    if multiplier == 1 << 31:
        multiplier, exponent = multiplier // 2, exponent + 1
    return (multiplier, exponent) if exponent >= -31 else (0, 0)
