"""NumPy models of what the device computes, for tests and `polaris run --check`. Internal.

They share no arithmetic with the driver, and are themselves tested against TFLite Micro and LiteRT.
Wherever one takes a quantized type, a `polaris.Quant` or a `golden.Type` will do.
"""

from polaris_sim.golden.elementwise import (
    add,
    compare,
    comparison_side,
    maximum,
    minimum,
    multiply,
    subtract,
)
from polaris_sim.golden.fixed_point import (
    doubling_high_mul,
    quantize_multiplier,
    rounding_shift,
    scale,
    scale_by,
    wrap,
)
from polaris_sim.golden.layers import (
    average_pool,
    conv,
    conv_sums,
    matmul,
    matmul_sums,
    max_pool,
    mean,
    rescale_sums,
    same_padding,
    transpose_conv_sums,
)
from polaris_sim.golden.nonlinear import hard_swish, leaky_relu, logistic, softmax, tanh
from polaris_sim.golden.quantized import Type, clamp_range, dequantize, quantize, requantize, store

__all__ = [
    "Type",
    "add",
    "average_pool",
    "clamp_range",
    "compare",
    "comparison_side",
    "conv",
    "conv_sums",
    "dequantize",
    "doubling_high_mul",
    "hard_swish",
    "leaky_relu",
    "logistic",
    "matmul",
    "matmul_sums",
    "max_pool",
    "maximum",
    "mean",
    "minimum",
    "multiply",
    "quantize",
    "quantize_multiplier",
    "requantize",
    "rescale_sums",
    "rounding_shift",
    "same_padding",
    "scale",
    "scale_by",
    "softmax",
    "store",
    "subtract",
    "tanh",
    "transpose_conv_sums",
    "wrap",
]
