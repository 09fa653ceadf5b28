"""Small models that several tests share."""

from importlib import resources

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.support.tflite_builder import Builder
from tests.support.tflite_cases import SAME, Draw

DIGITS = resources.files("polaris_cli.models") / "digits.tflite"
DIGIT_SAMPLES = resources.files("polaris_cli.models") / "digits.npz"


def identity(shape, dtype=np.int8, scale=0.5, zero=3, name="x"):
    """Gives back what is stored in its input, flattened."""
    b = Builder()
    x = b.input(shape, dtype, *([] if np.dtype(dtype).kind == "f" else [scale, zero]), name=name)
    b.op("RESHAPE", [x], b.like(x, [1, np.prod(shape)], name=f"{name} flat"))
    return b.finish()


def difference():
    """`left - right`, of two rows of four whole numbers."""
    b = Builder()
    left, right = (b.input([1, 4], np.int8, 1.0, name=name) for name in ("left", "right"))
    b.op("SUB", [left, right], b.like(left), "Sub")
    return b.finish()


def conv(d, x, channels, kernel=3, padding=SAME, stride=1):
    """Appends a convolution to the `Draw`."""
    w, bias, result = d.weights(x, [channels, kernel, kernel, x.shape[3]], 0, kernel**2 * x.shape[3], True)
    size = [(n - (1 if padding == SAME else kernel)) // stride + 1 for n in x.shape[1:3]]
    y = d.tensor([x.shape[0], *size, channels], *result)
    return d.op("CONV_2D", [x, w, bias], y, "Conv2D", padding=padding, strideH=stride, strideW=stride)


def chain(layers, side=4, channels=4):
    """So many 1 x 1 convolutions, one after another."""
    d = Draw("chain", "int8", 0)
    x = first = d.input([1, side, side, channels], np.int8, 0.05)
    for _ in range(layers):
        w, bias, _ = d.weights(first, [channels, 1, 1, channels], 0, channels, True)
        x = d.op("CONV_2D", [x, w, bias], d.like(first), "Conv2D", strideH=1, strideW=1)
    return d.finish()


TABLE = np.arange(40, dtype=np.int8).reshape(10, 4)


def _look_up(b):
    table = b.constant(TABLE, 1.0)
    return b.op(
        "GATHER", [table, b.input([1], np.int32, name="token")], b.like(table, [1, 4], name="row"), "Gather"
    )


def lookup():
    """The row of `TABLE` that its input names."""
    _look_up(b := Builder())
    return b.finish()


def running_total():
    """The sum of all the rows of `TABLE` that its calls have named."""
    return with_total(b := Builder(), _look_up(b))


def with_total(b, row):
    """The model so far, and then the sum of `row` over all calls."""
    handle = b.tensor([], np.int32)
    b.graph.tensors[-1].type = schema.TensorType.RESOURCE
    b.op("VAR_HANDLE", [], handle, "VarHandle", container="", sharedName="total")
    total = b.op("ADD", [b.op("READ_VARIABLE", [handle], b.like(row)), row], b.like(row, name="total"), "Add")
    b.op("ASSIGN_VARIABLE", [handle, total], [])
    return b.finish(total)


def two_signatures():
    b = Builder()
    x = b.input([1, 2], np.int8, 1.0, name="serving_x:0")
    y = b.op("ADD", [x, x], b.like(x), "Add")
    b.finish()
    b.graph, b.model.subgraphs = (second := Builder().graph), [b.graph, second]
    z = b.input([1, 2], np.int8, 1.0)
    b.op("MUL", [z, z], b.like(z), "Mul")
    ends = [schema.TensorMapT("value", x.index)], [schema.TensorMapT("result", y.index)]
    b.model.signatureDefs = [
        schema.SignatureDefT(*ends, signatureKey=key, subgraphIndex=index)
        for index, key in enumerate(["double", "square"])
    ]
    return b.finish()
