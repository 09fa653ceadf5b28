"""Runs the node tests that come with the `onnx` package, which give one operator its inputs and outputs."""

import functools
import re
import warnings
from typing import NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case import node

import polaris
from polaris.frontends import onnx as front_end
from polaris.frontends.onnx.registry import RULES
from polaris_sim.golden.onnx import Interpreter

_SCALED = ("QuantizeLinear", "DequantizeLinear", "QLinearConv", "QLinearMatMul")
"""In a model their scales and zero points are constants, which is what gives them their integer form."""


class Outcome(NamedTuple):
    verdict: str
    """`passed`, `refused` or `wrong`."""
    detail: str = ""

    @property
    def is_for_type(self):
        types = r" (on|to) (a sequence|strings|b?float\w+|u?int\d+|complex\d+)\b"
        return self.verdict == "refused" and bool(re.search(types, self.detail))


@functools.cache
def cases():
    """By operator, for each that has a rule."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        every = node.collect_testcases(None)
    found = {name: [] for name in RULES if "." not in name}
    for case in every:
        nodes = case.model.graph.node if case.model else []
        if (
            len(nodes) == 1
            and nodes[0].op_type in found
            and "_expanded" not in case.name
            and not nodes[0].domain
        ):
            found[nodes[0].op_type].append(case)
    return found


def _array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def _with_constants(case):
    """The model, with the inputs that must be known when compiling stored in it, and the other inputs."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    graph = model.graph
    (op,) = graph.node
    known = RULES[op.op_type].known_positions
    if op.op_type in _SCALED:
        known = [at for at, name in enumerate(op.input) if "scale" in name or "zero" in name]
    stored = {op.input[at] for at in known if at < len(op.input)}
    given = dict(zip((x.name for x in graph.input), map(_array, case.data_sets[0][0]), strict=False))
    graph.initializer.extend(numpy_helper.from_array(np.asarray(given[x]), x) for x in given if x in stored)
    return model.SerializeToString(), [array for name, array in given.items() if name not in stored]


def run(ctx, case):
    """Holds the device, and the golden model too, to the test's own outputs and relative tolerance."""
    contents, inputs = _with_constants(case)
    try:
        outputs = ctx.load_model(contents)(*inputs)
    except polaris.NotSupportedError as error:
        is_named = case.model.graph.node[0].op_type in str(error)
        return Outcome(
            "refused" if is_named else "wrong", " ".join(str(error).splitlines()[1:2]).strip() or str(error)
        )
    golden = Interpreter(front_end.read(contents))(*inputs)
    for who, results in (("the device", outputs), ("the golden model", golden)):
        for got, expected in zip(results, map(_array, case.data_sets[0][1]), strict=True):
            if problem := _difference(got, np.asarray(expected), case):
                return Outcome("wrong", f"{case.name}, on {who}: {problem}")
    return Outcome("passed")


def run_all(ctx):
    return {name: [run(ctx, case) for case in each] for name, each in cases().items()}


def _difference(got, expected, case):
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        return f"{got.dtype}{got.shape}, not {expected.dtype}{expected.shape}"
    is_float = got.dtype.kind == "f"
    right = np.isclose(got, expected, case.rtol, case.atol, equal_nan=True) if is_float else got == expected
    return None if right.all() else f"{got[~right][:4]}, not {expected[~right][:4]}"
