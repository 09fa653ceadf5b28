"""Strips, stacking, pairing, folding and unfolding give the same bits as a plain convolution."""

import re

import numpy as np
import pytest

from polaris import Config, ir
from polaris.compiler.codegen.program import Program
from polaris.compiler.pipeline import Target, compile_graph
from polaris_sim import golden
from tests.support import hazards
from tests.support.images import run_image


class Case:
    """A convolution between two copies, so that its input and output can be on the chip."""

    def __init__(self, kind, seed):
        rng = np.random.default_rng(seed)
        dtype, depthwise = [np.int8, np.uint8][seed % 2], kind == "depthwise"

        def values(*shape):
            return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)

        def pair(*choices):
            return tuple(int(n) for n in rng.choice(choices, 2))

        depth = int(rng.integers(2, 40) if depthwise else rng.choice([1, 1, 3, 3, 4, 8]))
        channels = depth if depthwise else int(rng.choice([2, 4, 8, 12, 24, 32]))
        kernel = (3, 3) if rng.random() < 0.5 else pair(2, 3, 4, 5) if depthwise else pair(1, 1, 2, 5, 7)
        geometry = {
            "stride": pair(1, 1, 2, 2, 3) if rng.random() < 0.5 else pair(rng.integers(1, 3)),
            "padding": ["same", "valid", (pair(0, 1, 2, 3), pair(0, 1, 2, 3))][rng.integers(3)],
        }
        size = pair(5, 6, 7, 13, 20, 33) if depthwise else pair(16, 24, 31, 32, 48)
        self.x = values(1 if seed % 5 else 2, *size, depth)
        w, bias = values(channels, *kernel, 1 if depthwise else depth), rng.integers(-999, 999, channels)
        zeros, groups = values(3).tolist(), depth if depthwise else 1

        centred = self.x.astype(int) - zeros[0], w.astype(int) - zeros[1]
        sums = golden.conv_sums(*centred, bias, groups=groups, dilation=(1, 1), **geometry)
        ratios = rng.uniform(50, 100, channels) / (abs(sums).max((0, 1, 2)) + 1.0)
        limits = np.iinfo(dtype).min, np.iinfo(dtype).max
        self.expected = np.clip(golden.scale(sums, ratios) + zeros[2], *limits).astype(dtype)

        x = ir.input(self.x.shape, dtype)
        with ir.labelled(ir.Layer(0, kind, "y", sums.shape)):
            y = ir.convolution(
                ir.copy(x) if depthwise or seed % 3 else x,
                ir.constant(w),
                ir.constant(bias, np.int32),
                dtype,
                ir.Window.of(size, kernel, **geometry),
                groups=groups,
                requantization=ir.Requantization(*zeros[:2], ratios, zeros[2]),
            )
            self.graph = ir.Graph.of([x], [ir.copy(y)])
        self.macs = sums.size * w[0].size

    def compiled(self, config, dump=None):
        return compile_graph(self.graph, Target.benchmark(config), dump)


@pytest.mark.parametrize(
    "seed", [*range(16), *(pytest.param(n, marks=pytest.mark.long) for n in range(16, 300))]
)
@pytest.mark.parametrize("kind", ["depthwise", "narrow"])
@pytest.mark.parametrize("name", ["m64", "m128", "m256"])
def test_a_random_layer(context, monkeypatch, name, kind, seed):
    def checked_link(program):
        assert seed % 4 or hazards.find(program) == []
        return link(program)

    link, ctx, case = Program.link, context(f"sim:{name}"), Case(kind, seed)
    monkeypatch.setattr(Program, "link", checked_link)
    image = case.compiled(ctx.config)
    ((got,),) = run_image(ctx, image, [case.x])
    np.testing.assert_array_equal(got, case.expected)
    assert image.layers[0].macs == case.macs


@pytest.mark.parametrize("name", ["m64", "m128", "m256"])
def test_those_layers_take_each_mapping(name):
    def dumps(kind, stage):
        for seed in range(16):
            case, text = Case(kind, seed), {}
            case.compiled(Config.load(name), lambda stage, lines, text=text: text.update({stage: [*lines]}))
            yield case, "\n".join(text[stage])

    sign = "depth=[78]" if name == "m64" else "stacked"
    assert any(re.search(sign, text) for _, text in dumps("depthwise", "commands"))
    assert any("paired" in text for _, text in dumps("narrow", "commands")) == (name == "m128")
    narrow = list(dumps("narrow", "schedule"))
    assert any("Unfold" in text for _, text in narrow)
    assert any(f"{case.expected.shape[3] * 2}] = Convolution" in text for case, text in narrow)
