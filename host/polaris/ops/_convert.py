"""Conversions to, from and between quantized types."""

import numpy as np

from polaris import _check as check
from polaris._errors import InvalidError
from polaris._quant import Quant
from polaris.compiler.codegen import channels, vector
from polaris.ops import _operands as operands
from polaris.tensor import Tensor, empty


def requantize(x: Tensor, quant: Quant) -> Tensor:
    """The real values of a float or quantized tensor, in the type `quant`."""
    source = operands.tensor("x", x).quant
    if not isinstance(quant, Quant):
        raise check.refuse("quant", "a Quant", quant)
    if not source and x.dtype.kind != "f":
        raise InvalidError(f"x must be a float or quantized tensor, not plain {x.dtype}")
    scales = quant._scales_for(x.shape)
    result = empty(x._runtime, x.shape, quant.dtype, quant)
    if not source:
        kernel = vector.quantize if quant.axis is None else channels.quantize
        return result._computed(kernel, x._view, result._view, target=quant)
    if source.axis is None and quant.axis is None:
        return result._computed(vector.requantize, x._view, result._view, source=source, target=quant)
    ratios = source._scales_for(x.shape).astype(np.float64) / scales
    return result._computed(
        channels.rescale, x._view, result._view, ratios, (source.zero_point, quant.zero_point)
    )


def dequantize(x: Tensor) -> Tensor:
    """The real values of a quantized tensor, as float32."""
    quant = operands.tensor("x", x).quant
    if not quant:
        raise InvalidError(f"x must be a quantized tensor, not plain {x.dtype}")
    result = empty(x._runtime, x.shape, np.float32)
    if quant.axis is None:
        return result._computed(vector.dequantize, x._view, result._view, source=quant)
    return result._computed(
        channels.dequantize, x._view, result._view, quant.zero_point, quant._scales_for(x.shape)
    )
