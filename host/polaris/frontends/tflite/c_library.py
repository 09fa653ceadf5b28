"""Functions of float32 arrays, as TFLite's kernels compute them, for filling tables.

Those kernels call the C library, whose last bit differs from NumPy's often enough to change a few entries of
a 16-bit table. So these call it too.
"""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]
Function = Callable[[Floats], Floats]


def _from_c(name: str) -> Function:
    def on_array(x: Floats) -> Floats:
        function = ctypes.CFUNCTYPE(ctypes.c_float, ctypes.c_float)((name, ctypes.CDLL(None)))
        return np.array(list(map(function, x.ravel().tolist())), np.float32).reshape(x.shape)

    return on_array


exp, expm1, log, sin, cos, tanh, _erfc = map(
    _from_c, ("expf", "expm1f", "logf", "sinf", "cosf", "tanhf", "erfcf")
)


def rsqrt(x: Floats) -> Floats:
    return np.reciprocal(np.sqrt(x))


def elu(x: Floats) -> Floats:
    return np.where(x < 0, expm1(x), x)


def logistic(x: Floats) -> Floats:
    return np.where(x > 16.619047, np.float32(1), np.where(x < -9, exp(x), np.reciprocal(1 + exp(-x))))


def hard_swish(x: Floats) -> Floats:
    return x * np.clip(x + 3, 0, 6) / 6


def gelu(x: Floats) -> Floats:
    return 0.5 * x * _erfc(x * -math.sqrt(0.5))


def gelu_tanh(x: Floats) -> Floats:
    return 0.5 * x * (1 + tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def rounded(x: Floats) -> Floats:
    """C's `round`: ties go away from zero."""
    return np.trunc(x.astype(np.float64) + np.copysign(0.5, x)).astype(x.dtype)
