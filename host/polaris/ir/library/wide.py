"""Integers that may not fit a lane, as sums of shifted tensors.

The lanes have no carry, so the arithmetic is that of pencil and paper, in digits of 14 bits. A *column* sums
the same digit of every part, and the carry of the column before. What is above its own digit is its carry:

    parts      0x7FFFFFFF   and   0x12345 << 8
    column 0   0x3FFF + 0x0500                    = 0x44FF     digit 0x04FF, carry 1
    column 1   0x1FFFF + 0x048D + 1               = 0x2048D    the last, which keeps all its bits

Known bounds keep the columns few. A number that fits int32 is one column, a plain sum.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from polaris import ir
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar

WORD_BOUND = 1 << 31
"""The size of the least int32."""

_DIGIT_BITS = 14
_MAX_PRODUCTS = 7
"""So many products of two digits fit int32."""

_Addend = tuple[Node, Callable[[Scalar], Scalar]]


class Part(NamedTuple):
    """`node << shift`. With `bits`, only that many low bits of the node count, and they have no sign."""

    node: Node
    shift: int = 0
    bits: int | None = None


@dataclass(frozen=True)
class Wide:
    """The sum of `parts`, which broadcast. No element is further than `bound` from zero."""

    parts: tuple[Part, ...]
    bound: int

    @staticmethod
    def of(node: Node, bound: int | None = None, shift: int = 0) -> "Wide":
        """`node << shift`. The bound of the node is by default that of its type."""
        return Wide((Part(node, shift),), (reach(node.dtype) if bound is None else bound) << shift)

    @staticmethod
    def constant(values: Any) -> "Wide":
        """Integers of any size."""
        digits, bound = _constant_digits(values, 2 * _DIGIT_BITS)
        return Wide(tuple(Part(node, shift) for shift, node in digits.items()), bound)

    def __add__(self, other: "Wide") -> "Wide":
        return Wide(self.parts + other.parts, self.bound + other.bound)

    def times(self, factors: Any) -> "Wide":
        """The product with constant integers of any size."""
        factor_digits, factor_bound = _constant_digits(factors, _DIGIT_BITS)
        columns: dict[int, list[tuple[Part, Node]]] = {}
        for digit, (shift, factor) in itertools.product(self._digits(0, _DIGIT_BITS), factor_digits.items()):
            columns.setdefault(digit.shift + shift, []).append((digit, factor))
        parts = [
            Part(_sum_of_products(pairs[at : at + _MAX_PRODUCTS]), shift)
            for shift, pairs in columns.items()
            for at in range(0, len(pairs), _MAX_PRODUCTS)
        ]
        return Wide(tuple(parts), self.bound * factor_bound)

    def floor_shift(self, bits: int) -> "Wide":
        """The quotient by `2**bits`, rounded down."""
        return Wide(tuple(self._digits(bits, 31)), (self.bound >> bits) + 1)

    def negatives(self) -> Node:
        """-1 where the number is negative, and 0 elsewhere."""
        return ir.elementwise(lambda top: (top < 0) * -1, [self._digits(0, 31)[-1].node], np.int32)

    def wrapped(self) -> Node:
        """The int32 that has the same low bits."""
        return Wide(self.parts, WORD_BOUND - 1).saturated()

    def saturated(self, shift: int = 0) -> Node:
        """The int32 that is nearest to the quotient by `2**shift`, rounded down."""
        *lower, top = self._digits(shift, 31)
        total = top.node
        for digit in reversed(lower):
            total = ir.elementwise(_followed_by, [total, digit.node], np.int32)
        return total

    def _digits(self, lowest: int, top_bits: int) -> list[Part]:
        """The digits from bit `lowest` up. The last has `top_bits` at most, and the sign."""
        if len(self.parts) == 1 and self.parts[0][1:] == (0, None) and (lowest, top_bits) == (0, 31):
            return list(self.parts)
        highest = max(self.bound.bit_length() - top_bits, lowest)
        cuts = [*range(0, lowest, _DIGIT_BITS), *range(lowest, highest + _DIGIT_BITS, _DIGIT_BITS)]
        digits, carries = [], list[_Addend]()
        for start, stop in zip(cuts, [*cuts[1:], None], strict=True):
            pieces = (_piece(part, start, stop) for part in self.parts)
            column = _sum([*carries, *(piece for piece in pieces if piece)])
            if stop is not None:
                carries = [(column, functools.partial(bit_field, start=stop - start, stop=None))]
            if start >= lowest:
                digits.append(Part(column, start - lowest, stop and stop - start))
        return digits


def reach(dtype: np.dtype, zero: int = 0) -> int:
    """The greatest distance of a stored value from `zero`."""
    limits = np.iinfo(dtype)
    return max(int(limits.max) - zero, zero - int(limits.min))


def bit_field(x: Scalar, start: int, stop: int | None) -> Scalar:
    """The bits from `start` up to `stop`, moved down by `start`. Without `stop` they include the sign."""
    if stop is not None:
        x = x & ((1 << stop) - (1 << max(start, 0)))
    elif start > 0:
        x = x & (-1 << start)
    return f.rounding_shift(x, start) if start >= 0 else x << -start


def _piece(part: Part, start: int, stop: int | None) -> _Addend | None:
    """What a part adds to the column of the bits from `start` up to `stop`."""
    first, width = start - part.shift, part.bits or 32
    end = width if stop is None else min(stop - part.shift, width)
    if not -32 < first < width or end <= 0:
        return None
    return part.node, functools.partial(bit_field, start=first, stop=None if end == 32 else end)


def _sum(addends: Sequence[_Addend]) -> Node:
    """Three at a time, which is what a formula takes."""
    if not addends:
        return ir.constant(0, np.int32)
    nodes, formulas = zip(*addends[:3], strict=True)

    def added(*values: Scalar) -> Scalar:
        return functools.reduce(operator.add, (how(x) for how, x in zip(formulas, values, strict=True)))

    total = ir.elementwise(added, nodes, np.int32)
    for at in range(3, len(addends), 2):
        total = _sum([(total, lambda x: x), *addends[at : at + 2]])
    return total


def _sum_of_products(pairs: Sequence[tuple[Part, Node]]) -> Node:
    def added(digit: Scalar, factor: Scalar, *so_far: Scalar, bits: int | None) -> Scalar:
        return functools.reduce(operator.add, so_far, bit_field(digit, 0, bits) * factor)

    total: list[Node] = []
    for digit, factor in pairs:
        formula = functools.partial(added, bits=digit.bits)
        total = [ir.elementwise(formula, [digit.node, factor, *total], np.int32)]
    return total[0]


def _followed_by(upper: Scalar, column: Scalar) -> Scalar:
    limit = WORD_BOUND >> _DIGIT_BITS
    joined = (upper << _DIGIT_BITS) + bit_field(column, 0, _DIGIT_BITS)
    return f.where(upper >= limit, WORD_BOUND - 1, f.where(upper < -limit, -WORD_BOUND, joined))


def _constant_digits(values: Any, bits: int) -> tuple[dict[int, Node], int]:
    """The digits that are not all zero, by their shifts, and the bound. Each has the sign of its number."""
    numbers = np.asarray(values, object)
    sizes, signs = np.asarray(abs(numbers), object), np.where(numbers < 0, -1, 1)
    bound = int(sizes.max(initial=0))
    digits = {
        shift: np.asarray((sizes >> shift) & ((1 << bits) - 1), np.int32) * signs
        for shift in range(0, bound.bit_length(), bits)
    }
    return {shift: ir.constant(digit, np.int32) for shift, digit in digits.items() if digit.any()}, bound
