"""TFLite's fixed-point functions of quantized bytes.

A number with `n` integer bits is an int32 that counts units of `2^(n - 31)`.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polaris_sim.golden.fixed_point import (
    INT32_MAX,
    doubling_high_mul,
    quantize_multiplier,
    rounding_shift,
    saturate,
    scale,
    scale_by,
    wide,
)
from polaris_sim.golden.quantized import Quantized, centred, scale_of, store


def _fixed(value: float, integer_bits: int = 0) -> int:
    return round(value * 2 ** (31 - integer_bits))


def _exp(x: NDArray, integer_bits: int) -> NDArray:
    """exp(x) for x <= 0: a Taylor series over the last quarter, times a factor for each higher bit."""
    quarter = 1 << 29 - integer_bits
    near = (x & quarter - 1) - quarter
    t = saturate(near << integer_bits) + _fixed(1 / 8)
    t2 = doubling_high_mul(t, t)
    series = rounding_shift(
        doubling_high_mul(
            rounding_shift(doubling_high_mul(t2, t2), 2) + doubling_high_mul(t2, t), _fixed(1 / 3)
        )
        + t2,
        1,
    )
    result = _fixed(math.exp(-1 / 8)) + doubling_high_mul(_fixed(math.exp(-1 / 8)), t + series)
    for power in range(-2, min(integer_bits, 5)):
        factor = _fixed(math.exp(-(2.0**power)))
        result = np.where(near - x & quarter << power + 2, doubling_high_mul(result, factor), result)
    return np.where(x == 0, INT32_MAX, result)


def _two_over_one_plus(x: NDArray) -> NDArray:
    """2 / (1 + x) with two integer bits, for x in [0, 1), by three Newton steps."""
    half = x + INT32_MAX + 1 >> 1
    guess = _fixed(48 / 17, 2) + doubling_high_mul(half, _fixed(-32 / 17, 2))
    for _ in range(3):
        guess = guess + saturate(doubling_high_mul(guess, _fixed(1, 2) - doubling_high_mul(half, guess)) << 2)
    return guess


def _rescale_input(x: NDArray, ratio: ArrayLike, integer_bits: int) -> tuple[NDArray, int]:
    """`x * ratio` with that many integer bits, and the distance from zero up to which it fits."""
    multiplier, exponent = quantize_multiplier(
        np.minimum(np.asarray(ratio) * 2 ** (31 - integer_bits), INT32_MAX)
    )
    radius = math.floor(((1 << integer_bits) - 1) * 2.0 ** (31 - integer_bits - int(exponent)))
    return scale_by(np.clip(x, -radius, radius), multiplier, exponent), radius


def softmax(
    x: NDArray, x_quant: Quantized, beta: float = 1.0, axis: int = -1, dtype: type | None = None
) -> NDArray:
    """Probabilities in steps of 1/256 above the lowest code of `dtype`, by default that of `x`."""
    limits = np.iinfo(dtype or x.dtype)
    distance = wide(x) - x.max(axis, keepdims=True)
    scaled, radius = _rescale_input(distance, float(np.float32(beta)) * scale_of(x_quant), 5)
    exponentials = np.where(distance >= -radius, _exp(scaled, 5), 0)
    total = rounding_shift(exponentials, 12).sum(axis, keepdims=True)
    length = np.minimum(wide(np.frexp(total)[1]), 32)
    reciprocal = saturate(_two_over_one_plus((total << 32 - length) % (1 << 31)) << 1)
    steps = rounding_shift(doubling_high_mul(reciprocal, exponentials), length - 20 + 31 - limits.bits)
    return np.clip(steps + limits.min, limits.min, limits.max).astype(limits.dtype)


def log_softmax(x: NDArray, x_quant: Quantized) -> NDArray:
    """In steps of 1/16 below the highest code."""
    limits = np.iinfo(x.dtype)
    distance = wide(x) - x.max(-1, keepdims=True)
    scaled, radius = _rescale_input(distance, scale_of(x_quant), 5)
    total = rounding_shift(np.where(distance >= -radius, _exp(scaled, 5), 0), 12).sum(-1, keepdims=True)
    spare = (x.shape[-1] // 4096).bit_length() * (total > INT32_MAX)
    log = _log(total >> spare) + wide(spare * math.log(2) * 2**26)
    steps = np.where(distance >= -radius, rounding_shift(scaled - log, 22), -255)
    return np.clip(steps + limits.max, limits.min, limits.max).astype(x.dtype)


def _bit_length(x: ArrayLike) -> NDArray:
    return wide(np.frexp(np.asarray(x, np.float64))[1])


def _log(x: NDArray) -> NDArray:
    """With 5 integer bits, of an `x` with 12 that is at least 1."""
    times, root = doubling_high_mul, 2**0.25
    plain, lowered = 31 - _bit_length(x), 31 - _bit_length(times(x, _fixed(0.5**0.5)))
    r = np.minimum(saturate(times(x << plain, _fixed(0.5**0.5)) * 2), saturate(x << lowered))
    power = np.maximum((11 - plain) * 4 + 1, (12 - lowered) * 4 - 1) * _fixed(1 / 4, 6)
    p, q = (r + _fixed(1 / root) + 1) >> 1, 2 * (r - _fixed(1 / root))
    q2 = times(q, q)
    above = times(q, r) + times(times(q, q2), _fixed(11 / 240 * root))
    below = times(p, _fixed(2 / root - root) + q + times(_fixed(root / 20), q2)) + times(_fixed(root / 4), q)
    inverse = saturate(2 * _two_over_one_plus(below))
    return 2 * (times(power, _fixed(math.log(2))) + times(rounding_shift(above, 6), inverse))


def inverse_sqrt(x: ArrayLike) -> tuple[NDArray, NDArray]:
    """A multiplier and an exponent for `1 / sqrt(x)`, by five Newton steps from 1. Below 2, it is 1."""
    x = wide(x)
    pairs = (31 - _bit_length(np.maximum(x, 1))) // 2 - 1
    half = rounding_shift(np.where(pairs < 0, x >> 2, x << 2 * np.maximum(pairs, 0)) >> 1, 1)
    guess = wide(_fixed(1, 3))
    for _ in range(5):
        cube = saturate(doubling_high_mul(doubling_high_mul(guess, guess), guess) << 6)
        guess = saturate((doubling_high_mul(_fixed(1.5, 3), guess) - doubling_high_mul(half, cube)) << 3)
    multiplier = doubling_high_mul(guess, _fixed(0.5**0.5)) << np.maximum(pairs - 11, 0)
    return np.where(x > 1, multiplier, INT32_MAX), np.where(x > 1, np.minimum(pairs - 11, 0), 0)


def divide(a: NDArray, b: NDArray, ratio: ArrayLike) -> NDArray:
    """`a / b * ratio` for steps from zero. A divisor of zero gives a result beyond any type."""
    multiplier, exponent = quantize_multiplier(ratio)
    top, bottom = np.where(b < 0, -a, a), np.maximum(np.abs(b), 1)
    length = _bit_length(bottom)
    inverse = saturate(2 * _two_over_one_plus((bottom << (32 - length)) - (1 << 31)))
    room = 31 - _bit_length(np.where(top < 0, ~top, top))
    product = doubling_high_mul(doubling_high_mul(top << room, inverse), multiplier)
    bits = room + length - 1 - exponent
    return np.where(
        b == 0, np.sign(a) * INT32_MAX, np.where(bits > 31, 0, rounding_shift(product, bits.clip(0, 31)))
    )


def logistic(x: NDArray, x_quant: Quantized) -> NDArray:
    """TFLite Micro's int8 sigmoid, in steps of 1/256 above -128."""
    steps = centred(x, x_quant)
    scaled, radius = _rescale_input(steps, scale_of(x_quant), 4)
    upper = saturate(_two_over_one_plus(_exp(-np.abs(scaled), 4)) << 1)
    result = (
        rounding_shift(np.select([scaled > 0, scaled < 0], [upper, INT32_MAX - upper], 1 << 30), 23) - 128
    )
    return np.select([steps <= -radius, steps >= radius], [-128, 127], result.clip(-128, 127)).astype(np.int8)


