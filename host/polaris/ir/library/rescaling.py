"""The requantizer's arithmetic as if its integers had no bounds: nothing wraps, and the result saturates.

A ratio is a multiplier and an exponent, as `quantize_multiplier` gives them. Known bounds pick the shortest
way that is exact, which for most layers is the requantizer's own.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from polaris import ir
from polaris.ir import Node
from polaris.ir.builder import Clamp
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.ir.library.wide import WORD_BOUND, Wide

NARROW_BOUND = 1 << 28
"""Results that are clamped within this leave room in a lane for a zero point, and to spare."""

_MAX_EXPONENT = 34
"""With this one, anything but zero saturates."""


def scaled(x: Scalar, multiplier: int, exponent: int, *, zero: int = 0, bound: int = WORD_BOUND) -> Scalar:
    """`scale_by(x, multiplier, exponent) + zero` as the nearest int32, for an `x` within `bound` of zero."""
    left, right = min(max(exponent, 0), _MAX_EXPONENT), max(-exponent, 0)

    def exact(number: int) -> int:
        product = ((number * multiplier << left) + (1 << 30)) >> 31
        return zero + ((product + (1 << (right - 1)) - (product < 0)) >> right if right else product)

    def fits(number: int) -> bool:
        return -WORD_BOUND <= exact(number) < WORD_BOUND

    if not left or bound << left < WORD_BOUND:
        result = f.scale_by(x, multiplier, exponent) + zero
    else:
        whole, fraction = divmod(multiplier << left, 1 << 31)
        result = f.doubling_high_mul(x, fraction) + (x * whole + zero)
    # The result is right modulo 2**32, and moves one way only, so it is right between two thresholds.
    ends = (-WORD_BOUND, WORD_BOUND - 1)[:: 1 if multiplier > 0 else -1]
    if not fits(most := min(bound, WORD_BOUND - 1)):
        result = f.where(x > _last(fits, most), ends[1], result)
    if not fits(-bound):
        result = f.where(x < -_last(lambda number: fits(-number), bound), ends[0], result)
    return result


def _last(holds: Callable[[int], bool], most: int) -> int:
    """The greatest number up to `most` for which it holds, if it does for all from 0 up to that."""
    found = 0
    for bit in reversed(range(most.bit_length())):
        if (number := found | (1 << bit)) <= most and holds(number):
            found = number
    return found


def rescale(
    x: Wide,
    multipliers: ArrayLike,
    exponents: ArrayLike,
    dtype: DTypeLike,
    *,
    zero: int = 0,
    clamp: Clamp = None,
) -> Node:
    """`scale_by(x, multipliers, exponents) + zero`, for ratios that broadcast and are not negative."""
    multipliers, exponents = np.asarray(multipliers, np.int64), np.asarray(exponents, np.int64)
    limits = np.iinfo(np.dtype(dtype).name)
    extent = max(abs(int(number)) for number in (*(clamp or (limits.min, limits.max)), zero))
    ratios = np.ldexp(multipliers[multipliers > 0], (exponents[multipliers > 0] - 31).astype(np.int32))

    def stored(formula: Callable[..., Scalar], *inputs: Node) -> Node:
        return ir.elementwise(formula, inputs, dtype, saturate=True, clamp=clamp)

    # Cutting a number down to int32 changes nothing if the result is out of range either way.
    if x.bound < WORD_BOUND or np.all(ratios * (WORD_BOUND / 4) > extent):
        bound = min(x.bound, WORD_BOUND)
        if multipliers.size == 1:
            ratio = multipliers.item(), exponents.item()
            return stored(lambda word: scaled(word, *ratio, zero=zero, bound=bound), x.saturated())
        is_safe = (bound << max(int(exponents.max()), 0)) + abs(zero) < WORD_BOUND
        if is_safe or extent <= NARROW_BOUND:
            words, exponents = x.saturated(), exponents.clip(None, 30)
            if not is_safe and exponents.max() >= 0:
                words = within(words, np.where(exponents < 0, WORD_BOUND - 1, 1 << (30 - exponents.clip(0))))
            powers = np.where(exponents > 0, 1 << exponents.clip(0), -1 << (31 + exponents.clip(None, 0)))
            constants = (ir.constant(array, np.int32) for array in (multipliers, powers))
            return stored(lambda *values: _scaled_in_channels(*values) + zero, words, *constants)

    total, shift = scaled_exactly(x, multipliers, exponents.clip(0, _MAX_EXPONENT), (-exponents).clip(0))
    return stored(lambda word: word, (total + Wide.constant(zero << shift)).saturated(shift))


def rescale_once(
    x: Wide,
    multipliers: ArrayLike,
    exponents: ArrayLike,
    dtype: DTypeLike,
    *,
    clamp: tuple[int, int],
) -> Node:
    """TFLite's `MultiplyByQuantizedMultiplier` for 64-bit sums, with exponents below 15, and a narrow clamp.

    It keeps 15 bits of each multiplier, rounds once with ties going up, and wraps to int32 before the clamp.
    """
    short = np.minimum((np.asarray(multipliers, np.int64) + (1 << 15)) >> 16, (1 << 15) - 1)
    shifts = np.where(short > 0, 15 - np.asarray(exponents, np.int64), 31)
    ratios = np.ldexp(short[short > 0], -shifts[short > 0].astype(np.int32))
    extent = max(map(abs, clamp))
    fits_word = x.bound < WORD_BOUND or np.all(
        (ratios * (WORD_BOUND / 4) > extent) & (ratios * x.bound < 2**30)
    )
    if fits_word and shifts.min() >= 15 and shifts.max() <= 31:
        inputs = [x.saturated(), ir.constant(short << (31 - shifts), np.int32)]
        return ir.elementwise(f.doubling_high_mul, inputs, dtype, clamp=clamp)

    longest = int(shifts.max())
    total = x.times(short.astype(object) << (longest - shifts).astype(object))
    total += Wide.constant(1 << (longest - 1))
    return ir.elementwise(lambda word: word, [total.floor_shift(longest).wrapped()], dtype, clamp=clamp)


def scaled_exactly(x: Wide, multipliers: ArrayLike, lefts: ArrayLike, rights: ArrayLike) -> tuple[Wide, int]:
    """A number and a shift, whose quotient rounded down is `x` rescaled with those left and right shifts.

    Floors nest, so the requantizer's two roundings are one, with an offset that depends on the sign:

        (x * multiplier << left  +  2**30  +  2**31 * (2**(right - 1) - is_negative))  >>  31 + right
    """
    multipliers, lefts, rights = (np.asarray(array).astype(object) for array in (multipliers, lefts, rights))
    longest = int(rights.max())
    units = np.asarray(1 << (longest - rights), object)  # Lets every channel take the longest shift.
    total = x.times((multipliers << lefts) * units) + Wide.constant(units << 30)
    if longest:
        ties = np.asarray(rights > 0).astype(int).astype(object) * units << 31
        is_mirrored = np.asarray(multipliers < 0).astype(int).astype(object)
        total += Wide.constant((ties << rights >> 1) - ties * is_mirrored)
        total += Wide.of(x.negatives(), 1).times(ties * (1 - 2 * is_mirrored))
    return total, 31 + longest


def within(words: Node, bounds: NDArray[Any]) -> Node:
    """Clips int32 to a distance from zero, which broadcasts."""
    inputs = [words, ir.constant(bounds, np.int32)]
    return ir.elementwise(lambda word, bound: f.minimum(f.maximum(word, -bound), bound), inputs, np.int32)


def _scaled_in_channels(x: Scalar, multiplier: Scalar, power: Scalar) -> Scalar:
    """A step's shift is the same for every lane, so each channel's shift is a product instead.

    A left shift is a positive `power` of two. A right shift is a negative one, since only -2**31 can stand
    for no shift.
    """
    product = f.doubling_high_mul(x * f.maximum(power, 1), multiplier)
    size = f.doubling_high_mul(f.minimum(product, -product), f.where(power < 0, power, -WORD_BOUND))
    return f.where(product < 0, -size, size)
