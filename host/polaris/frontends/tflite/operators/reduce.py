"""Reductions over axes."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from polaris import ir
from polaris._errors import NotSupportedError
from polaris._quant import Quant
from polaris.frontends.tflite.call import Call
from polaris.frontends.tflite.checks import INDICES, NUMBERS, SIGNED, axis_of, same_scale, same_type
from polaris.frontends.tflite.guards import within_32_bits
from polaris.frontends.tflite.registry import translates
from polaris.ir import Combine, Node
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import division, plain, quantized
from polaris.ir.library.reductions import cumulative_sum, reduce_axes
from polaris.ir.requantization import quantize_multiplier

_MAX_FACTORS = 1024
"""Each factor of a quantized product takes a command."""


def reduction(op: Call, build: Callable[[Node, Sequence[int]], Node], values: Node | None = None) -> Node:
    """`build(x, axes)`, in the shape that the options ask for. `values` may stand for the input."""
    x, listed = op.operands(2)
    if not x.size:
        raise NotSupportedError("on an empty tensor")
    axes = sorted({axis_of(axis, len(x.shape)) for axis in listed.integers()}) if x.shape else []
    with_ones = [1 if axis in axes else count for axis, count in enumerate(x.shape)]
    values = values or x.node
    result = build(values, axes) if axes else build(values[..., None], [len(x.shape)])
    return result.reshape(with_ones) if op.options.get("keep_dims") else result


def _plain(op: Call, name: str, values: Node | None = None) -> Node:
    return reduction(op, lambda x, axes: reduce_axes(name, x, axes, x.dtype), values)


def _without_wrapping(op: Call, build: Callable[[Node], Node]) -> Node:
    """`build` of the first input. To tell whether an int64 wrapped, it is worked out in floats too."""
    (x,) = op.operands(1)
    result = build(x.node)
    if x.dtype != np.int64:
        return result
    estimates = build(plain.astype(x.node, np.float32))
    return within_32_bits(
        op, result, lambda word, real: abs(f.to_float(word) - real) > 2.0**31, [result, estimates]
    )


@translates("MEAN")
def mean(op: Call) -> Node:
    (x,), out = op.operands(1), op.output
    same_type([x, out], (*NUMBERS, "int16", *INDICES))
    if x.dtype.kind == "f":
        return _plain(op, "mean")
    if x.type_name in INDICES:
        return reduction(op, _integer_mean)
    return reduction(op, lambda values, axes: quantized.mean(values, axes, x.quant, out.quant, wrap=True))


def _integer_mean(x: Node, axes: Sequence[int]) -> Node:
    """Rounded towards zero. Quotients and remainders are summed apart, so that no sum wraps."""
    count = math.prod(x.shape[axis] for axis in axes)
    if count > 1 << 15:
        raise NotSupportedError("of over 32,768 plain integers")
    divisor = ir.constant(count, np.int32)
    wholes = reduce_axes("sum", division.floor_divide(x, divisor), axes, np.int32)
    rests = reduce_axes("sum", division.mod(x, divisor), axes, np.int32)

    def joined(whole: Scalar, rest: Scalar, carried: Scalar) -> Scalar:
        return whole + carried + ((whole + carried < 0) & (rest != carried * count))

    return ir.elementwise(joined, [wholes, rests, division.floor_divide(rests, divisor)], np.int32)


@translates("SUM")
def sum_(op: Call) -> Node:
    (x,), out = op.operands(1), op.output
    same_type([x, out], (*NUMBERS, "int16", *INDICES))
    if x.dtype.itemsize >= 4:
        return _without_wrapping(op, lambda values: _plain(op, "sum", values))

    def rescaled(values: Node, axes: Sequence[int]) -> Node:
        zeros = math.prod(values.shape[axis] for axis in axes) * x.quant.zero_point

        def finish(total: Scalar) -> Scalar:
            return f.scale(total - zeros, x.quant.scale / out.quant.scale) + out.quant.zero_point

        return ir.reduce(Combine.SUM, [values], axes, out.dtype, finish=finish, saturate=True)

    return reduction(op, rescaled)


@translates("CUMSUM")
def cumsum(op: Call) -> Node:
    x, where = op.operands(2)
    same_type([x, op.output], ("float32", *INDICES))
    axis, options = (
        axis_of(where.integer(), len(x.shape)),
        {key: bool(op.options.get(key)) for key in ("exclusive", "reverse")},
    )
    return _without_wrapping(op, lambda values: cumulative_sum(values, axis, **options))


@translates("REDUCE_ANY", "REDUCE_ALL")
def logical(op: Call) -> Node:
    same_type([*op.operands(1), op.output], ["bool"])
    return _plain(op, "any" if op.name == "REDUCE_ANY" else "all")


@translates("REDUCE_MAX", "REDUCE_MIN")
def extreme(op: Call) -> Node:
    (x,) = op.operands(1)
    same_type([x, op.output], (*NUMBERS, *INDICES, "int16"))
    same_scale([x, op.output])
    return _plain(op, "max" if op.name == "REDUCE_MAX" else "min")


@translates("REDUCE_PROD")
def product(op: Call) -> Node:
    (x,), out = op.operands(1), op.output
    same_type([x, out], ("float32", *SIGNED, *INDICES))
    if x.dtype.itemsize < 4:
        return reduction(op, lambda values, axes: _quantized_product(values, axes, x.quant, out.quant))
    return _without_wrapping(op, lambda values: _plain(op, "prod", values))


def _quantized_product(x: Node, axes: Sequence[int], source: Quant, target: Quant) -> Node:
    """It equals `QuantizedReduceProd`: after each factor comes an equal share of the rescaling."""
    count = math.prod(x.shape[axis] for axis in axes)
    multiplier, exponent = quantize_multiplier(source.scale / target.scale ** (1 / count))
    if count > _MAX_FACTORS or exponent > 7:
        raise NotSupportedError(f"of over {_MAX_FACTORS:,} quantized values, or with scales too far apart")
    short = min((multiplier + 0x8000) >> 16, 0x7FFF)

    def times(so_far: Scalar, factor: Scalar) -> Scalar:
        """`so_far * factor` is `high * 2**31 + low`."""
        high = f.doubling_high_mul(so_far, factor)
        low = so_far * factor - (high << 31)
        if exponent > -16:
            return (high << (16 + exponent)) + f.doubling_high_mul(low, 1 << (16 + exponent))
        return high if exponent == -16 else f.doubling_high_mul(high - (low < 0), 1 << (47 + exponent))

    kept = [axis for axis in range(x.ndim) if axis not in axes]
    factors = x.transpose([*axes, *kept]).reshape([count, *(x.shape[axis] for axis in kept)])
    total = ir.elementwise(lambda code: code - source.zero_point, [factors[0]], np.int32)
    for at in range(1, count):
        total = ir.elementwise(
            lambda so_far, code: times(so_far, (code - source.zero_point) * short),
            [total, factors[at]],
            np.int32,
        )
    last = ir.constant(short, np.int32)
    return ir.elementwise(
        lambda a, b: times(a, b) + target.zero_point, [total, last], target.dtype, saturate=True
    )


@translates("ARG_MAX", "ARG_MIN")
def position(op: Call) -> Node:
    x, axis = op.operands(2)
    same_type([x], (*NUMBERS, "int16", *INDICES, "bool"))
    same_type([op.output], INDICES)
    axis.integer()
    name = "argmax" if op.name == "ARG_MAX" else "argmin"
    return reduction(op, lambda values, axes: reduce_axes(name, values, axes, np.int32))