def tanh(x: NDArray, x_quant: Quantized) -> NDArray:
    """TFLite Micro's int8 tanh, in steps of 1/128."""
    steps = centred(x, x_quant)
    scaled, radius = _rescale_input(steps, scale_of(x_quant), 4)
    magnitude = saturate(_two_over_one_plus(_exp(-np.abs(scaled), 5)) - _fixed(1, 2) << 2)
    result = rounding_shift(np.sign(scaled) * magnitude, 24)
    return np.select([steps <= -radius, steps >= radius], [-128, 127], result.clip(-128, 127)).astype(np.int8)


def leaky_relu(x: NDArray, x_quant: Quantized, out: Quantized, alpha: float) -> NDArray:
    steps = centred(x, x_quant)
    slope = np.where(steps < 0, float(np.float32(alpha)), 1.0)
    return store(scale(steps, scale_of(x_quant) * slope / scale_of(out)), out)


def _split16(ratio: np.floating) -> tuple[int, int]:
    multiplier, exponent = quantize_multiplier(ratio)
    return min(int(multiplier) + (1 << 15) >> 16, 32767), int(exponent)


def _rounding_shift16(x: ArrayLike, bits: int) -> NDArray:
    """With its mask held in an int16, as gemmlowp holds it, so that it goes wrong from 16 bits up."""
    x, mask = wide(x), wide(wide((1 << bits) - 1).astype(np.int16))
    return (x >> bits) + ((x & mask) > (mask >> 1) + (x < 0))


def hard_swish(x: NDArray, x_quant: Quantized, out: Quantized) -> NDArray:
    """`x * relu6(x + 3) / 6` in 16-bit fixed point. The judge of uint8 forms its ratios in float32."""
    real = np.float64 if x.dtype == np.int8 else np.float32
    fine_scale = real(np.float32(x_quant.scale)) / real(128)
    out_multiplier, out_exponent = _split16(fine_scale / real(np.float32(out.scale)))
    gate_multiplier, gate_exponent = _split16(fine_scale / real(3 / 32768))

    fine = centred(x, x_quant) << 7
    gate = np.clip(fine << max(gate_exponent - 1, 0), -32768, 32767)
    gate = doubling_high_mul(gate, gate_multiplier << 16)
    gate = np.clip(gate << 1, -32768, 32767) if gate_exponent > 0 else _rounding_shift16(gate, -gate_exponent)
    product = np.trunc((gate + 32768 >> 1) * doubling_high_mul(fine, out_multiplier << 16) / 32768)
    return store(_rounding_shift16(product, max(-out_exponent, 0)), out)
