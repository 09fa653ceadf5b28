"""Softmax along the last axis: each row's maximum, the exponentials, their sum, and the quotients."""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.vector.maps import elementwise
from polaris.compiler.codegen.vector.reductions import reduce
from polaris.compiler.codegen.vector.staging import scratch
from polaris.compiler.codegen.vector.task import MAXIMUM, SUM, Reduction
from polaris.compiler.view import View
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.expression.formula import Scalar
from polaris.ir.fixed_point import exp_of_negative, fixed, scale_by
from polaris.ir.requantization import quantize_multiplier

_WORD = np.iinfo(np.int32)

_DISTANCE_INTEGER_BITS = 5
_SUM_INTEGER_BITS = 12

_BLOCK_BYTES = 128 << 10
"""Rows are taken in blocks whose working copies are about this large, so that they take little memory."""

_FEW_RESULTS = 16
"""So many fit in the cycles that the engine would idle for after each step on a single one."""

_CAPPED_SUM = Reduction(lambda total, term: f.minimum(total + term, _WORD.max - (1 << 20)), 0, 0.0)
"""For rows whose sum could wrap. Every 8-bit result is the lowest code long before the cap."""


def softmax(program: Program, x: View, out: View, *, beta: float = 1.0) -> None:
    """`exp(beta * x) / sum(exp(beta * x))` on floats, for `beta >= 0`."""

    def exponential(value: Scalar, peak: Scalar) -> Scalar:
        return functions.exp(value - peak if beta == 1 else (value - peak) * beta)

    for rows, results, exponentials, (peaks, shares, _) in _blocks(program, x, out, np.float32):
        axes = (len(rows.shape) - 1,)
        reduce(program, MAXIMUM, [rows], peaks, axes=axes)
        elementwise(program, exponential, [rows, _column(peaks)], exponentials)
        reduce(program, SUM, [exponentials], shares, axes=axes, finish=functions.reciprocal)
        elementwise(program, lambda value, share: value * share, [exponentials, _column(shares)], results)


def quantized_softmax(program: Program, x: View, out: View, *, scale: float) -> None:
    """TFLite's fixed-point softmax of bytes whose step, times beta, is `scale`.

    The results span the whole range of `out`, which has 8 or 16 bits.
    """
    emit, between = (_few_results, np.int32) if x.size <= _FEW_RESULTS else (_many_results, np.uint8)
    table = _exponentials(scale)
    for block in _blocks(program, x, out, between):
        emit(program, table, *block)


def _many_results(
    program: Program, table: NDArray[Any], x: View, out: View, distances: View, words: list[View]
) -> None:
    """Only bytes are stored for each element, so that every lane works. Exponentials are looked up twice."""

    def result(distance: Scalar, reciprocal: Scalar, unit: Scalar) -> Scalar:
        return _quotient(f.look_up(table, distance), reciprocal, unit, out)

    peaks, reciprocals, units = words
    axes = (len(x.shape) - 1,)
    total = SUM if x.shape[-1] < 1 << _SUM_INTEGER_BITS else _CAPPED_SUM
    reduce(program, MAXIMUM, [x], peaks, axes=axes)
    elementwise(program, lambda q, peak: peak - q, [x, _column(peaks)], distances)
    options = {"term": lambda d: _term(f.look_up(table, d)), "finish": functools.partial(_inverse, out=out)}
    reduce(program, total, [distances], [reciprocals, units], axes=axes, **options)
    elementwise(program, result, [distances, _column(reciprocals), _column(units)], out, saturate=True)


