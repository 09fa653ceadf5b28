"""Gathers whose indices the device computes."""

import numpy as np
import pytest

from polaris import ir
from polaris.compiler.codegen.gather import gather
from polaris.compiler.pipeline import Target, compile_graph
from polaris.runtime.diagnosis import IndexFault
from tests.support.cases import pick
from tests.support.images import run_graph, run_image
from tests.support.kernel_rig import Crowded


def noise(rng, shape, dtype):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("name", ["m16", "m64"])
def test_arrays_may_lie_anywhere(context, name, seed):
    rng = np.random.default_rng(seed)
    shape = [pick(rng, [1, 2, 5, 13]) for _ in range(rng.integers(1, 4))]
    x, axis = noise(rng, shape, pick(rng, [np.int8, np.int16, np.int32])), int(rng.integers(len(shape)))
    indices = rng.integers(0, shape[axis], pick(rng, [1, 7, 33, 70]), np.int32)
    expected = np.take(x, indices, axis)
    rig = Crowded(context(f"sim:{name}"), rng)
    table = rig.anywhere(x) if seed % 3 else x
    picks, out = rig.anywhere(indices), rig.anywhere(np.zeros_like(expected))
    rig.crowd()
    gather(rig.program, table, picks, out, axis=axis)
    np.testing.assert_array_equal(rig.run(out), expected)


def test_a_row_may_be_larger_than_the_scratchpad(m16):
    x, indices = noise(np.random.default_rng(0), (3, 30_001), np.int8), np.int32([2, 0])
    found = run_graph(m16, lambda picks: ir.gather(ir.constant(x), picks, 0), indices)
    np.testing.assert_array_equal(found, x[indices])


def test_the_table_and_the_indices_may_both_be_results(m64):
    def build(x, indices):
        doubled = ir.elementwise(lambda value: value * 2, [x], np.int32)
        picked = ir.gather(doubled, ir.elementwise(lambda index: 8 - index, [indices], np.int32), 1)
        return ir.elementwise(lambda value: value + 1, [picked], np.int32)

    rng = np.random.default_rng(0)
    x, indices = noise(rng, (2, 9, 3), np.int32), rng.integers(0, 9, (4, 11), np.int32)
    np.testing.assert_array_equal(run_graph(m64, build, x, indices), 2 * x[:, 8 - indices] + 1)


@pytest.mark.parametrize("stray", [-1, 10, 1 << 28, (1 << 28) + 1, -(1 << 31)])
@pytest.mark.parametrize(("culprit", "place"), [(0, 0), (0, 39), (1, 17)])
def test_an_index_out_of_range_names_its_layer(m16, culprit, place, stray):
    """With rows of 16 bytes, the offsets of the last three wrap around into the table."""
    inputs, outputs = [ir.input([40], np.int32) for _ in range(2)], []
    for number, indices in enumerate(inputs):
        with ir.labelled(ir.Layer(number, "GATHER", f"gather {number}", ())):
            outputs.append(ir.gather(ir.constant(np.arange(160, dtype="u1").reshape(10, 16)), indices, 0))
    image = compile_graph(ir.Graph.of(inputs, outputs), Target.benchmark(m16.config))
    arrays = np.full((2, 40), 9, np.int32)
    arrays[culprit, place] = stray
    with pytest.raises(IndexFault) as caught:
        run_image(m16, image, arrays)
    (job,) = image.jobs
    assert image.layers[dict(job.gathers)[caught.value.load]].label.name == f"gather {culprit}"


def test_an_empty_table_has_no_index_in_range(m16):
    with pytest.raises(IndexFault):
        run_graph(m16, lambda picks: ir.gather(ir.constant(np.zeros((0, 4), "i1")), picks, 0), np.int32([0]))
