"""Whatever legal schedule a graph gets, its results are the judge's."""

import random

import pytest

from polaris import Config
from polaris.compiler import pipeline
from polaris.compiler.codegen.program import Program
from polaris.frontends import formats
from tests.support import hazards
from tests.support.images import run_image
from tests.support.random_networks import random_network
from tests.support.tflite_builder import assert_matches, by_micro


def compiled(model, config, seed, dump=None):
    """An even seed gives the cheapest schedule, and an odd one any that is legal."""
    rng = random.Random(seed)
    judge = (lambda cost: rng.random()) if seed % 2 else None
    graph = formats.read(model, "the model").translate(None, None, {}).graph
    return pipeline.compile_graph(graph, pipeline.Target.benchmark(config), dump, judge)


@pytest.mark.parametrize(
    "seed", [*range(24), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(24, 600))]
)
@pytest.mark.parametrize(("name", "most_side"), [("m16", 30), ("m64", 36)])
def test_a_random_network(context, monkeypatch, name, most_side, seed):
    def checked_link(program):
        assert seed % 4 != 1 or hazards.find(program) == []
        return link(program)

    link, ctx = Program.link, context(f"sim:{name}")
    monkeypatch.setattr(Program, "link", checked_link)
    d, outputs = random_network(seed, most_side)
    model, inputs = d.finish(*outputs), [d.values(x.shape) for x in d.inputs]
    (got,) = run_image(ctx, compiled(model, ctx.config, seed), inputs)
    assert_matches(got, by_micro(model, inputs))


def test_those_schedules_are_varied():
    text = []
    for seed in range(1, 24, 2):
        d, outputs = random_network(seed, 30)
        compiled(d.finish(*outputs), Config.load("m16"), seed, lambda _, lines: text.extend(lines))
    for sign in ("cascade along axis 1", "cascade along axis 3", "never whole", "arena at", "scratchpad at"):
        assert any(sign in line for line in text), sign
