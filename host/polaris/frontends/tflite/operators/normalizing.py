"""Operators that scale each row, which is the last axis, by a sum over it."""

import functools
import math

import numpy as np

from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris._quant import Quant
from polaris.frontends.tflite import c_library, exact_rows, gemmlowp, islands, line_tables
from polaris.frontends.tflite.call import Call, Operand
from polaris.frontends.tflite.checks import NUMBERS, finite_option, same_type
from polaris.frontends.tflite.registry import translates
from polaris.ir import Combine, Node, fixed_point
from polaris.ir.expression import formula as f
from polaris.ir.expression.expression import Formula, unchanged
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import normalizations
from polaris.ir.requantization import quantize_multiplier

_LEAST_NORM = 1e-6


def _rows(op: Call) -> Operand:
    (x,) = op.operands(1)
    if not x.shape:
        raise InvalidError("its input has no axes")
    if not x.size:
        raise NotSupportedError("on an empty tensor")
    return x


def _over_rows(combine: Combine, x: Node, term: Formula = unchanged) -> Node:
    """int32, which broadcasts against `x`."""
    return ir.reduce(combine, [x], [x.ndim - 1], np.int32, term=term)[..., None]


def _require_output(op: Call, steps: int, zero: int) -> None:
    quant = op.output.quant
    if quant.zero_point != zero or abs(quant.scale * steps - 1) > 1e-3:
        raise NotSupportedError(f"with an output that is not in steps of 1/{steps} from {zero}")


@translates("SOFTMAX")
def softmax(op: Call) -> Node:
    x, out, beta = _rows(op), op.output, finite_option(op, "beta")
    if (x.type_name, out.type_name) != ("int8", "int16"):
        same_type([x, out], (*NUMBERS, "int16"))
    if x.dtype.kind == "f":
        values = x.node if beta >= 0 else ir.elementwise(Scalar.__neg__, [x.node], x.dtype)
        return ir.softmax(values, x.dtype, abs(beta))
    if beta <= 0:
        raise NotSupportedError("with a beta that is not positive")
    if x.dtype == np.int16:
        _require_output(op, 1 << 15, 0)
        return _softmax_of_int16(x.node, beta * x.quant.scale)
    limits = np.iinfo(out.dtype)
    _require_output(op, 1 << limits.bits, limits.min)
    return ir.softmax(x.node, out.dtype, beta * x.quant.scale)


@functools.cache
def _softmax_knots() -> tuple[np.ndarray, np.ndarray]:
    """For `exp(x)` from -10 to 0, and `1 / (1 + x)` from 0 to 1."""
    result = Quant(2 / 65535, 0, np.int16)
    return (
        line_tables.knots(c_library.exp, Quant(10 / 65535, 0x7FFF, np.int16), result),
        line_tables.knots(lambda x: np.reciprocal(1 + x), Quant(1 / 65535, -0x8000, np.int16), result),
    )


def _softmax_of_int16(x: Node, scale: float) -> Node:
    """It equals `SoftmaxInt16`."""
    exp_knots, reciprocal_knots = _softmax_knots()
    ratio = min(scale / (10 / 65535), 2.0**16)
    farthest = min(math.ceil(2**17 / ratio), 1 << 16)  # Past the first knot, and too short to wrap.

    def exponential(code: Scalar, peak: Scalar) -> Scalar:
        distance = code - peak if ratio < 2**14 else f.maximum(code - peak, -farthest)
        return line_tables.interpolate(exp_knots, f.maximum(f.scale(distance, ratio) + 0x7FFF, -0x8000))

    def reciprocal(total: Scalar) -> Scalar:
        excess = f.rounding_shift(gemmlowp.normalized(total), 14) - 0x18000
        return line_tables.interpolate(reciprocal_knots, f.minimum(excess, 0x7FFF))

    def share(part: Scalar, inverse: Scalar, total: Scalar) -> Scalar:
        return f.doubling_high_mul(part * inverse, f.headroom(total))

    parts = ir.elementwise(exponential, [x, _over_rows(Combine.MAXIMUM, x)], np.int16)
    totals = _over_rows(Combine.SUM, parts)
    inverses = ir.elementwise(reciprocal, [totals], np.int32)
    return ir.elementwise(share, [parts, inverses, totals], np.int16, clamp=(0, 0x7FFF))


