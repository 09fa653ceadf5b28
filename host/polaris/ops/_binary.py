"""Arithmetic on two broadcast operands, and `where`."""

import operator
from collections.abc import Callable

import numpy as np

from polaris import ir
from polaris._errors import InvalidError
from polaris._quant import Quant, UniformBinaryOpInfo
from polaris.ir.expression import formula, functions
from polaris.ir.library import division, plain, powers, quantized
from polaris.ir.library.plain import Bounds
from polaris.ops import _operands as operands
from polaris.ops._operands import Operand
from polaris.tensor import Tensor, empty, host_data, upload

_FORMULAS = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "minimum": formula.minimum,
    "maximum": formula.maximum,
}


def add(a: Operand, b: Operand, *, out_quant: Quant | None = None, clamp: Bounds | None = None) -> Tensor:
    """`a + b`, clamped to (low, high) in real values. A quantized result has the type of `a` by default."""
    return _binary("add", a, b, out_quant, clamp)


def subtract(
    a: Operand, b: Operand, *, out_quant: Quant | None = None, clamp: Bounds | None = None
) -> Tensor:
    """`a - b`, with the options of `add`."""
    return _binary("subtract", a, b, out_quant, clamp)


def multiply(
    a: Operand, b: Operand, *, out_quant: Quant | None = None, clamp: Bounds | None = None
) -> Tensor:
    """`a * b`, with the options of `add`."""
    return _binary("multiply", a, b, out_quant, clamp)


def minimum(a: Operand, b: Operand, *, out_quant: Quant | None = None, clamp: Bounds | None = None) -> Tensor:
    """The lesser of `a` and `b`, with the options of `add`. A NaN wins."""
    return _binary("minimum", a, b, out_quant, clamp)


def maximum(a: Operand, b: Operand, *, out_quant: Quant | None = None, clamp: Bounds | None = None) -> Tensor:
    """The greater of `a` and `b`, with the options of `add`. A NaN wins."""
    return _binary("maximum", a, b, out_quant, clamp)


def divide(a: Operand, b: Operand) -> Tensor:
    """`a / b` on floats, to a relative error of 1e-5."""
    a, b = operands.pair(a, b)
    result = empty(
        a._runtime, operands.broadcast_shape(a=a.shape, b=b.shape), operands.floating("a", a).dtype
    )
    return result._computed(plain.apply, functions.divide, [a._view, b._view], result.dtype)


def floor_divide(a: Operand, b: Operand) -> Tensor:
    """`a // b`, as NumPy's. Integers need the float lanes too, and give 0 where `b` is 0."""
    return _of_numbers(division.floor_divide, a, b)


def mod(a: Operand, b: Operand) -> Tensor:
    """`a % b` exactly, with the sign of `b`. Integers need the float lanes too, and give 0 where `b` is 0."""
    return _of_numbers(division.mod, a, b)


def power(a: Operand, b: Operand) -> Tensor:
    """`a ** b`. Floats have a relative error of 1e-5. Integers wrap, and a negative power is truncated."""
    if not (isinstance(a, Tensor) and host_data.is_scalar(b)):
        return _of_numbers(powers.power, a, b)
    dtype = _numbers("a", a).dtype
    exponent = host_data.stored_scalar("b", b, None, np.dtype(np.float32) if dtype.kind == "f" else dtype)
    return empty(a._runtime, a.shape, dtype)._computed(_to_known_power, a._view, exponent)


def _to_known_power(x: ir.Node, exponent: np.ndarray) -> ir.Node:
    return powers.power(x, ir.constant(exponent))


def _numbers(name: str, x: Tensor) -> Tensor:
    if operands.plain(name, x).dtype == bool:
        raise InvalidError(f"{name} must hold numbers, not bool; see astype")
    return x


