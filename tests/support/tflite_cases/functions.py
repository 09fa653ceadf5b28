"""Functions of one element, and conversions."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.support.tflite_builder import by_litert
from tests.support.tflite_cases.draw import ALL, SIGNED, WITH_INT16, case


@case("FLOOR", "CEIL", "ROUND", "SQUARE", "SIN", "COS", dtypes=["float32"])
@case("SIGN", dtypes=(), litert=["float32", "int32"])
@case("LOGICAL_NOT", dtypes=["bool"])
@case("RELU", "RELU6", dtypes=WITH_INT16)
@case("RELU_N1_TO_1", "RELU_0_TO_1", dtypes=(), litert=ALL)
@case("HARD_SWISH")
@case("ELU", dtypes=("int8", "float32"))
@case("ABS", dtypes=SIGNED, litert=["int32"])
@case("EXP", dtypes=["float32"], litert=("int8", "int16"))
def function(d):
    x = d.input([d.int(1, 3), 700], *d.type())
    if d.name == "ROUND":
        d.given[x.index] = np.round(d.values(x.shape) * 4) / np.float32(4)
    d.op(d.name, [x], d.tensor(x.shape, *d.type()) if d.flag() else d.like(x))


@case("NEG", dtypes=["float32"], litert=("int8", "int16", "int32", "int64"))
def negative(d):
    x = d.input(d.shape(), *d.type())
    if x.zero == -128:
        x.zero = d.graph.tensors[x.index].quantization.zeroPoint[0] = -127
    d.op(d.name, [x], d.tensor(x.shape, x.dtype, x.scale, -x.zero))


@case("RSQRT", dtypes=SIGNED)
@case("SQRT", "LOG", dtypes=["float32"], litert=("int8", "int16"))
def of_positive_values(d):
    kind, values = d.type(), d.values([d.int(1, 3), 700])
    if d.dtype == np.int16:
        values >>= d.random.integers(0, 15, values.shape, np.int16)
    x = d.fed(abs(values) if d.dtype.kind == "f" else values.clip(kind[2]), *kind[1:])
    d.op(d.name, [x], d.tensor(x.shape, *d.type(0.02 if d.dtype == np.int8 else 0.2)))


@case("GELU", dtypes=(), litert=WITH_INT16)
def gelu(d):
    x = d.input([d.int(1, 3), 700], *d.type())
    d.op(d.name, [x], d.tensor(x.shape, *d.type()), "Gelu", approximate=d.flag())


@case("LEAKY_RELU", dtypes=WITH_INT16)
def leaky_relu(d):
    x = d.input([d.int(1, 3), 700], *d.type())
    d.op(d.name, [x], d.tensor(x.shape, *d.type()), "LeakyRelu", alpha=d.random.uniform(0, 1.5))


@case("LOGISTIC", "TANH", dtypes=WITH_INT16)
def squash(d):
    x = d.input([d.int(1, 3), 700], *d.type(spread=20))
    if d.dtype == np.int16 and d.flag():  # Near some powers of two, TFLite takes another path.
        d.graph.tensors[x.index].quantization.scale = [
            2 ** (d.int(-13, -10) + d.random.uniform(-0.002, 0.002))
        ]
    d.op(d.name, [x], d.fixed_output(x, *((1 / 128, 128) if d.name == "TANH" else (1 / 256, 0))))


@case("QUANTIZE", dtypes=("int8", "uint8", "int16", "int32"))
def quantize(d):
    """The type is that of the result."""
    sources = {"uint8": ALL, "int32": ["int8", "int16"], "int8": [*WITH_INT16, "int32"]}.get(
        d.dtype.name, [*SIGNED, "int32"]
    )

    def kind(dtype):
        return (
            (np.int32, 0.001 * 4 ** d.random.uniform(-1, 1), 0) if dtype == "int32" else d.type(dtype=dtype)
        )

    x = d.input([d.int(1, 3), 700], *kind(d.random.choice(sources)))
    d.op(d.name, [x], d.tensor(x.shape, *kind(d.dtype)))
    d.judge = by_litert if x.dtype == np.uint8 else d.judge


@case("DEQUANTIZE", dtypes=("int8", "uint8", "int16"))
def dequantize(d):
    x = d.input(d.shape(), *d.type())
    d.op(d.name, [x], d.tensor(x.shape, np.float32))


@case("CAST", dtypes=(*SIGNED, "int32"), litert=("uint8", "int64", "bool"))
def cast(d):
    """The type is that of the result."""
    source = d.random.choice([*WITH_INT16, "int32", "int64", "bool"])
    values = d.values(d.shape(), source)
    x = d.fed(
        np.asarray(abs(values) if d.dtype == np.uint8 else values)
    )  # C leaves a negative float undefined.
    d.op(d.name, [x], d.tensor(x.shape, d.dtype))
    d.judge = by_litert if source in ("uint8", "int64") else d.judge


@case("DENSIFY", dtypes=(), litert=("float32", "int8"))
def densify(d):
    """A matrix in blocks, of which only those that are not zero are listed, row by row."""
    rows, columns, block = d.int(1, 6), d.int(1, 6), [d.int(1, 3), d.int(1, 4)] if d.flag() else []
    present = d.random.random((rows, columns)) < 0.5
    present[0, 0] = True
    packed = d.constant(d.values([present.sum() * int(np.prod(block))]))
    tensor = d.graph.tensors[packed.index]
    tensor.shape = np.multiply([rows, columns], block or 1).tolist()

    kind = d.int(1, 3)
    vector = [schema.Int32VectorT, schema.Uint16VectorT, schema.Uint8VectorT][kind - 1]
    listed = schema.DimensionMetadataT(schema.DimensionType.SPARSE_CSR, 0, kind, None, kind, None)
    listed.arraySegments, listed.arrayIndices = (
        vector([0, *present.sum(1).cumsum()]),
        vector(list(present.nonzero()[1])),
    )
    first, *inner = (schema.DimensionMetadataT(schema.DimensionType.DENSE, count) for count in (rows, *block))
    levels = [first, listed, *inner]
    tensor.sparsity = schema.SparsityParametersT(list(range(len(levels))), [0, 1][: len(block)], levels)
    d.op(d.name, [packed], d.tensor(tensor.shape, d.dtype))