@translates("LOG_SOFTMAX")
def log_softmax(op: Call) -> Node:
    x, out = _rows(op), op.output
    same_type([x, out])
    if x.dtype.kind == "f":
        if islands.tabulated(x.node):
            return exact_rows.log_softmax(x.node)
        return normalizations.log_softmax(x.node, [x.node.ndim - 1])
    top = np.iinfo(out.dtype).max
    _require_output(op, 16, top)

    # For each distance below the row's peak: its real value in Q5, and the exponential of that in Q12.
    multiplier, exponent = quantize_multiplier(min(x.quant.scale * 2**26, 2.0**31 - 1))
    inside = np.arange(256) <= math.ldexp(31, 26 - exponent)
    reals = fixed_point.scale_by(-np.arange(256) * inside, multiplier, exponent)
    exponentials = fixed_point.rounding_shift(fixed_point.exp_of_negative(reals, 5), 12) * inside
    floor = fixed_point.fixed(-17, 5)  # The results end at -16.
    reals = np.where(inside, np.maximum(reals, floor), floor)

    def result(code: Scalar, peak: Scalar, log: Scalar) -> Scalar:
        return f.rounding_shift(f.look_up(reals, peak - code) - log, 22) + top

    peaks = _over_rows(Combine.MAXIMUM, x.node)
    terms = ir.elementwise(lambda code, peak: f.look_up(exponentials, peak - code), [x.node, peaks], np.int32)
    return ir.elementwise(result, [x.node, peaks, _log_of_sum(terms)], out.dtype, saturate=True)


def _log_of_sum(terms: Node) -> Node:
    """In Q5, of rows in Q12. A sum that would wrap, as it does in the judges, is taken in larger units."""
    totals = _over_rows(Combine.SUM, terms)
    if not (bits := (terms.shape[-1] >> 12).bit_length()):
        return gemmlowp.logarithm(totals)
    coarse = _over_rows(Combine.SUM, terms, lambda term: f.rounding_shift(term, bits))
    wraps = ir.elementwise(
        lambda total, coarse: (total <= 0) | (coarse >= 3 << (30 - bits)), [totals, coarse], np.int32
    )
    logs = gemmlowp.logarithm(ir.elementwise(f.where, [wraps, coarse, totals], np.int32))
    return ir.elementwise(
        lambda wraps, log: wraps * fixed_point.fixed(bits * math.log(2), 5) + log, [wraps, logs], np.int32
    )


@translates("L2_NORMALIZATION")
def l2_normalization(op: Call) -> Node:
    x, out = _rows(op), op.output
    same_type([x, out])
    if op.options.get("fused_activation_function"):
        raise NotSupportedError("with a fused activation")
    if x.dtype.kind == "f":
        if islands.tabulated(x.node):
            return exact_rows.l2_normalize(x.node, _LEAST_NORM)
        return normalizations.l2_normalize(x.node, [x.node.ndim - 1], _LEAST_NORM)
    zero = x.quant.zero_point
    _require_output(op, 128, np.iinfo(out.dtype).min + 128)
    if x.shape[-1] > 1 << 15:
        raise NotSupportedError("on quantized rows of over 32,768 elements")

    def result(code: Scalar, multiplier: Scalar, power: Scalar) -> Scalar:
        """The two judges split the factor `128 * power / 2**12` differently around the product."""
        if x.dtype == np.uint8:
            return (
                gemmlowp.shift_right(f.doubling_high_mul((code - zero) << 7, multiplier), power << 18) + 128
            )
        raised = (code - zero) * f.maximum(gemmlowp.floor_shift(power, 5), 1)
        return gemmlowp.shift_right(f.doubling_high_mul(raised, multiplier), f.minimum(power, 32) << 25)

    squares = _over_rows(Combine.SUM, x.node, lambda code: (code - zero) * (code - zero))
    return ir.elementwise(result, [x.node, *gemmlowp.inverse_root(squares)], out.dtype, saturate=True)
