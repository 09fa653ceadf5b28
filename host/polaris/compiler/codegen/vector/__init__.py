"""The vector engine's software: a formula language, an assembler, a tiler, and the kernels written with them.

Every kernel takes views in device memory or the scratchpad, with any strides.
"""

from polaris.compiler.codegen.vector.maps import copy, elementwise, look_up_formula
from polaris.compiler.codegen.vector.pooling import average_pool, max_pool
from polaris.compiler.codegen.vector.products import float_convolve, float_matmul
from polaris.compiler.codegen.vector.reductions import reduce
from polaris.compiler.codegen.vector.softmaxes import quantized_softmax, softmax
from polaris.compiler.codegen.vector.task import MAXIMUM, MINIMUM, PRODUCT, SUM

__all__ = [
    "MAXIMUM",
    "MINIMUM",
    "PRODUCT",
    "SUM",
    "average_pool",
    "copy",
    "elementwise",
    "float_convolve",
    "float_matmul",
    "look_up_formula",
    "max_pool",
    "quantized_softmax",
    "reduce",
    "softmax",
]
