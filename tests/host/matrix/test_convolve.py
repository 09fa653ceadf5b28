"""Convolutions on the RTL, in the forms that only a compiled model asks for as well as the plain ones."""

import contextlib
from dataclasses import dataclass

import numpy as np
import pytest

from polaris.compiler.codegen.conv import convolve
from polaris.compiler.codegen.transfer import transfer
from polaris.ir.requantization import Requantization
from polaris.ir.window import Window
from polaris_sim import golden
from tests.support.cases import NAMED
from tests.support.kernel_rig import Rig


@dataclass
class Layer:
    image: tuple = (1, 6, 7, 5)
    channels: int = 9
    kernel: tuple = (3, 3)
    stride: tuple = (1, 1)
    dilation: tuple = (1, 1)
    padding: object = "same"
    groups: int = 1
    dtype: type = np.int8
    result: str = "bytes"
    weights: str = "constant"
    on_chip: bool = False


LAYERS = {
    "plain": Layer(),
    "one pixel": Layer((1, 1, 1, 300), 70, (1, 1)),
    "pointwise": Layer((2, 13, 11, 24), 40, (1, 1)),
    "pointwise with a stride": Layer((1, 9, 9, 8), 16, (1, 1), (2, 2), on_chip=True),
    "few channels": Layer((1, 20, 19, 1), 8, (10, 4), (2, 2)),
    "uint8": Layer(dtype=np.uint8),
    "table": Layer(result="table"),
    "words": Layer(result="words"),
    "weights in rows": Layer(weights="ohwi"),
    "weights in columns": Layer(weights="hwio"),
    "deeper than the weight buffer": Layer((1, 3, 3, 1500), 5),
    "wider than the accumulators": Layer((1, 2, 300, 3), 4),
    "padding wider than the kernel": Layer(padding=((4, 0), (5, 6))),
    "groups": Layer((1, 5, 5, 12), 18, groups=3),
    "depth multiplier": Layer((1, 5, 5, 6), 12, groups=6),
    "depthwise": Layer((1, 9, 8, 20), 20, groups=20),
    "depthwise on the chip": Layer((1, 14, 14, 16), 16, stride=(2, 2), groups=16, on_chip=True),
    "depthwise, one pixel": Layer((1, 1, 1, 40), 40, groups=40),
    "depthwise, long kernel": Layer((1, 3, 30, 6), 6, (2, 19), groups=6),
    "depthwise, wider than the line buffers": Layer((1, 5, 150, 9), 9, groups=9),
    "depthwise, wide and on the chip": Layer((1, 7, 133, 3), 3, stride=(3, 2), groups=3, on_chip=True),
    "depthwise, 5 x 3": Layer((1, 20, 21, 10), 10, (5, 3), groups=10, dtype=np.uint8, on_chip=True),
    "depthwise words": Layer((1, 19, 18, 9), 9, groups=9, result="words", weights="hwio"),
    "depthwise int16": Layer((1, 19, 18, 9), 9, groups=9, dtype=np.int16, result="words"),
    "many channels, weights in rows": Layer(channels=41, weights="ohwi"),
    "many channels, weights in columns": Layer(channels=41, weights="hwio", dtype=np.uint8),
    "many channels, deeper than the weight buffer": Layer((1, 4, 4, 700), 24),
    "one column": Layer((2, 30, 1, 5), 7, (5, 1), (2, 1), on_chip=True),
    "depthwise, one column": Layer((1, 30, 1, 12), 12, (11, 1), groups=12, weights="hwio", on_chip=True),
    "int16": Layer(dtype=np.int16, result="words", weights="ohwi"),
    "int32": Layer(dtype=np.int32, result="words"),
}


