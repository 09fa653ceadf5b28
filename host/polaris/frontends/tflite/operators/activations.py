"""Functions of one quantized element. On bytes, the compiler makes a table of any that is not one."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from polaris import ir
from polaris._errors import NotSupportedError
from polaris._quant import Quant, clamp_range
from polaris.frontends.tflite import byte_tables, c_library, gemmlowp, islands, line_tables
from polaris.frontends.tflite.call import Call
from polaris.frontends.tflite.checks import BYTES, QUANTIZED, SIGNED, finite_option, same_type
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression.expression import Formula
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import sigmoids
from polaris.ir.library.plain import Bounds
from polaris.ir.requantization import quantize_multiplier

_CLAMPS: dict[str, Bounds] = {
    "RELU": (0.0, None),
    "RELU6": (0.0, 6.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
    "RELU_0_TO_1": (0.0, 1.0),
}
_ROOT_BITS = 20
"""RSQRT has so many fraction bits before it rescales."""


def _ends(op: Call, types: Sequence[str]) -> tuple[Node, Quant, Quant]:
    """The input, its type, and that of the output."""
    (x,), out = op.operands(1), op.output
    same_type([x, out], types)
    if x.quant.scale / out.quant.scale >= 1 << 30:
        raise NotSupportedError("with scales that are over 2**30 times apart")
    return x.node, x.quant, out.quant


def _of_steps(x: Node, source: Quant, target: Quant, formula: Formula, bounds: Bounds = (None, None)) -> Node:
    """`formula` takes and gives steps from the zero point."""

    def stored(code: Scalar) -> Scalar:
        return formula(code - source.zero_point) + target.zero_point

    return ir.elementwise(stored, [x], target.dtype, clamp=clamp_range(target, *bounds))


@translates(*_CLAMPS)
def relu(op: Call) -> Node:
    x, source, target = _ends(op, QUANTIZED)
    if op.name == "RELU6" and source.dtype.kind == "i":  # TFLite Micro never rescales this one.
        target = source
    if source.dtype.itemsize == 1:
        return ir.table(x, byte_tables.requantize(source, target, *_CLAMPS[op.name]))
    return _of_steps(
        x, source, target, lambda steps: f.scale(steps, source.scale / target.scale), _CLAMPS[op.name]
    )


@translates("LEAKY_RELU")
def leaky_relu(op: Call) -> Node:
    (x, source, target), alpha = _ends(op, QUANTIZED), finite_option(op, "alpha")

    def formula(steps: Scalar) -> Scalar:
        below, above = (f.scale(steps, source.scale * slope / target.scale) for slope in (alpha, 1.0))
        return f.where(steps < 0, below, above)

    return _of_steps(x, source, target, formula)


@translates("ABS")
def absolute(op: Call) -> Node:
    x, source, target = _ends(op, SIGNED)
    return _of_steps(x, source, target, lambda steps: f.scale(abs(steps), source.scale / target.scale))


@translates("NEG")
def negative(op: Call) -> Node:
    """LiteRT negates the stored values, which is right only for mirrored types."""
    x, source, target = _ends(op, SIGNED)
    if (source.scale, source.zero_point) != (target.scale, -target.zero_point):
        raise NotSupportedError("with an output whose scale and zero point are not the input's, mirrored")
    return ir.elementwise(lambda code: -code, [x], x.dtype)


@translates("HARD_SWISH")
def hard_swish(op: Call) -> Node:
    x, source, target = _ends(op, BYTES)
    return ir.table(x, byte_tables.hard_swish(source, target))


@translates("LOGISTIC", "TANH")
def squash(op: Call) -> Node:
    (x, source, target), is_tanh = _ends(op, QUANTIZED), op.name == "TANH"
    if source.dtype.itemsize == 1:
        return ir.table(x, (byte_tables.tanh if is_tanh else byte_tables.logistic)(source, target))
    if source.zero_point or target.zero_point or abs(math.log2(target.scale) + 15) >= 1e-3:
        raise NotSupportedError("on int16 with a zero point, or an output that is not in steps of 2**-15")
    rescaled = _to_sigmoid_steps(source.scale, (-12, -11) if is_tanh else (-12,))
    if is_tanh:
        return ir.elementwise(lambda code: sigmoids.tanh(rescaled(code)), [x], np.int16)
    return ir.elementwise(
        lambda code: sigmoids.logistic(rescaled(code)), [x], np.int16, clamp=sigmoids.LOGISTIC_RANGE
    )


def _to_sigmoid_steps(scale: float, round_exponents: Sequence[int]) -> Callable[[Scalar], Scalar]:
    """By a multiplier of 15 bits. A scale within 0.07% of 2 to one of those powers is taken for it."""
    scale = next((2.0**power for power in round_exponents if abs(math.log2(scale) - power) < 1e-3), scale)
    ratio, bits = scale * round(1 / sigmoids.INPUT_STEP), 0
    while ratio <= 32767 / 2 and bits <= 30:
        ratio, bits = ratio * 2, bits + 1
    multiplier = min(int(ratio), 32767)
    if not bits:
        return lambda code: code * multiplier
    return lambda code: f.doubling_high_mul(code * multiplier, 1 << (31 - bits))


@translates("RSQRT")
def rsqrt(op: Call) -> Node:
    """Zero gives the greatest code. So does a negative value, at which the judges stop."""
    x, source, target = _ends(op, SIGNED)
    multiplier, exponent = quantize_multiplier(1 / (math.sqrt(source.scale) * target.scale))

    def formula(steps: Scalar, inverse: Scalar, power: Scalar) -> Scalar:
        root = f.doubling_high_mul(power << (_ROOT_BITS - 12), inverse)
        result = f.scale_by(root, multiplier, max(exponent - _ROOT_BITS, -31)) + target.zero_point
        return f.where(steps > 0, result, 0x7FFF)

    steps = ir.elementwise(lambda code: code - source.zero_point, [x], np.int32)
    return ir.elementwise(formula, [steps, *gemmlowp.inverse_root(steps)], target.dtype, saturate=True)


@translates("SQRT")
def sqrt(op: Call) -> Node:
    """In floats, and rounded down. A negative value, at which the judge stops, gives zero."""
    x, source, target = _ends(op, SIGNED)
    known = islands.Tabulated(x, np.arange(1 << (8 * x.dtype.itemsize)).astype(x.dtype))
    with np.errstate(over="ignore"):
        steps = np.floor(np.sqrt(source.dequantize(known.entries).clip(0)) / np.float32(target.scale))
    return known.look_up((steps + target.zero_point).clip(*clamp_range(target)).astype(x.dtype))


@translates("ELU", "EXP", "GELU", "LOG")
def sampled(op: Call) -> Node:
    """TFLite samples the float function: at every byte, or at 513 int16s."""
    x, source, target = _ends(op, {"ELU": ["int8"], "GELU": QUANTIZED}.get(op.name, SIGNED))
    least = target.dequantize(np.iinfo(target.dtype.name).min)
    function: c_library.Function = {
        "ELU": c_library.elu,
        "EXP": c_library.exp,
        "GELU": c_library.gelu_tanh if op.options.get("approximate") else c_library.gelu,
        "LOG": lambda reals: np.where(reals > 0, c_library.log(reals), least),
    }[op.name]
    if source.dtype.itemsize == 1:
        return ir.table(x, byte_tables.sampled(function, source, target))
    knots = line_tables.knots(function, source, target)
    return ir.elementwise(lambda code: line_tables.interpolate(knots, code), [x], np.int16)
