"""Functions of each element of a plain tensor."""

import builtins
import operator
from collections.abc import Callable
from typing import Any

from polaris._errors import InvalidError
from polaris.compiler.overlap import require_apart
from polaris.ir.expression import formula, functions
from polaris.ir.library import plain
from polaris.ops import _operands as operands
from polaris.tensor import Tensor, empty


def exp(x: Tensor) -> Tensor:
    """`e ** x` on floats, to a relative error of 1e-5."""
    return _apply(functions.exp, operands.floating("x", x))


def sqrt(x: Tensor) -> Tensor:
    """The square root of floats, to a relative error of 1e-5."""
    return _apply(functions.sqrt, operands.floating("x", x))


def sin(x: Tensor) -> Tensor:
    """The sine of floats, within 3e-7."""
    return _apply(functions.sin, operands.floating("x", x))


def cos(x: Tensor) -> Tensor:
    """The cosine of floats, within 3e-7."""
    return _apply(functions.cos, operands.floating("x", x))


def negative(x: Tensor) -> Tensor:
    """`-x`. Integers wrap."""
    if operands.plain("x", x).dtype == bool:
        raise InvalidError("x is bool, which has no negative; see ~x")
    return _apply(operator.neg, x)


def abs(x: Tensor) -> Tensor:
    """The absolute value. The most negative integer stays as it is."""
    return _apply(builtins.abs, operands.plain("x", x))


def floor(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """Rounds floats down. `out` may be any view of the same shape and dtype, or `x` itself."""
    operands.floating("x", x)
    if out is None:
        return _apply(formula.floor, x)
    operands.beside(x, "out", operands.tensor("out", out))
    if (out.shape, out.dtype) != (x.shape, x.dtype):
        raise InvalidError(
            f"out must be {x.dtype} of shape {x.shape}, as x is, not {out.dtype} of {out.shape}"
        )
    require_apart("out", out._view, in_place=True, x=x._view)
    return out._computed(plain.apply, formula.floor, [x._view], x.dtype)


def _apply(function: Callable[..., Any], x: Tensor) -> Tensor:
    return empty(x._runtime, x.shape, x.dtype)._computed(plain.apply, function, [x._view], x.dtype)
