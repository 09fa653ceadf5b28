"""Float products on the systolic array.

Each row of A and column of B is scaled by a power of two and rounded to 16 bits, which are split into two
signed bytes, `256 * high + low`. The array sums the products of the bytes, and the float lanes combine them.
"""

import operator

import numpy as np

from polaris import ir
from polaris.ir import Combine, Node
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.ir.library.reductions import kept

_MAX_DEPTH = (1 << 15) - 1
"""Up to here, no sum of byte products can overflow int32."""

_FRACTION_BITS = 14
_EXPONENT_ONE, _EXPONENT_MASK = 1 << 23, 0xFF << 23
_ROUNDER = 1.5 * 2 ** (24 - _FRACTION_BITS)
"""Adding this to twice a scaled value leaves the nearest 16-bit integer in the low bits of the sum."""


def fast_product(a: Node, b: Node, by_columns: tuple[bool, bool] = (False, False)) -> Node:
    """`a @ b` as float32, for stacks of matrices that are not empty.

    `by_columns` says for each operand whether its columns lie together in memory. Its bytes then do too.
    """
    total, *rest = (
        _shallow_product(a[..., at : at + _MAX_DEPTH], b[..., at : at + _MAX_DEPTH, :], by_columns)
        for at in range(0, a.shape[-1], _MAX_DEPTH)
    )
    for part in rest:
        total = ir.elementwise(operator.add, [total, part], np.float32)
    return total


def _shallow_product(a: Node, b: Node, by_columns: tuple[bool, bool]) -> Node:
    def combined(high: Scalar, middle: Scalar, low: Scalar) -> Scalar:
        return f.to_float(high) * 256.0 + f.to_float(middle + f.rounding_shift(low, 8))

    def restored(total: Scalar, row_unit: Scalar, column_unit: Scalar) -> Scalar:
        return total * (column_unit * (row_unit * 2.0 ** (8 - 2 * _FRACTION_BITS)))

    # With the halves in opposite orders, one product of twice the depth sums both high-by-low terms.
    left, row_units = _split(a, -1, high_first=True, by_columns=by_columns[0])
    right, column_units = _split(b, -2, high_first=False, by_columns=by_columns[1])
    half = a.shape[-1]
    pairs = (left[..., :half], right[..., half:, :]), (left, right), (left[..., half:], right[..., :half, :])
    totals = ir.elementwise(combined, [ir.product(x, w, None, np.int32) for x, w in pairs], np.float32)
    return ir.elementwise(restored, [totals, row_units, column_units], np.float32)


def _split(x: Node, axis: int, *, high_first: bool, by_columns: bool) -> tuple[Node, Node]:
    """The bytes of each line along `axis`, one half after the other, and the power of two that divided it.

    That power is infinite for a line that is not finite, and so no result of that line is.
    """
    if by_columns:
        swap = (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2)
        halves, units = _split(x.transpose(swap), -3 - axis, high_first=high_first, by_columns=False)
        return halves.transpose(swap), units.transpose(swap)

    def unit(peak: Scalar) -> Scalar:
        # A peak within 1/128 of the next power takes that one, or its high byte would round up to 128.
        raised = f.minimum(f.to_bits(abs(peak)), _EXPONENT_MASK) + (1 << 16)
        return f.from_bits(f.maximum(raised & _EXPONENT_MASK, _EXPONENT_ONE))

    axes = [x.ndim + axis]
    units = kept(ir.reduce(Combine.MAXIMUM, [x], axes, np.float32, term=Scalar.__abs__, finish=unit), x, axes)
    # Negating the exponent gives 2 / unit.
    factors = ir.elementwise(
        lambda power: f.from_bits(_EXPONENT_MASK - f.to_bits(power)), [units], np.float32
    )
    words = ir.elementwise(lambda value, factor: f.to_bits(value * factor + _ROUNDER), [x, factors], np.int16)
    high = ir.elementwise(lambda word: f.doubling_high_mul(word, 1 << 23), [words], np.int8)
    low = ir.elementwise(lambda word: word, [words], np.int8)
    return ir.concatenate([high, low] if high_first else [low, high], axis), units
