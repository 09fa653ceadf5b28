"""What the matrix engine does around its sums."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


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
    multiplier, exponent = quantize_multipliers(ratio)
    return int(multiplier), int(exponent)


def quantize_multipliers(ratios: ArrayLike) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The same for each of an array. It equals TFLite's `QuantizeMultiplier`."""
    fractions, exponents = np.frexp(np.asarray(ratios, np.float64))
    multipliers = np.copysign(np.floor(abs(fractions) * 2**31 + 0.5), fractions).astype(np.int64)
    carries = (multipliers == 1 << 31).astype(np.int64)
    multipliers, exponents = multipliers >> carries, exponents + carries
    return np.where(exponents < -31, 0, multipliers), np.where(exponents < -31, 0, exponents)
