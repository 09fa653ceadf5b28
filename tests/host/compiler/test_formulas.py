"""The pass that joins float formulas keeps their bits, and stops at what a vector program can hold."""

import operator

import numpy as np
import pytest

from polaris import ir
from polaris.compiler import pipeline
from polaris.compiler.passes.formulas import fuse_formulas
from polaris.ir import Combine
from polaris.ir.expression import functions
from polaris.ir.operators import Elementwise, Reduction
from tests.support.images import run_graph


def _floats(formula, *inputs):
    return ir.elementwise(formula, inputs, np.float32)


def _affine(x, y, z):
    return _floats(operator.add, _floats(operator.mul, _floats(operator.neg, x), y), z)


def _shared(x, y, z):
    return _floats(operator.add, _floats(operator.neg, both := _floats(operator.mul, x, y)), both)


def _narrowed(x, y, z):
    return _floats(operator.sub, ir.elementwise(operator.mul, [x, y], np.float16), z)


def _long(x, y, z):
    for _ in range(4):
        x = _floats(functions.tanh, x)
    return x


CHAINS = {
    "three inputs": (_affine, 1),
    "a fourth input": (lambda x, y, z: _floats(operator.add, _affine(x, y, z), x[::-1]), 2),
    "a result that is read twice": (_shared, 2),
    "a result that is rounded to float16": (_narrowed, 2),
    "a result that is broadcast": (lambda x, y, z: _floats(operator.add, x, _floats(operator.neg, y)), 2),
    "too many steps": (_long, 2),
    "a sum of squares": (lambda x, y, z: ir.reduce(Combine.SUM, [_floats(lambda v: v * v, x)], [0], "f4"), 1),
}


@pytest.mark.parametrize("name", CHAINS)
def test_chains(m64, monkeypatch, name):
    build, count = CHAINS[name]
    arrays = [np.random.default_rng(0).standard_normal(shape, np.float32) for shape in ((2, 9), 9, (2, 1))]
    inputs = [ir.input(array.shape, array.dtype) for array in arrays]
    fused = fuse_formulas(ir.Graph.of(inputs, [build(*inputs)]))
    assert sum(isinstance(node.operator, Elementwise | Reduction) for node in fused.nodes) == count

    together = run_graph(m64, build, *arrays)
    monkeypatch.setattr(pipeline, "PASSES", [each for each in pipeline.PASSES if each is not fuse_formulas])
    np.testing.assert_array_equal(together, run_graph(m64, build, *arrays))
