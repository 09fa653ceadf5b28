"""Float products on the systolic array.

Each row of A and column of B is scaled by a power of two and rounded to 16 bits, which are split into two
signed bytes, `256 * high + low`. The array sums the products of the bytes, and the float lanes combine them.
"""

import operator

import numpy as np

from polaris.compiler.codegen import copy, vector
from polaris.compiler.codegen.matmul import matmul
from polaris.compiler.codegen.plain import as_bits
from polaris.compiler.codegen.program import Program
from polaris.compiler.view import View
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.ir.requantization import Requantization

_MAX_DEPTH = (1 << 15) - 1
"""Up to here, no sum of byte products can overflow int32."""

_FRACTION_BITS = 14
_EXPONENT_ONE, _EXPONENT_MASK = 1 << 23, 0xFF << 23
_ROUNDER = 1.5 * 2 ** (24 - _FRACTION_BITS)
"""Adding this to twice a scaled value leaves the nearest 16-bit integer in the low bits of the sum."""


class FastProduct:
    """Splits both operands once, and then writes any block of `a @ b` as float32, the largest first."""

    def __init__(self, program: Program, a: View, b: View) -> None:
        self._program = program
        depths = copy.tiles(b.shape[:1], _MAX_DEPTH)
        self._parts = [_ShallowProduct(program, a[:, depth], b[depth]) for (depth,) in depths]
        self._addend: View | None = None

    def __call__(self, rows: slice, columns: slice, out: View) -> None:
        self._parts[0](rows, columns, out)
        for part in self._parts[1:]:
            self._addend = self._addend or self._program.temporary(out.shape, np.float32)
            addend = self._addend[: out.shape[0], : out.shape[1]]
            part(rows, columns, addend)
            vector.elementwise(self._program, operator.add, [out, addend], out)


class _ShallowProduct:
    """A product whose sums fit int32."""

    def __init__(self, program: Program, a: View, b: View) -> None:
        self._program = program
        # With the halves in opposite orders, one product of twice the depth sums both high-by-low terms.
        self._a, self._row_units = _split(program, a, high_first=True)
        b_bytes, self._column_units = _split(program, b.transpose((1, 0)), high_first=False)
        self._b = b_bytes.transpose((1, 0))
        self._sums: View | None = None

    def __call__(self, rows: slice, columns: slice, out: View) -> None:
        program, a, b = self._program, self._a[rows], self._b[:, columns]
        self._sums = self._sums or program.temporary((3, *out.shape), np.int32)
        high, middle, low = (self._sums[at, : out.shape[0], : out.shape[1]] for at in range(3))
        half = a.shape[1] // 2
        for left, right, sums in (
            (a[:, :half], b[half:], high),
            (a, b, middle),
            (a[:, half:], b[:half], low),
        ):
            matmul(program, left, right, None, sums, requantization=Requantization())

        def combine(high: Scalar, middle: Scalar, low: Scalar) -> Scalar:
            return f.to_float(high) * 256.0 + f.to_float(middle + f.rounding_shift(low, 8))

        def restore(total: Scalar, row_unit: Scalar, column_unit: Scalar) -> Scalar:
            return total * (column_unit * (row_unit * 2.0 ** (8 - 2 * _FRACTION_BITS)))

        vector.elementwise(program, combine, [high, middle, low], out)
        vector.elementwise(
            program, restore, [out, self._row_units[rows, None], self._column_units[columns]], out
        )


def _split(program: Program, x: View, *, high_first: bool) -> tuple[View, View]:
    """The bytes of each row, one half after the other, and the power of two that it was divided by.

    That power is infinite for a row that is not finite, and so no result of that row is.
    """
    rows, depth = x.shape
    units, factors = (program.temporary([rows], np.float32) for _ in range(2))
    vector.reduce(program, vector.MAXIMUM, [x], units, axes=(1,), term=abs)

    def unit(peak: Scalar) -> Scalar:
        # A peak within 1/128 of the next power takes that one, or its high byte would round up to 128.
        return f.maximum(
            f.minimum(peak & 0x7FFFFFFF, _EXPONENT_MASK) + (1 << 16) & _EXPONENT_MASK, _EXPONENT_ONE
        )

    vector.elementwise(program, unit, [as_bits(units)], as_bits(units))
    # Negating the exponent gives 2 / unit.
    vector.elementwise(program, lambda unit: _EXPONENT_MASK - unit, [as_bits(units)], as_bits(factors))

    def fixed(x: Scalar, factor: Scalar) -> Scalar:
        return f.to_bits(x * factor + _ROUNDER)

    words, halves = _laid_out_as(program, x, depth, np.int16), _laid_out_as(program, x, 2 * depth, np.int8)
    high, low = (halves[:, :depth], halves[:, depth:])[:: 1 if high_first else -1]
    vector.elementwise(program, fixed, [x, factors[:, None]], words)
    vector.elementwise(program, lambda word: f.doubling_high_mul(word, 1 << 23), [words], high)
    vector.elementwise(program, lambda word: word, [words], low)
    return halves, units


def _laid_out_as(program: Program, x: View, columns: int, dtype: type) -> View:
    """A temporary with the rows of `x`, whose adjacent elements lie along the same axis as those of `x`."""
    if abs(x.strides[1]) <= abs(x.strides[0]):
        return program.temporary((x.shape[0], columns), dtype)
    return program.temporary((columns, x.shape[0]), dtype).transpose((1, 0))
