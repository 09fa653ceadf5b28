"""The language of vector programs: a formula is a Python function of `Scalar`s, written as for NumPy.

A value is an int32, which wraps, or a float32, rounded after every operation. A Python number takes the type
of the value that it meets. Comparisons give the integers 0 and 1.
"""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from polaris.ir.expression.terms import Constant, Formed, Merged, Selected, Shifted, TablePage, Term
from polaris.ir.requantization import quantize_multiplier
from polaris.isa.vector import PAGE_WORDS, Form, Merge, Relation

Operand: TypeAlias = "Scalar | float"

_WORD_MASK, _SIGN_BIT = (1 << 32) - 1, 1 << 31
_ANY_RELATION = Relation.LESS | Relation.EQUAL | Relation.GREATER | Relation.UNORDERED


@dataclass(frozen=True, eq=False)
class Scalar:
    """One number in every lane."""

    node: Term
    is_float: bool

    __array_ufunc__ = None  # So that a NumPy scalar on the left leaves the operation to this class.

    def __bool__(self) -> bool:
        raise TypeError("a vector program cannot branch on a value; use where")

    def __add__(self, other: Operand) -> "Scalar":
        return _merge(Merge.ADD, self, other)

    def __sub__(self, other: Operand) -> "Scalar":
        if isinstance(other, Scalar) or self.is_float:
            return _merge(Merge.SUBTRACT, self, other)
        return self + -int(other)

    def __rsub__(self, other: float) -> "Scalar":
        return _merge(Merge.SUBTRACT_FROM, self, other)

    def __mul__(self, other: Operand) -> "Scalar":
        a, b = _alike(self, other)
        if a.is_float:
            return Scalar(Formed(Form.FLOAT_MULTIPLY, a.node, b.node), True)
        match a.node, b.node:
            case _, Constant(1):
                return a
            case Merged(Merge.ADD, x, Constant(offset), False), Constant(factor):
                return Scalar(x, False) * factor + offset * factor  # A step multiplies before it adds.
        return Scalar(Formed(Form.MULTIPLY, a.node, b.node), False)

    def __lshift__(self, bits: int) -> "Scalar":
        return _integer(self) * (1 << bits)

    def __neg__(self) -> "Scalar":
        return from_bits(to_bits(self) ^ _SIGN_BIT) if self.is_float else self * -1

    def __abs__(self) -> "Scalar":
        return from_bits(to_bits(self) & ~_SIGN_BIT) if self.is_float else maximum(-self, self)

    def __and__(self, other: Operand) -> "Scalar":
        return _merge(Merge.AND, _integer(self), other)

    def __or__(self, other: Operand) -> "Scalar":
        return _merge(Merge.OR, _integer(self), other)

    def __xor__(self, other: Operand) -> "Scalar":
        return _merge(Merge.XOR, _integer(self), other)

    def __invert__(self) -> "Scalar":
        return self ^ -1

    def __lt__(self, other: Operand) -> "Scalar":
        return _compare(self, other, Relation.LESS)

    def __le__(self, other: Operand) -> "Scalar":
        return _compare(self, other, Relation.LESS | Relation.EQUAL)

    def __gt__(self, other: Operand) -> "Scalar":
        return _compare(self, other, Relation.GREATER)

    def __ge__(self, other: Operand) -> "Scalar":
        return _compare(self, other, Relation.GREATER | Relation.EQUAL)

    def __eq__(self, other: Operand) -> "Scalar":  # pyright: ignore[reportIncompatibleMethodOverride]
        return _compare(self, other, Relation.EQUAL)

    def __ne__(self, other: Operand) -> "Scalar":  # pyright: ignore[reportIncompatibleMethodOverride]
        return _compare(self, other, _ANY_RELATION ^ Relation.EQUAL)

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__


def constant(number: float, *, is_float: bool) -> Scalar:
    if is_float:
        with np.errstate(over="ignore"):
            return Scalar(Constant(int(np.float32(number).view(np.uint32))), True)
    if number != int(number):
        raise TypeError(f"{number} cannot be combined with an integer value; use to_float")
    return Scalar(Constant(int(number) & _WORD_MASK), False)


def minimum(a: Operand, b: Operand) -> Scalar:
    """A NaN wins."""
    return _merge(Merge.MINIMUM, a, b)


def maximum(a: Operand, b: Operand) -> Scalar:
    """A NaN wins."""
    return _merge(Merge.MAXIMUM, a, b)