def draw_layer(rng):
    def pair(most):
        return tuple(int(n) for n in rng.integers(1, most + 1, 2))

    depth, kind = int(rng.integers(1, 24)), rng.choice(["dense", "depthwise", "groups"], p=[0.45, 0.45, 0.1])
    groups = {"dense": 1, "depthwise": depth, "groups": 2}[kind]
    kernel, dilation = pair(5), pair(rng.choice([1, 3]))
    padding = tuple(tuple(int(n) for n in rng.integers(0, 4, 2)) for _ in range(2))
    least = [max((k - 1) * d + 1 - sum(p), 1) for k, d, p in zip(kernel, dilation, padding, strict=True)]
    size = [n + int(rng.integers(rng.choice([2, 14]))) for n in least]
    return Layer(
        image=(pair(2)[0], *size, depth * (2 if kind == "groups" else 1)),
        channels=depth if kind == "depthwise" else groups * int(rng.integers(1, 20)),
        kernel=kernel,
        stride=pair(rng.choice([1, 3])),
        dilation=dilation,
        padding="same" if rng.random() < 0.4 else padding,
        groups=groups,
        dtype=rng.choice([np.int8, np.uint8]),
        result=rng.choice(["bytes", "table", "words"]),
        weights=rng.choice(["constant", "ohwi", "hwio"]),
        on_chip=rng.random() < 0.5,
    )


def kernel(program, x, w, bias, out, on_chip, **options):
    with contextlib.ExitStack() as stack:
        source, target = x, out
        if on_chip and x.size_bytes + out.size_bytes < program.config.scratchpad_bytes // 2:
            source, target = (stack.enter_context(program.borrow(v.shape, v.dtype)) for v in (x, out))
            transfer(program, x, source)
        convolve(program, source, w, bias, target, **options)
        if target is not out:
            transfer(program, target, out)


def check(ctx, layer, rng):
    def values(*shape):
        limits = np.iinfo(layer.dtype)
        return rng.integers(limits.min, limits.max, shape, layer.dtype, endpoint=True)

    x, w = values(*layer.image), values(layer.channels, *layer.kernel, layer.image[3] // layer.groups)
    bias = rng.integers(-9999, 9999, layer.channels, np.int32)
    zeros = [int(zero) for zero in values(3)] if x.itemsize == 1 else [0, 0, 0]
    geometry = {"stride": layer.stride, "dilation": layer.dilation, "padding": layer.padding}
    centred = x.astype(np.int64) - zeros[0], w.astype(np.int64) - zeros[1]
    expected = golden.conv_sums(*centred, bias, groups=layer.groups, **geometry)

    requantization = Requantization(*zeros[:2])
    if layer.result != "words":
        ratios = rng.uniform(50, 200, layer.channels) / (np.abs(expected).max((0, 1, 2)) + 1.0)
        clamp = np.iinfo(layer.dtype).min + 3, np.iinfo(layer.dtype).max - 5
        table = values(256) if layer.result == "table" else None
        requantization = Requantization(*zeros[:2], ratios, zeros[2], clamp, table)
        expected = np.clip(golden.scale(expected, ratios) + zeros[2], *clamp).astype(layer.dtype)
        expected = expected if table is None else table[expected.view(np.uint8)]

    rig = Rig(ctx)
    image, out = rig.place(x), rig.place(np.zeros_like(expected))
    if layer.weights != "constant":
        order = (0, 1, 2, 3) if layer.weights == "ohwi" else (1, 2, 3, 0)
        w, bias = rig.place(w.transpose(order)).transpose(np.argsort(order).tolist()), rig.place(bias)
    window = Window.of(layer.image[1:3], layer.kernel, **geometry)
    options = {"window": window, "groups": layer.groups, "requantization": requantization}
    kernel(rig.program, image, w, bias, out, layer.on_chip, **options)
    np.testing.assert_array_equal(rig.run(out), expected, err_msg=str(layer))


@pytest.fixture(params=NAMED)
def each_ctx(request, context):
    return context(f"sim:{request.param}")


@pytest.mark.parametrize("name", LAYERS)
def test_layer(each_ctx, name):
    check(each_ctx, LAYERS[name], np.random.default_rng(0))


@pytest.mark.parametrize(
    "seed", [*range(40), *(pytest.param(n, marks=pytest.mark.long) for n in range(40, 400))]
)
def test_random_layer(each_ctx, seed):
    rng = np.random.default_rng(seed)
    check(each_ctx, draw_layer(rng), rng)
