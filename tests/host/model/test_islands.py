"""Float operators between a DEQUANTIZE and a QUANTIZE give the judge's codes, as int16 functions do."""

import numpy as np
import pytest

from polaris import Quant, ir
from polaris.ir.expression.evaluate import evaluate
from polaris.ir.library import conversions
from tests.support.tflite_builder import assert_matches, by_golden
from tests.support.tflite_cases import CASES, Draw

FUNCTIONS = ["ELU", "EXP", "SIN", "COS", "HARD_SWISH", "TANH", "LOGISTIC", "NEG", "SQUARE", "ROUND"]
OF_POSITIVE = ["LOG", "SQRT", "RSQRT"]
FEW, ALL = 3000, pytest.param(1 << 16, marks=pytest.mark.long)

each_type = pytest.mark.parametrize("dtype", ["int8", "int16"])


def reals(d, shape, positive=False):
    """Of an input in which no code comes twice before all have come."""
    kind, limits = d.type(0.03, 2), np.iinfo(d.dtype)
    codes = np.arange(min(kind[2], 100) + 1 if positive else limits.min, limits.max + 1)
    x = d.fed(np.resize(d.random.permutation(codes), shape).astype(d.dtype), kind[1], min(kind[2], 100))
    return d.op("DEQUANTIZE", [x], d.tensor(shape, np.float32))


def check(ctx, d, y, scale=0.03):
    d.op("QUANTIZE", [y], d.tensor(y.shape, *d.type(scale, 2)))
    model, inputs = d.finish(), d.samples()
    expected = d.judge(model, inputs)
    assert len(np.unique(expected)) > 3
    assert_matches(ctx.load_model(model)(*inputs), expected)


@pytest.mark.parametrize("count", [FEW, ALL])
@each_type
@pytest.mark.parametrize("name", FUNCTIONS + OF_POSITIVE)
def test_a_function_of_one_code_needs_no_float_lanes(m16, name, dtype, count):
    d = Draw(name, dtype, count)
    x = reals(d, [count], name in OF_POSITIVE)
    check(m16, d, d.op(name, [x], d.like(x)))


@each_type
def test_a_chain_of_functions(m16, dtype):
    """`x * tanh(log(1 + exp(x)))`, as converters write Mish, of floats that were moved first."""
    d = Draw("mish", dtype, 0)
    x = reals(d, [1, 5, 6, 100])
    x = y = d.op("DEPTH_TO_SPACE", [x], d.like(x, [1, 10, 12, 25]), "DepthToSpace", blockSize=2)
    y = d.op("ADD", [d.op("EXP", [y], d.like(x)), d.constant(np.ones([], np.float32))], d.like(x), "Add")
    y = d.op("TANH", [d.op("LOG", [y], d.like(x))], d.like(x))
    check(m16, d, d.op("MUL", [x, y], d.like(x), "Mul"))


@each_type
@pytest.mark.parametrize("name", ["DIV", "SQUARED_DIFFERENCE", "PRELU", "FLOOR_DIV", "FLOOR_MOD", "ADD_N"])
def test_two_operands(m64, name, dtype):
    d = Draw(name, dtype, 0)
    a, b = reals(d, [8, 60]), reals(d, [8, 60] if name == "ADD_N" else [60], positive=True)
    b = d.op("SQRT", [b], d.like(b))
    check(m64, d, d.op(name, [a, b], d.like(a), "Div" if name == "DIV" else None))


@pytest.mark.parametrize("rows", [40, pytest.param(3000, marks=pytest.mark.long)])
@each_type
@pytest.mark.parametrize(
    ("name", "table", "scale"), [("LOG_SOFTMAX", None, 0.06), ("L2_NORMALIZATION", "L2Norm", 0.003)]
)
def test_rows(m64, name, table, scale, dtype, rows):
    d = Draw(name, dtype, 0)
    x = reals(d, [rows, 35])
    y = d.op(name, [x], d.like(x), table)
    model, inputs = d.finish(), d.samples()
    (floats,), (expected,) = m64.load_model(model)(*inputs), d.judge(model, inputs)
    assert np.mean(floats != expected) <= (0.01 if name == "LOG_SOFTMAX" else 0)
    check(m64, d, y, scale)


@each_type
def test_resize(m64, dtype):
    d = Draw("resize", dtype, 0)
    x = reals(d, [1, 7, 6, 8])
    y = d.op("RESIZE_BILINEAR", [x, d.constant([17, 13])], d.like(x, [1, 17, 13, 8]), "ResizeBilinear")
    model, inputs = d.finish(), d.samples()
    assert_matches(m64.load_model(model)(*inputs), d.judge(model, inputs), exactly=True)
    check(m64, d, y)


@pytest.mark.parametrize("ties_to_even", [False, True])
@pytest.mark.parametrize("scale", [1.0, 0.1, 3.0517578e-05, 1.234567e-4, 1e-30, 7e25])
def test_quantizing_to_int16_is_exact_around_every_tie(scale, ties_to_even):
    """The formula is worked out on the host as the lanes would, as the values are too many to simulate."""
    quant = Quant(scale, 0, np.int16)
    ties = ((np.arange(-32770, 32770) + 0.5) * quant.scale).astype(np.float32)
    values = (ties.view(np.int32) + np.arange(-2, 3, dtype=np.int32)[:, None]).view(np.float32).ravel()
    x = ir.input(values.shape, np.float32)
    conversion = ir.quantize(x, quant, ties_to_even=ties_to_even).operator
    found = evaluate(conversions.expand(conversion, x).operator.expression, values).clip(-32768, 32767)
    quotients = (values / np.float32(scale)).astype(float)
    expected = np.rint(quotients) if ties_to_even else np.trunc(quotients + np.copysign(0.5, quotients))
    np.testing.assert_array_equal(found, expected.clip(-32768, 32767))


@pytest.mark.long
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["LOGISTIC", "TANH", "GELU", "EXP", "LOG", "RSQRT", "SQRT", "LEAKY_RELU"])
def test_every_int16_code(m16, name, seed):
    d = Draw(name, "int16", seed)
    CASES[name, "int16"](d)
    codes = np.arange(0 if name in OF_POSITIVE else -32768, 32768).astype(np.int16)
    for tensor in d.graph.tensors:
        tensor.shape = codes.shape
    expected = d.judge(model := d.finish(), [codes])
    assert_matches(m16.load_model(model)(codes), expected)
    assert_matches(by_golden(model, [codes]), expected)
