"""Resource variables and loops."""

from contextlib import contextmanager

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.support.tflite_cases.draw import case
from tests.support.tflite_cases.recurrent import symmetric_if_wide


@contextmanager
def subgraph(d):
    """Within it, the builder adds to a new subgraph. Gives its index, and a list to put its outputs in."""
    outer, outputs = (d.graph, d.inputs), []
    d.graph, d.inputs = schema.SubGraphT(tensors=[], operators=[], inputs=[]), []
    d.model.subgraphs.append(d.graph)
    yield len(d.model.subgraphs) - 1, outputs
    d.graph.outputs = [ref.index for ref in outputs]
    d.graph, d.inputs = outer


def resource(d):
    ref = d.tensor([], np.int32)
    d.graph.tensors[-1].type, ref.dtype = schema.TensorType.RESOURCE, None
    return ref


def handle(d, name):
    return d.op("VAR_HANDLE", [], resource(d), "VarHandle", container="", sharedName=name)


def assign(d, name, value):
    d.op("ASSIGN_VARIABLE", [handle(d, name), value], [])


def read(d, name, like, shape=None):
    return d.op("READ_VARIABLE", [handle(d, name)], d.like(like, shape))


def initialize(d, like, **arrays):
    with subgraph(d) as (index, _):
        for name, array in arrays.items():
            assign(d, name, d.constant(array, like.scale, like.zero))
    d.op("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=index)


def joined(d, parts, axis):
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    return d.op("CONCATENATION", parts, d.like(parts[0], shape), "Concatenation", axis=axis)


@case("VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE", dtypes=("int8", "int16", "float32"))
def delay_lines(d):
    """A window that slides over the inputs, and two variables that take turns to hold the latest."""
    x = d.input(d.shape(1, 3), *symmetric_if_wide(d, 0.05, 4))
    axis, shape = d.int(0, len(x.shape) - 1), list(x.shape)
    shape[axis] = d.int(1, 9)
    initialize(d, x, line=d.values(shape), even=d.values(x.shape), odd=d.values(x.shape))
    window = joined(d, [read(d, "line", x, shape), x], axis)
    start = [x.shape[axis] * (at == axis) for at in range(len(shape))]
    assign(d, "line", d.op("SLICE", [window, d.constant(start), d.constant(shape)], d.like(x, shape)))
    even, odd = read(d, "even", x), read(d, "odd", x)
    assign(d, "even", odd)
    assign(d, "odd", [even, x][d.int(0, 1)])
    joined(d, [window, even, read(d, "even", x), read(d, "odd", x)], axis)


def loop(d, values, goes_on, turn):
    """A WHILE over a counter and `values`. Both functions take those, and `turn` gives the next `values`."""

    def tensors():
        return [d.tensor([], np.int32), *(resource(d) if x.dtype is None else d.like(x) for x in values)]

    def parameters():
        refs = tensors()
        d.graph.inputs = [ref.index for ref in refs]
        return refs

    with subgraph(d) as (condition, outputs):
        outputs.append(goes_on(*parameters()))
    with subgraph(d) as (body, outputs):
        count, *carried = parameters()
        outputs += [d.op("ADD", [count, d.constant(1)], d.like(count), "Add"), *turn(count, *carried)]
    options = {"condSubgraphIndex": condition, "bodySubgraphIndex": body}
    return d.op("WHILE", [d.constant(0), *values], tensors(), "While", **options)[1:]


def below(d, limit):
    return lambda count, *_: d.op("LESS", [count, d.constant(limit)], d.tensor([], bool))


@case("WHILE", dtypes=("int8", "float32"))
def running_maximum(d):
    """It picks a row with its counter, and at times has a loop within it."""
    turns, nests = d.int(0, 5), d.flag()
    rows = d.input([5, *d.shape(1, 2)], *d.type())
    first = d.input(rows.shape[1:], rows.dtype, rows.scale, rows.zero)

    def turn(count, rows, best):
        row = d.op("GATHER", [rows, count], d.like(best), "Gather")
        if nests:
            (row,) = loop(d, [row], below(d, 2), lambda _, x: [d.op("ADD", [x, x], d.like(x), "Add")])
        return [rows, d.op("MAXIMUM", [best, row], d.like(best))]

    loop(d, [rows, first], below(d, turns), turn)


@case("IF", dtypes=("int8", "float32"))
def branches(d):
    x = d.input(d.shape(), *d.type())
    indices = []
    for name in ("Add", "Mul"):
        with subgraph(d) as (index, outputs):
            given = d.input(x.shape, x.dtype, x.scale, x.zero)
            outputs.append(d.op(name.upper(), [given, given], d.like(x), name))
        indices.append(index)
    condition = d.operand(np.full([1] * d.int(0, 1), d.flag()))
    d.op(d.name, [condition, x], d.like(x), "If", thenSubgraphIndex=indices[0], elseSubgraphIndex=indices[1])


@case("STABLEHLO_COMPOSITE", dtypes=(), litert=("int8", "float32"))
def composite(d):
    x = d.input(d.shape(), *d.type())
    with subgraph(d) as (index, outputs):
        given = d.input(x.shape, x.dtype, x.scale, x.zero)
        outputs.append(d.op("ADD", [given, d.op("RELU", [given], d.like(x))], d.like(x), "Add"))
    d.op(d.name, [x], d.like(x))
    d.graph.operators[-1].builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    d.graph.operators[-1].builtinOptions2 = schema.StableHLOCompositeOptionsT("example.layer", index, [0])