def _few_results(
    program: Program, table: NDArray[Any], x: View, out: View, exponentials: View, words: list[View]
) -> None:
    """Every result works out its row's maximum and sum for itself, which halves the commands."""

    def exponential(peak: Scalar, q: Scalar) -> Scalar:
        return f.look_up(table, peak - q)

    def result(total: Scalar, exponential: Scalar) -> Scalar:
        return _quotient(exponential, *_inverse(total, out), out)

    def rows(view: View) -> list[View]:
        return [view[(*[slice(None)] * (len(view.shape) - 1), None)]]

    axes, limits = (len(x.shape),), np.iinfo(out.dtype)
    reduce(program, MAXIMUM, rows(x), exponentials, axes=axes, finish=exponential, extras=[x])
    options = {"term": _term, "finish": result, "extras": [exponentials], "clamp": (limits.min, limits.max)}
    reduce(program, SUM, rows(exponentials), out, axes=axes, **options)


def _term(exponential: Scalar) -> Scalar:
    return f.rounding_shift(exponential, _SUM_INTEGER_BITS)


def _quotient(exponential: Scalar, reciprocal: Scalar, unit: Scalar, out: View) -> Scalar:
    return f.doubling_high_mul(f.doubling_high_mul(exponential, reciprocal), unit) + np.iinfo(out.dtype).min


def _exponentials(scale: float) -> NDArray[Any]:
    """For each distance from the row's maximum. Those too far for the fixed-point input give 0."""
    fraction_bits = 31 - _DISTANCE_INTEGER_BITS
    multiplier, exponent = quantize_multiplier(min(math.ldexp(scale, fraction_bits), _WORD.max))
    radius = math.floor(math.ldexp((1 << _DISTANCE_INTEGER_BITS) - 1, fraction_bits - exponent))
    distances = np.arange(256)
    inside = distances <= min(radius, 255)
    return inside * exp_of_negative(
        scale_by(-distances * inside, multiplier, exponent), _DISTANCE_INTEGER_BITS
    )


def _inverse(total: Scalar, out: View) -> tuple[Scalar, Scalar]:
    """The reciprocal of a sum's mantissa, by three Newton steps, and the power of two that finishes the job.

    A step's shift is fixed, so the last shift is a product with that power. Being of a number that is not
    negative, it rounds the same way.
    """
    shifter = f.rounding_shift(f.headroom(total), 1)
    half = total * shifter  # In [1/2, 1).
    guess = f.doubling_high_mul(half, fixed(-32 / 17, 2)) + fixed(48 / 17, 2)
    for _ in range(3):
        guess = f.doubling_high_mul(guess, fixed(1, 2) - f.doubling_high_mul(half, guess)) * 4 + guess
    extra_bits = np.iinfo(out.dtype).bits - (_SUM_INTEGER_BITS - 1)
    # The product falls just short, so that half a unit rounds down.
    unit = (
        shifter << extra_bits if extra_bits >= 0 else f.doubling_high_mul(shifter, (1 << 31 + extra_bits) - 1)
    )
    return f.minimum(_WORD.max - guess, guess) + guess, unit


def _blocks(
    program: Program, x: View, out: View, dtype: type
) -> Iterator[tuple[View, View, View, list[View]]]:
    """Whole rows of `x` and `out`, with room for a `dtype` for each element, and three words a row."""
    if x.size == 0:
        return
    *shape, length = x.shape
    most_rows = max(_BLOCK_BYTES // (np.dtype(dtype).itemsize * length + 3 * 4), 1)
    steps = [
        min(max(most_rows // math.prod(shape[axis + 1 :]), 1), count) for axis, count in enumerate(shape)
    ]
    with (
        scratch(program, (*steps, length), dtype) as between,
        scratch(program, (3, *steps), np.float32 if x.dtype.kind == "f" else np.int32) as words,
    ):
        for starts in itertools.product(*map(range, [0] * len(shape), shape, steps)):
            block = tuple(slice(start, start + step) for start, step in zip(starts, steps, strict=True))
            used = tuple(map(slice, x[block].shape[:-1]))
            yield x[block], out[block], between[used], [words[at][used] for at in range(3)]


def _column(view: View) -> View:
    return view[(*[slice(None)] * len(view.shape), None)]