def clip(x: Scalar, low: float, high: float) -> Scalar:
    return minimum(maximum(x, low), high)


def where(condition: Scalar, a: Operand, b: Operand) -> Scalar:
    """`a` where `condition` is 1, and `b` where it is 0. It must be one or the other."""
    a, b = _alike(a, b)
    match _integer(condition).node, a.node, b.node:
        case _, Constant(chosen), Constant(other):
            return Scalar((condition * (chosen - other) + other).node, a.is_float)
        case Merged(
            Merge.COMPARE
        ) as test, Constant(), _:  # A step takes a constant only as the other choice.
            opposite = replace(test, relations=test.relations ^ _ANY_RELATION)
            return Scalar(Selected(opposite, b.node, a.node), a.is_float)
    return Scalar(Selected(condition.node, a.node, b.node), a.is_float)


def floor(x: Scalar) -> Scalar:
    return _unary(Form.FLOOR, x, is_float=True) if x.is_float else x


def to_float(x: Scalar) -> Scalar:
    return x if x.is_float else _unary(Form.TO_FLOAT, x, is_float=True)


def to_integer(x: Scalar) -> Scalar:
    """Truncates and saturates. NaN gives 0."""
    return _unary(Form.TO_INTEGER, x, is_float=False) if x.is_float else x


def to_bits(x: Scalar) -> Scalar:
    """The same word as an integer. It takes no step."""
    return Scalar(x.node, False)


def from_bits(x: Scalar) -> Scalar:
    """The same word as a float. It takes no step."""
    return Scalar(x.node, True)


def headroom(x: Scalar) -> Scalar:
    """The power of two that moves the highest set bit of `x` to bit 31, or 0 if no bit is set."""
    return _unary(Form.HEADROOM, _integer(x), is_float=False)


def doubling_high_mul(a: Scalar, b: Operand) -> Scalar:
    """`(a * b + 2**30) >> 31`, saturated."""
    a, b = _alike(_integer(a), b)
    return Scalar(Formed(Form.MULTIPLY_HIGH, a.node, b.node), False)


def rounding_shift(x: Scalar, bits: int) -> Scalar:
    """`x / 2**bits`, rounded with ties away from zero."""
    return Scalar(Shifted(_integer(x).node, bits), False) if bits else x


def scale_by(x: Scalar, multiplier: int, exponent: int) -> Scalar:
    """`x * multiplier * 2**(exponent - 31)`, rounded twice as the requantizer does."""
    return rounding_shift(doubling_high_mul(x << max(exponent, 0), multiplier), max(-exponent, 0))


def scale(x: Scalar, ratio: float) -> Scalar:
    """`x * ratio`, rounded twice as the requantizer does."""
    return scale_by(x, *quantize_multiplier(ratio))


def look_up(table: NDArray[Any], index: Scalar) -> Scalar:
    """The entry that the low byte of `index` picks, of 256. A program can have two tables."""
    is_float = table.dtype.kind == "f"
    words = table.reshape(PAGE_WORDS).astype("<f4" if is_float else "<i4").tobytes()
    return Scalar(Formed(Form.LOOK_UP, _integer(index).node, TablePage(words)), is_float)


def _unary(form: Form, x: Scalar, *, is_float: bool) -> Scalar:
    return Scalar(Formed(form, x.node, Constant(1)), is_float)


def _merge(merge: Merge, x: Operand, c: Operand) -> Scalar:
    x, c = _alike(x, c)
    match merge, c.node:
        case Merge.ADD, Constant(0) if not x.is_float:
            return x
    return Scalar(Merged(merge, x.node, c.node, x.is_float), x.is_float)


def _compare(x: Scalar, c: Operand, relations: Relation) -> Scalar:
    x, c = _alike(x, c)
    return Scalar(Merged(Merge.COMPARE, x.node, c.node, x.is_float, relations), False)


def _alike(a: Operand, b: Operand) -> tuple[Scalar, Scalar]:
    kinds = {x.is_float for x in (a, b) if isinstance(x, Scalar)}
    if len(kinds) > 1:
        raise TypeError("a float value cannot be combined with an integer one; use to_float or to_integer")
    is_float = kinds.pop() if kinds else isinstance(a + b, float | np.floating)
    a, b = (x if isinstance(x, Scalar) else constant(x, is_float=is_float) for x in (a, b))
    return a, b


def _integer(x: Scalar) -> Scalar:
    if x.is_float:
        raise TypeError("this operation takes an integer value; use to_integer or to_bits")
    return x
