"""Maps and reductions give the same results wherever their arrays lie, and however little room there is."""

import math

import numpy as np
import pytest
from hypothesis import given, settings

from polaris import DeviceError
from polaris.compiler.codegen import vector
from polaris.ir.expression import formula as f
from polaris.isa import Vector
from tests.support.cases import INTEGERS, assert_exact, broadcastable, pick, random_shape, rngs, tame
from tests.support.kernel_rig import Crowded, Rig


@settings(max_examples=40)
@given(rng=rngs)
def test_elementwise(each_ctx, rng):
    rig, shape = Crowded(each_ctx, rng), random_shape(rng, pick(rng, [300, 3000]), most_rank=6)
    arrays = [tame(rng, each, pick(rng, INTEGERS)) for each in (shape, *(broadcastable(rng, shape),) * 2)]
    views = [rig.anywhere(array) for array in arrays]
    out = pick(rng, [views[0], rig.anywhere(tame(rng, shape, pick(rng, INTEGERS)))])
    rig.crowd()
    vector.elementwise(rig.program, lambda a, b, c: a * b - c, views, out)
    a, b, c = (np.asarray(array, np.int64) for array in arrays)
    assert_exact(rig.run(out), (a * b - c).astype(out.dtype))


@settings(max_examples=60)
@given(rng=rngs)
def test_reduce(each_ctx, rng):
    rig, shape = Crowded(each_ctx, rng), random_shape(rng, pick(rng, [300, 6000]), least_rank=1, most_rank=5)
    axes = tuple(axis for axis in range(len(shape)) if rng.random() < 0.6)
    kept = tuple(count for axis, count in enumerate(shape) if axis not in axes)
    x, role = tame(rng, shape, pick(rng, INTEGERS)), pick(rng, ["factor", "start", "extra"])
    other = tame(rng, broadcastable(rng, shape if role == "factor" else kept), pick(rng, INTEGERS))
    view, beside, out = rig.anywhere(x), rig.anywhere(other), rig.anywhere(tame(rng, kept, np.int32))
    rig.crowd()
    x, other = np.asarray(x, np.int64), np.asarray(other, np.int64)
    if role == "factor":
        options, exact = {"term": lambda a, b: a * b}, (x * other).sum(axes)
    elif role == "start":
        options, exact = {"start": beside, "finish": lambda total: total * 3}, (x.sum(axes) + other) * 3
    else:
        options, exact = {"extras": [beside], "finish": lambda total, e: total ^ e}, x.sum(axes) ^ other
    vector.reduce(rig.program, vector.SUM, [view, *[beside] * (role == "factor")], out, axes=axes, **options)
    assert_exact(rig.run(out), exact.astype(np.int32))


@pytest.mark.parametrize("length", [64, 516, 1028])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16])
@pytest.mark.parametrize("name", ["sum", "max"])
def test_rows_of_narrow_integers_use_every_lane(m64, name, dtype, length):
    """The lengths are those at which the sum of a lane's bytes passes int16."""
    x = tame(np.random.default_rng(0), (16, length), dtype)
    x[0], x[1] = np.iinfo(dtype).min, np.iinfo(dtype).max
    rig, reduction = Rig(m64), {"sum": vector.SUM, "max": vector.MAXIMUM}[name]
    out = rig.place(np.zeros(len(x), np.int32), on_chip=True)
    vector.reduce(rig.program, reduction, [rig.place(x, on_chip=True)], out, axes=(1,))
    first, *_ = (command for _, command in rig.program.jobs[0].commands if isinstance(command, Vector))
    assert first.lanes == m64.config.vector_lanes
    assert_exact(rig.run(out), getattr(np, name)(x, 1).astype(np.int32))


@given(rng=rngs)
def test_copy(each_ctx, rng):
    rig, shape, dtype = Crowded(each_ctx, rng), random_shape(rng, 2000), pick(rng, INTEGERS)
    x = tame(rng, broadcastable(rng, shape), dtype)
    view, out = rig.anywhere(x), rig.anywhere(tame(rng, shape, dtype))
    rig.crowd()
    vector.copy(rig.program, view, out)
    assert_exact(rig.run(out), np.broadcast_to(x, shape))


def test_axes_longer_than_a_command_can_count(m64):
    rig, count = Rig(m64), Vector.highest("beats") + 6
    x = tame(np.random.default_rng(0), count, np.int8)
    view, total, peak = rig.place(x, on_chip=True), rig.place(np.int32(0)), rig.place(np.int32(0))
    vector.elementwise(rig.program, lambda x: f.minimum(x, 100), [view[:-1]], view[:-1])
    vector.reduce(rig.program, vector.SUM, [view], total, axes=(0,))
    vector.elementwise(rig.program, lambda x: x * 0 + 101, [view[-1:]], view[-1:])
    vector.reduce(rig.program, vector.MAXIMUM, [view], peak, axes=(0,))
    found = rig.run(total, peak, view)
    assert found[:2] == [np.minimum(x[:-1], 100).sum() + x[-1], 101]


def test_a_long_map_on_the_chip_is_cut_so_that_other_engines_can_follow_it(m64):
    rig, shape = Rig(m64), (1, 32, 32, 16)
    x = tame(np.random.default_rng(0), shape, np.int8)
    view = rig.place(x, on_chip=True)
    vector.elementwise(rig.program, lambda x: f.maximum(x * x - x, 3), [view], view)
    slices = [command for _, command in rig.program.jobs[0].commands if isinstance(command, Vector)]
    assert len(slices) >= 3
    assert sum(command.beats * command.lanes for command in slices) == math.prod(shape)
    assert_exact(rig.run(view), np.maximum(x.astype(int) * x - x, 3).astype(np.int8))


def test_a_full_scratchpad_is_an_error(m16):
    rig = Rig(m16)
    view = rig.place(np.zeros(9, np.int32))
    rig.program.scratchpad.take([rig.program.scratchpad.room_bytes - 4], np.uint8)
    with pytest.raises(DeviceError, match="too few for any tile"):
        vector.elementwise(rig.program, lambda x: x + 1, [view], view)
    rig.run(view)
