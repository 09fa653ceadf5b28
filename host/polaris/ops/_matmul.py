"""Matrix products."""

from polaris import _check as check
from polaris._enums import ActivationType
from polaris._errors import InvalidError
from polaris._quant import Quant
from polaris.ir.library.plain import Bounds
from polaris.ops import _operands as operands
from polaris.ops import _weighted as weighted
from polaris.ops._operands import Operand
from polaris.runtime.products import multiply
from polaris.tensor import Tensor, empty


def matmul(
    a: Operand,
    b: Operand,
    bias: Operand | None = None,
    *,
    activation: ActivationType | int | str = ActivationType.NO_ACTIVATION,
    out_quant: Quant | None = None,
    clamp: Bounds | None = None,
    precision: str = "ieee",
) -> Tensor:
    """`activation(a @ b + bias)` with NumPy's shapes, clamped to (low, high) in real values.

    Integers take an int32 bias and give int32, as quantized operands do without `out_quant`. `b` may have a
    scale for each column. `precision="fast"` multiplies floats as 16-bit integers, on the systolic array.
    """
    a, b = weighted.factors(a, b, ("a", "b"))
    if 0 in (a.ndim, b.ndim):
        raise InvalidError(f"a {a.shape} and b {b.shape} must each have an axis; see multiply")
    left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    (m, k), (depth, n) = left.shape[-2:], right.shape[-2:]
    if k != depth:
        raise InvalidError(f"a {a.shape} has {k} columns, but b {b.shape} has {depth} rows")
    stack = operands.broadcast_shape(a=left.shape[:-2], b=right.shape[:-2])
    fast = check.choice("precision", precision, ("ieee", "fast")) == "fast"
    how = weighted.arithmetic(a, right, ("a", "b"), right.ndim - 1, activation, out_quant, clamp)
    offsets = weighted.bias(a, bias, n, how)

    result = empty(a._runtime, (*stack, m, n), how.dtype, out_quant)
    multiply(a._runtime, left._view, right._view, weighted.view_of(offsets), result._view, how, fast=fast)
    return result.reshape(*stack, *[m] * (a.ndim > 1), *[n] * (b.ndim > 1))
