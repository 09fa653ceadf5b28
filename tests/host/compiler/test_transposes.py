"""The pass that sinks transposes keeps every result, and leaves copies only where elements change order."""

import math
import operator

import numpy as np
import pytest

from polaris import ir
from polaris.compiler.passes.transposes import sink_transposes
from polaris.ir import Combine, operators
from polaris.ir.expression.evaluate import evaluate
from polaris.ir.verifier import verify
from tests.support.images import run_graph


def _evaluated(graph, arrays):
    """For graphs of int32, in NumPy."""
    values = dict(zip(graph.inputs, arrays, strict=True))
    for node in graph.nodes:
        inputs = [values[x] for x in node.inputs]
        match op := node.operator:
            case operators.Constant(data):
                values[node] = data
            case operators.Viewing():
                values[node] = op.of_array(inputs[0])
            case operators.Concatenation(axis):
                values[node] = np.concatenate(inputs, axis)
            case operators.Padding(widths, value):
                values[node] = np.pad(inputs[0], widths, constant_values=value)
            case operators.Gather(axis):
                values[node] = np.take(*inputs, axis)
            case operators.Product():
                values[node] = inputs[0] @ inputs[1]
            case operators.Elementwise() | operators.Reduction():
                spread = np.broadcast_arrays(*inputs)
                formula = op.term if isinstance(op, operators.Reduction) else op.expression
                terms = evaluate(formula, *(x.ravel() for x in spread)).reshape(spread[0].shape)
                values[node] = terms.sum(op.axes, np.int32) if isinstance(op, operators.Reduction) else terms
    return [values[y] for y in graph.outputs]


def _random_shape(rng, size):
    counts = np.ones(rng.integers(1, 5), int)
    for prime in (2, 3, 5, 7, 11, 13):
        while size % prime == 0:
            counts[rng.integers(len(counts))] *= prime
            size //= prime
    counts[-1] *= size
    return counts.tolist()


