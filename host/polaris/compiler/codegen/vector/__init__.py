"""The vector engine's software: a formula language, an assembler, a tiler, and the kernels written with them.

Every kernel takes views in device memory or the scratchpad, with any strides.
"""

from polaris.compiler.codegen.vector.maps import convert, copy, elementwise, iota, look_up, look_up_formula
from polaris.compiler.codegen.vector.pooling import average_pool, max_pool
from polaris.compiler.codegen.vector.products import float_convolve, float_matmul
from polaris.compiler.codegen.vector.quantized import (
    quantized_binary,
    quantized_compare,
    quantized_mean,
    requantize,
)
from polaris.compiler.codegen.vector.quantizing import dequantize, quantize
from polaris.compiler.codegen.vector.reductions import MAXIMUM, MINIMUM, PRODUCT, SUM, reduce, reduce_axes
from polaris.compiler.codegen.vector.softmaxes import quantized_softmax, softmax

__all__ = [
    "MAXIMUM",
    "MINIMUM",
    "PRODUCT",
    "SUM",
    "average_pool",
    "convert",
    "copy",
    "dequantize",
    "elementwise",
    "float_convolve",
    "float_matmul",
    "iota",
    "look_up",
    "look_up_formula",
    "max_pool",
    "quantize",
    "quantized_binary",
    "quantized_compare",
    "quantized_mean",
    "quantized_softmax",
    "reduce",
    "reduce_axes",
    "requantize",
    "softmax",
]
