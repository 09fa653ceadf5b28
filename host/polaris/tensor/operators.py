"""A tensor's operators and reducing methods, each of which calls the function in `ops`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import polaris
from polaris._errors import InvalidError, NotSupportedError

if TYPE_CHECKING:
    from polaris.tensor.tensor import Tensor

_Operator = Callable[[Any, Any], "Tensor"]


def _forward(name: str) -> _Operator:
    return lambda self, other: getattr(polaris.ops, name)(self, other)


def _in_place(forward: _Operator) -> _Operator:
    def operator(self: "Tensor", other: Any) -> "Tensor":
        self[...] = forward(self, other)
        return self

    return operator


def _arithmetic(name: str) -> tuple[_Operator, _Operator, _Operator]:
    """The methods for `tensor + other`, `other + tensor` and `tensor += other`."""
    forward = _forward(name)
    return forward, lambda self, other: forward(other, self), _in_place(forward)


def _equality(name: str) -> Callable[[Any, Any], Any]:
    """Leaves `tensor == None` and `tensor == "text"` to Python."""
    forward = _forward(name)
    return lambda self, other: (
        NotImplemented if other is None or isinstance(other, str) else forward(self, other)
    )


def _logical(name: str) -> _Operator:
    def operator(self: "Tensor", other: Any) -> "Tensor":
        if self.dtype != bool:
            raise InvalidError(f"the operands of & | ^ ~ must be bool, not {self.dtype}")
        return getattr(polaris.ops, name)(self, other)

    return operator


def _reduction(name: str) -> Callable[..., "Tensor"]:
    def method(self: "Tensor", axis: Any = None, *, keepdims: bool = False, **unused: Any) -> "Tensor":
        # np.sum(tensor) and its kin call the method, with out=None and dtype=None.
        if given := [key for key, value in unused.items() if value is not None]:
            raise NotSupportedError(f"Tensor.{name} takes no {given[0]}")
        return getattr(polaris.ops, name)(self, axis, keepdims)

    method.__name__, method.__doc__ = name, f"The same as `ops.{name}`."
    return method


class Operators:
    """The part of `Tensor` that only spells `ops` another way."""

    __array_priority__ = 100  # So that `array + tensor` is ours to compute, not NumPy's.

    __add__, __radd__, __iadd__ = _arithmetic("add")
    __sub__, __rsub__, __isub__ = _arithmetic("subtract")
    __mul__, __rmul__, __imul__ = _arithmetic("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic("floor_divide")
    __mod__, __rmod__, __imod__ = _arithmetic("mod")
    __pow__, __rpow__, __ipow__ = _arithmetic("power")
    __matmul__, __rmatmul__, __imatmul__ = _arithmetic("matmul")

    __eq__, __ne__ = _equality("equal"), _equality("not_equal")
    __lt__, __le__ = _forward("less"), _forward("less_equal")
    __gt__, __ge__ = _forward("greater"), _forward("greater_equal")

    __and__ = __rand__ = _logical("minimum")
    __or__ = __ror__ = _logical("maximum")
    __xor__ = __rxor__ = _logical("not_equal")
    __iand__, __ior__, __ixor__ = _in_place(__and__), _in_place(__or__), _in_place(__xor__)

    sum, mean, prod = _reduction("sum"), _reduction("mean"), _reduction("prod")
    max, argmax, any = _reduction("max"), _reduction("argmax"), _reduction("any")
    min, argmin, all = _reduction("min"), _reduction("argmin"), _reduction("all")

    def __invert__(self: Any) -> "Tensor":
        return self ^ True

    def __pos__(self: Any) -> "Tensor":
        return self.copy()

    def __neg__(self: Any) -> "Tensor":
        return polaris.ops.negative(self)

    def __abs__(self: Any) -> "Tensor":
        return polaris.ops.abs(self)
