"""Operators on two broadcast operands, or more."""

import numpy as np

from tests.support.tflite_builder import by_litert
from tests.support.tflite_cases.draw import ALL, SIGNED, WITH_INT16, case


def _operands(d, **options):
    left, right = d.broadcast_pair(d.shape())
    a, second = d.input(left, *d.type(**options)), d.type(**options)
    b = d.input(right, *second) if d.int(0, 2) else d.constant(d.values(right), *second[1:])
    return [a, b], np.broadcast_shapes(left, right)


@case("ADD", "SUB", "MUL", dtypes=(*WITH_INT16, "int32"), litert=["int64"])
def arithmetic(d):
    operands, shape = _operands(d)
    y = d.tensor(shape, *d.type(0.2 if d.name == "MUL" else 0.1))
    d.op(d.name, operands, y, d.name.title(), **d.activation())
    if (d.name, d.dtype) == ("ADD", np.int32):
        d.judge = by_litert  # TFLite Micro leaves the activation out.


@case("MINIMUM", "MAXIMUM", dtypes=(*WITH_INT16, "int32", "int64"))
def choice(d):
    operands, shape = _operands(d)
    d.op(d.name, operands, d.like(operands[0], shape))


@case(
    "EQUAL",
    "NOT_EQUAL",
    "GREATER",
    "GREATER_EQUAL",
    "LESS",
    "LESS_EQUAL",
    dtypes=(*ALL, "int32"),
    litert=["int16"],
)
def comparison(d):
    operands, shape = _operands(d, scale=[0.0002, 0.05][d.int(0, 1)])
    if d.dtype == np.int16 and d.name not in ("EQUAL", "NOT_EQUAL"):
        d.graph.tensors[operands[1].index].quantization.scale = [operands[0].scale]
    d.op(d.name, operands, d.tensor(shape, bool))


@case("LOGICAL_AND", "LOGICAL_OR", dtypes=["bool"])
def logical(d):
    operands, shape = _operands(d)
    d.op(d.name, operands, d.tensor(shape, bool))


@case("SQUARED_DIFFERENCE", dtypes=(*SIGNED, "int32"))
def squared_difference(d):
    operands, shape = _operands(d)
    d.op(d.name, operands, d.tensor(shape, *d.type(1.0)))


@case("PRELU", dtypes=WITH_INT16)
def prelu(d):
    x = d.input(d.shape(1, 4, 12), *d.type())
    kind = d.type(0.004, dtype=np.int8 if d.dtype == np.int16 else None)
    alpha = d.operand(d.values(d.broadcast_pair(x.shape)[0] or [1], kind[0]), *kind[1:])
    d.op(d.name, [x, alpha], d.tensor(x.shape, *d.type()))


@case("ADD_N", dtypes=("int8", "float32"), litert=["int32"])
def add_n(d):
    shape, shared = d.shape(), d.type()
    parts = [d.input(shape, *shared) for _ in range(d.int(2, 7))]
    d.op(d.name, parts, d.tensor(shape, *d.type(0.1)))


@case("DIV", dtypes=(*ALL, "int32"), litert=["int16"])
@case("FLOOR_DIV", "FLOOR_MOD", dtypes=["float32"], litert=["int8", "int16", "int32"])
def division(d):
    left, right = d.broadcast_pair(d.shape(size=12))
    types = [d.type() if d.name == "DIV" else [d.dtype] for _ in "abc"]
    zeros = [kind[2] if len(kind) > 1 else 0 for kind in types]
    a, b = d.values(left), d.values(right)
    if d.dtype == np.int32:
        a, b = a * np.int32(d.int(1, 200_000)), b // np.int32(d.int(1, 3000))
    b = np.where(b == zeros[1], 77 if zeros[1] != 77 else 78, b).astype(d.dtype)
    operands = d.fed(a, *types[0][1:]), d.operand(b, *types[1][1:])
    y = d.tensor(np.broadcast_shapes(left, right), *types[2])
    d.op(d.name, operands, y, *(["Div"] if d.name == "DIV" else []), **d.activation())
    if y.scale is not None:
        # Where the quotient rounds to zero, the judges may shift by over 31 bits, and then give anything.
        left, right = (
            (x.astype(int) - ref.zero) * float(ref.scale) for x, ref in zip((a, b), operands, strict=True)
        )
        is_tiny, judge = abs(left / right) < 0.4999 * y.scale, d.judge
        d.judge = lambda *args: [np.where(is_tiny, y.zero, judge(*args)[0]).astype(d.dtype)]


@case("POW", dtypes=(), litert=["float32", "int32"])
def power(d):
    left, right = d.broadcast_pair(d.shape())
    if d.dtype == np.int32:
        a, b = d.values(left) % 21 - 10, d.values(right) % 10
    elif d.flag():
        a, b = d.values(left), np.round(d.values(right))
    else:
        a, b = abs(d.values(left)), d.values(right)
    d.op(d.name, [d.fed(a), d.operand(b)], d.tensor(np.broadcast_shapes(left, right), d.dtype))
