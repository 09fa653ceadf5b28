"""Conversions to, from and between quantized types."""

import numpy as np

from polaris import _check as check
from polaris import ir
from polaris._errors import InvalidError
from polaris._quant import Quant
from polaris.ir.library import conversions, quantized
from polaris.ops import _operands as operands
from polaris.tensor import Tensor, empty


def requantize(x: Tensor, quant: Quant) -> Tensor:
    """The real values of a float or quantized tensor, in the type `quant`."""
    source = operands.tensor("x", x).quant
    if not isinstance(quant, Quant):
        raise check.refuse("quant", "a Quant", quant)
    if not source and x.dtype.kind != "f":
        raise InvalidError(f"x must be a float or quantized tensor, not plain {x.dtype}")
    quant._scales_for(x.shape)
    result = empty(x._runtime, x.shape, quant.dtype, quant)
    if source:
        return result._computed(quantized.requantize, x._view, source, quant)
    return result._computed(
        ir.quantize if quant.axis is None else conversions.quantize_channels, x._view, quant
    )


def dequantize(x: Tensor) -> Tensor:
    """The real values of a quantized tensor, as float32."""
    quant = operands.tensor("x", x).quant
    if not quant:
        raise InvalidError(f"x must be a quantized tensor, not plain {x.dtype}")
    build = ir.dequantize if quant.axis is None else conversions.dequantize_channels
    return empty(x._runtime, x.shape, np.float32)._computed(build, x._view, quant)
