"""TFLite's logistic and tanh of 16-bit values, as formulas.

They equal `reference_integer_ops::Logistic` and `Tanh` from the point where those have rescaled their input.
So each takes an integer in units of `INPUT_STEP`, and gives one in units of 2**-15.

Both draw straight lines between 256 knots of the logistic function, since tanh(x) = 2 * logistic(2 * x) - 1.
"""

import numpy as np
from numpy.typing import NDArray

from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar

INPUT_STEP = 1 / (3 << 12)

_SPACING_BITS = 9
_LAST_KNOT = 255 << _SPACING_BITS


def _knots() -> NDArray[np.int64]:
    """In units of 2**-16, less a half. Each is moved by half of what the next line would miss midway."""
    here, midway, following = (
        65536 / (1 + np.exp(-(np.arange(256) + ahead) * (INPUT_STEP * 2**_SPACING_BITS)))
        for ahead in (0, 0.5, 1)
    )
    knots = np.round(here + (midway - (here + following) / 2) / 2).astype(np.int64)
    knots[-1] = 65535
    return knots - 32768


_SLOPES = np.append(np.diff(_knots()), 0)
_INTERCEPTS = (_knots() - np.arange(256) * _SLOPES) << _SPACING_BITS


def logistic(x: Scalar) -> Scalar:
    """Clamp the result to `LOGISTIC_RANGE`, which a store does for free."""
    return f.rounding_shift(_above_half(x), _SPACING_BITS + 1) + (1 << 14)


LOGISTIC_RANGE = 1, 32767


def tanh(x: Scalar) -> Scalar:
    """For `abs(x)` under 2**30. The result fits int16."""
    return f.rounding_shift(_above_half(x * 2), _SPACING_BITS)


def _above_half(x: Scalar) -> Scalar:
    """`logistic(x) - 1/2`, in units of 2**-25."""
    size = f.minimum(abs(x), _LAST_KNOT)
    line = f.doubling_high_mul(size - (1 << (_SPACING_BITS - 1)), 1 << (31 - _SPACING_BITS))
    return (f.look_up(_SLOPES, line) * size + f.look_up(_INTERCEPTS, line)) * f.clip(x, -1, 1)
