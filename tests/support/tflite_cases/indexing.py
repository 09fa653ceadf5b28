"""Operators that pick elements by index, or choose between tensors."""

import numpy as np

from tests.support.tflite_builder import by_litert
from tests.support.tflite_cases.draw import WITH_INT16, case


def _indices(d, counts, shape):
    dtype = np.int32 if d.int(0, 3) else np.int64
    d.judge = by_litert if dtype == np.int64 else d.judge
    return d.operand(np.asarray(d.random.integers(0, counts, shape), dtype))


@case("GATHER", litert=("int16", "int32"))
def gather(d):
    x = d.operand(d.values(d.shape()), *d.type()[1:])
    axis = d.int(0, len(x.shape) - 1)
    shared = d.int(0, axis) * d.flag()
    indices = _indices(d, x.shape[axis], [*x.shape[:shared], *d.shape(0, 2, 5)])
    y = d.like(x, [*x.shape[:axis], *indices.shape[shared:], *x.shape[axis + 1 :]])
    if shared < len(indices.shape) and d.flag():
        axis, shared = axis - len(x.shape), shared - len(indices.shape)
    d.op(d.name, [x, indices], y, "Gather", axis=axis, batchDims=shared)


@case("GATHER_ND", litert=("int16", "int32"))
def gather_nd(d):
    x = d.operand(d.values(d.shape()), *d.type()[1:])
    depth, lead = d.int(1, len(x.shape)), d.shape(0, 2, 5)
    d.op(d.name, [x, _indices(d, x.shape[:depth], [*lead, depth])], d.like(x, [*lead, *x.shape[depth:]]))


@case("EMBEDDING_LOOKUP", dtypes=("int8", "float32"))
def embedding_lookup(d):
    shape, count, kind = [d.int(1, 50), *d.shape(1, 2)], d.int(1, 20), d.int(0, 2) * (d.dtype == np.int8)
    scales = [d.random.uniform(0.01, 0.1, shape[0] if kind == 2 else None)] * (d.dtype == np.int8)
    table = d.constant(d.values(shape), *scales)
    y = d.tensor([count, *shape[1:]], np.float32) if kind else d.like(table, [count, *shape[1:]])
    d.op(d.name, [d.operand(d.random.integers(0, shape[0], count, np.int32)), table], y)
    d.judge = by_litert if kind == 2 else d.judge


@case("SELECT_V2", dtypes=WITH_INT16, litert=("int32", "int64", "bool"))
def select_v2(d):
    shape, kind = d.shape(), d.type()
    shapes = [*d.broadcast_pair(shape), d.broadcast_pair(shape)[0]]
    choices = [d.operand(d.values(shape), *kind[1:]) for shape in shapes[1:]]
    y = d.tensor(np.broadcast_shapes(*shapes), *kind)
    d.op(d.name, [d.operand(d.values(shapes[0], bool)), *choices], y)


@case("SELECT", dtypes=(), litert=WITH_INT16)
def select(d):
    shape, kind = d.shape(), d.type()
    condition = d.input([shape, shape[:1], []][d.int(0, 2)], bool)
    d.op(d.name, [condition, *(d.operand(d.values(shape), *kind[1:]) for _ in "ab")], d.tensor(shape, *kind))