def _of_numbers(build: Callable[[ir.Node, ir.Node], ir.Node], first: Operand, second: Operand) -> Tensor:
    a, b = operands.pair(first, second)
    result = empty(a._runtime, operands.broadcast_shape(a=a.shape, b=b.shape), _numbers("a", a).dtype)
    return result._computed(build, a._view, b._view)


def where(condition: Operand, a: Operand, b: Operand) -> Tensor:
    """`a` where `condition` is not zero, and `b` elsewhere."""
    anchor = next((x for x in (condition, a, b) if isinstance(x, Tensor)), condition)
    if not isinstance(condition, Tensor):
        condition = operands.beside(operands.tensor("condition", anchor), "condition", np.asarray(condition))
    condition = operands.plain("condition", condition)
    if not isinstance(a, Tensor) and not isinstance(b, Tensor):
        # Neither has a type on the device yet: an array, or else a float, gives its own to the other.
        if host_data.is_scalar(a) and (isinstance(b, float) or not host_data.is_scalar(b)):
            b = upload(condition._runtime, host_data.stored_array("b", b, None))
        else:
            a = upload(condition._runtime, host_data.stored_array("a", a, None))
    a, b = operands.pair(a, b)
    operands.beside(condition, "a", operands.plain("a", a))
    shape = operands.broadcast_shape(condition=condition.shape, a=a.shape, b=b.shape)
    result = empty(a._runtime, shape, a.dtype)
    return result._computed(plain.where, condition._view, a._view, b._view)


def _binary(
    name: str, first: Operand, second: Operand, out_quant: Quant | None, clamp: Bounds | None
) -> Tensor:
    a, b = operands.pair(first, second)
    shape, bounds = operands.broadcast_shape(a=a.shape, b=b.shape), operands.clamp(clamp)
    if a.quant:
        lhs, rhs = operands.narrow("a", a.quant), operands.narrow("b", b.quant)
        default = lhs if isinstance(first, Tensor) else rhs
        info = UniformBinaryOpInfo(
            lhs, rhs, operands.narrow("out_quant", default if out_quant is None else out_quant), *bounds
        )
        _require_room(name, info, a=first, b=second)
        return _quantized(name, a, b, shape, info)

    operands.no_out_quant(out_quant)
    if a.dtype == bool and name == "subtract":
        raise InvalidError("a and b are bool, which cannot be subtracted; see not_equal")
    if a.dtype == bool and any(
        host_data.is_scalar(x) and np.asarray(x).dtype != bool for x in (first, second)
    ):
        raise InvalidError("a and b must have one dtype, not bool and a number; see astype")
    function = _FORMULAS["maximum" if a.dtype == bool and name == "add" else name]
    result, bounds = empty(a._runtime, shape, a.dtype), operands.plain_bounds(bounds, a.dtype)
    return result._computed(plain.apply, function, [a._view, b._view], result.dtype, bounds)


def _require_room(name: str, info: UniformBinaryOpInfo, **given: Operand) -> None:
    """Refuses a number that lies billions of steps beyond what a byte can hold, as surely a mistake."""
    if info.lhs.dtype.itemsize > 1 or info.result.dtype.itemsize > 1:
        return
    for (argument, value), other in zip(given.items(), (info.rhs, info.lhs), strict=True):
        factor = other.scale * 256 if name == "multiply" else 1
        if host_data.is_scalar(value) and abs(float(value)) * factor >= info.result.scale * 2**31:
            raise InvalidError(f"{argument} is {value}, which is too large for a result of {info.result}")


def _quantized(name: str, a: Tensor, b: Tensor, shape: tuple[int, ...], info: UniformBinaryOpInfo) -> Tensor:
    if a.dtype.itemsize != b.dtype.itemsize:
        raise InvalidError(f"a and b must be stored at one width, not as {a.dtype} and {b.dtype}")
    result = empty(a._runtime, shape, info.result.dtype, info.result)
    quants = info.lhs, info.rhs, info.result
    return result._computed(quantized.binary, name, a._view, b._view, quants, info.clamp_min_max())
