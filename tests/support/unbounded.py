"""The quantized formulas in Python's own integers, which have no bounds. Only the stored result saturates."""

import functools

import numpy as np

from polaris_sim import golden


def whole(x):
    return np.asarray(x).astype(np.int64).astype(object)


def centred(x, quant):
    return np.asarray(whole(x) - quant.zero_point, object)


@functools.partial(np.vectorize, otypes=[object])
def scale_by(x, multiplier, exponent):
    x, multiplier, exponent = int(x), int(multiplier), int(exponent)
    product = (x * 2 ** max(exponent, 0) * multiplier + 2**30) // 2**31
    unit = 2 ** max(-exponent, 0)
    return (abs(product) + unit // 2) // unit * (-1 if product < 0 else 1)


def scale(x, ratio):
    return scale_by(np.asarray(x, object), *golden.quantize_multiplier(ratio))


def saturate(x, dtype, limits=None):
    low, high = limits or (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.asarray(np.clip(np.asarray(x, object), low, high)).astype(dtype)


def store(steps, quant, clamp=None):
    return saturate(steps + quant.zero_point, quant.dtype, golden.clamp_range(quant, clamp))


def requantize(x, source, target, clamp=None):
    return store(scale(centred(x, source), source.scale / target.scale), target, clamp)


def binary(name, a, lhs, b, rhs, target, clamp=None):
    if name == "multiply":
        steps = scale(centred(a, lhs) * centred(b, rhs), lhs.scale * rhs.scale / target.scale)
    elif name in ("add", "subtract"):
        common, unit = 2 * max(lhs.scale, rhs.scale), 2 ** (15 if a.itemsize == 2 else 20)
        left, right = (scale(centred(x, q) * unit, q.scale / common) for x, q in ((a, lhs), (b, rhs)))
        steps = scale(getattr(np, name)(left, right), common / (unit * target.scale))
    else:
        return getattr(np, name)(requantize(a, lhs, target, clamp), requantize(b, rhs, target, clamp))
    return store(steps, target, clamp)


def mean(x, quant, axis):
    count = x.shape[axis]
    extra_bits = count.bit_length() - 1
    return store(
        scale_by(centred(x, quant).sum(axis), 2 ** (30 + extra_bits) // count, 1 - extra_bits), quant
    )


def finish(sums, bias, x_quant, w_quant, out, clamp=None):
    """A layer's result, from its sums of centred products."""
    sums = np.asarray(sums).astype(object) + (0 if bias is None else whole(bias))
    if out is None:
        return saturate(sums, np.int32)
    return store(scale(sums, x_quant.scale * np.array(w_quant.scale) / out.scale), out, clamp)


def matmul(a, a_quant, b, b_quant, bias, out, clamp=None):
    return finish(centred(a, a_quant) @ centred(b, b_quant), bias, a_quant, b_quant, out, clamp)


def conv(x, x_quant, w, w_quant, bias, out, clamp=None, **options):
    """For operands of up to 16 bits."""
    operands = (centred(*pair).astype(np.int64) for pair in ((x, x_quant), (w, w_quant)))
    return finish(golden.conv_sums(*operands, total=np.int64, **options), bias, x_quant, w_quant, out, clamp)