def _random_step(rng, x, new_input):
    axis = int(rng.integers(x.ndim))

    def turned(shape):
        order = rng.permutation(len(shape))
        return new_input([shape[at] for at in order]).transpose(np.argsort(order))

    def with_axis(count):
        return [count if at == axis else n for at, n in enumerate(x.shape)]

    def other():
        return turned([1 if rng.random() < 0.3 else n for n in x.shape][rng.integers(2) :])

    steps = [
        *[lambda: x.transpose(rng.permutation(x.ndim))] * 4,
        *[lambda: x.reshape(_random_shape(rng, x.size))] * 3,
        lambda: ir.elementwise(lambda a: a * 3 + 1, [x], np.int32),
        lambda: ir.elementwise(operator.sub, [other(), x], np.int32),
        lambda: ir.concatenate([turned(with_axis(2)), x][:: rng.choice([1, -1])], axis),
        lambda: ir.pad(x, rng.integers(0, 2, (x.ndim, 2)), 7),
        lambda: x[(*[slice(None)] * axis, slice(None, None, int(rng.choice([2, -1]))))],
        lambda: ir.gather(x, ir.constant(rng.integers(0, x.shape[axis], 3), np.int32), axis),
        lambda: x[(*[slice(None)] * axis, None)].broadcast_to((*x.shape[:axis], 2, *x.shape[axis:])),
        lambda: ir.reduce(Combine.SUM, [x, other()], [axis], np.int32, term=operator.mul)[None],
        lambda: ir.product(
            x.reshape([x.shape[0], -1]),
            ir.constant(rng.integers(9, size=(x.size // x.shape[0], 6)), "i4"),
            None,
            "i4",
        ),
    ]
    result = steps[rng.integers(len(steps))]()
    return result if result.ndim < 6 and result.size < 5000 else x


def test_random_graphs_keep_their_results():
    changed = 0
    for seed in range(400):
        rng, inputs = np.random.default_rng(seed), []

        def new_input(shape, inputs=inputs):
            inputs.append(ir.input(shape, np.int32))
            return inputs[-1]

        nodes = [new_input(rng.choice([1, 2, 3, 4, 6], 4).tolist())]
        for _ in range(10):
            nodes.append(_random_step(rng, nodes[-1], new_input))
        graph = ir.Graph.of(inputs, [nodes[-1], nodes[5]])
        sunk = sink_transposes(graph)
        verify(sunk, f"seed {seed}")
        arrays = [rng.integers(-99, 99, x.shape, np.int32) for x in inputs]
        for got, expected in zip(_evaluated(sunk, arrays), _evaluated(graph, arrays), strict=True):
            np.testing.assert_array_equal(got, expected, f"seed {seed}", strict=True)
        changed += [x.type for x in sunk.nodes] != [x.type for x in graph.nodes]
    assert changed > 300


def _conv(x, channels=6):
    """On images with their channels first."""
    weights = np.arange(channels * x.shape[1]).reshape(channels, 1, 1, -1) % 5
    window = ir.Window.of(x.shape[2:], (1, 1))
    result = ir.convolution(
        x.transpose((0, 2, 3, 1)), ir.constant(weights, np.float32), None, np.float32, window
    )
    return result.transpose((0, 3, 1, 2))


def _floats(formula, *inputs):
    return ir.elementwise(formula, inputs, np.float32)


def _group_norm(x):
    groups = x.reshape((1, 2, -1))
    means = ir.reduce(Combine.SUM, [groups], [2], np.float32)[..., None]
    return _floats(operator.sub, groups, means).reshape(x.shape)


def _squeeze_and_excite(x):
    return _floats(operator.mul, x, _conv(ir.reduce(Combine.SUM, [x], [2, 3], np.float32)[..., None, None]))


BETWEEN = {
    "a residual": (lambda x: _floats(operator.add, x, _conv(x)), 0),
    "a bias": (lambda x: _floats(operator.add, x, ir.constant(np.ones((6, 1, 1)), np.float32)), 0),
    "a split and a join": (lambda x: ir.concatenate([_conv(x[:, :3]), x[:, 3:]], 1), 0),
    "padding": (lambda x: ir.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], 0), 0),
    "a group normalization": (_group_norm, 0),
    "squeeze and excite": (_squeeze_and_excite, 0),
    "tokens": (
        lambda x: (
            _floats(abs, x.reshape((1, 6, 20)).transpose((0, 2, 1))).transpose((0, 2, 1)).reshape(x.shape)
        ),
        0,
    ),
    "a channel shuffle": (
        lambda x: x.reshape((1, 2, 3, 4, 5)).transpose((0, 2, 1, 3, 4)).reshape(x.shape)[:, :4],
        1,
    ),
    "a pixel shuffle": (
        lambda x: _floats(abs, x.reshape((1, 3, 2, 4, 5)).transpose((0, 1, 3, 4, 2)).reshape((1, 3, 4, 10))),
        1,
    ),
}


def _transposes(graph):
    return sum(isinstance(node.operator, operators.Transpose) for node in graph.nodes)


@pytest.mark.parametrize("name", BETWEEN)
def test_only_the_edges_keep_a_transpose(name):
    between, shuffles = BETWEEN[name]
    x = ir.input((1, 3, 4, 5), np.float32)
    assert _transposes(sink_transposes(ir.Graph.of([x], [_conv(between(_conv(x)))]))) == 2 + shuffles


def test_flattening_reorders_the_weights_instead(m64):
    image = np.arange(60, dtype=np.float32).reshape(1, 3, 4, 5)
    weights = np.arange(240, dtype=np.float32).reshape(120, 2) % 7

    def build(x):
        return ir.product(_conv(x).reshape((1, -1)), ir.constant(weights), None, np.float32)

    x = ir.input(image.shape, np.float32)
    assert _transposes(sink_transposes(ir.Graph.of([x], [build(x)]))) == 1
    planes = np.einsum("nihw,oi->nohw", image, np.arange(18).reshape(6, 3) % 5)
    np.testing.assert_array_equal(
        run_graph(m64, build, image), planes.reshape(1, math.prod(planes.shape)) @ weights
    )
