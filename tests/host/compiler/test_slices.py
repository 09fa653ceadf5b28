"""Slices of concatenations."""

import numpy as np
import pytest

from polaris import ir
from polaris.compiler.passes.slices import slice_parts
from polaris.compiler.pipeline import Target, compile_graph
from polaris.isa import Vector
from polaris.isa.disassembler import decode
from tests.support.images import run_image


def plus(x, number):
    return ir.elementwise(lambda value: value + number, [x], x.dtype)


@pytest.mark.parametrize("order", [range(12), range(11, -1, -1), range(2, 9)])
def test_a_loop_computes_each_result_into_its_place(m16, order):
    expected = np.arange(12 * 5, dtype=np.int32).reshape(12, 5)
    x, results = ir.input((1, 5), np.int32), ir.constant(expected.copy())
    for turn in order:
        results = ir.concatenate([results[:turn], plus(x, turn), results[turn + 1 :]], 0)
        expected[turn] = 100 + turn
    image = compile_graph(ir.Graph.of([x], [plus(results, 0)]), Target.benchmark(m16.config))
    ((found,),) = run_image(m16, image, [np.full((1, 5), 100, np.int32)])
    np.testing.assert_array_equal(found, expected)
    (job,) = image.jobs
    commands = decode(image.constants[job.offset : job.offset + job.size_bytes])
    assert sum(isinstance(command, Vector) for _, command in commands) <= len(order) + 2


@pytest.mark.parametrize(
    "cuts",
    [
        [np.s_[1:6]],
        [np.s_[:4], np.s_[:]],
        [np.s_[:4], np.s_[0:4]],
        [np.s_[::-1]],
        [np.s_[:4, :2]],
        [np.s_[:4:2]],
    ],
)
def test_other_slices_stay_views(cuts):
    x = ir.input((4, 3), np.int8)
    whole = ir.concatenate([plus(x, 1), plus(x, 2)], 0)
    graph = ir.Graph.of([x], [whole[cut] for cut in cuts])
    assert slice_parts(graph).nodes == graph.nodes
