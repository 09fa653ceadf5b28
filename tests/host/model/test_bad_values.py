"""A value that an operator cannot work with gives an error that names it, or a stated result."""

import numpy as np
import pytest

import polaris
from polaris import InvalidError, NotSupportedError
from tests.support.tflite_builder import Builder, assert_matches, by_golden

MOST = (1 << 31) - 1
TABLE = np.arange(24, dtype=np.int8).reshape(2, 3, 4)


@pytest.mark.parametrize(
    ("name", "options", "good", "bad"),
    [
        ("GATHER", {"table": "Gather", "axis": 1}, [2], [[3], [-1], [MOST], [1 << 30]]),
        ("GATHER", {"table": "Gather", "axis": 1, "batchDims": 1}, [2, 0], [[3, 0], [0, -1], [0, 3]]),
        ("GATHER_ND", {}, [[1, 2]], [[[0, 3]], [[1, -1]], [[2, 0]], [[-1, 3]], [[0x55555556, 0]]]),
        ("EMBEDDING_LOOKUP", {}, [1], [[2], [-1]]),
    ],
)
def test_an_index_never_reaches_another_row(m16, name, options, good, bad):
    b = Builder()
    operands = [b.constant(TABLE, 1.0), b.input(np.shape(good), np.int32)]
    b.op(name, operands[:: -1 if name == "EMBEDDING_LOOKUP" else 1], b.like(operands[0], []), **options)
    net = m16.load_model(model := b.finish())
    for indices in bad:
        for run in (net, lambda x: by_golden(model, [x])):
            with pytest.raises(InvalidError, match=rf"\({name}\).* out of range"):
                run(np.int32(indices))
    assert_matches(net(good), by_golden(model, [np.int32(good)]))


@pytest.mark.parametrize(
    ("name", "good", "result", "bad"),
    [
        (
            "ADD",
            ([MOST - 1, -MOST], [1, -1]),
            [MOST, -MOST - 1],
            [([MOST, 0], [1, 0]), ([0, -MOST], [0, -2])],
        ),
        ("SUB", ([-1, -MOST], [-MOST - 1, 1]), [MOST, -MOST - 1], [([0, 0], [-MOST - 1, 0])]),
        (
            "MUL",
            ([-65536, 46340], [32768, 46340]),
            [-MOST - 1, 46340**2],
            [([65536, 1], [32768, 1]), ([65536, 1], [65536, 1])],
        ),
        ("NEG", ([MOST, 0],), [-MOST, 0], [([0, -MOST - 1],)]),
        ("FLOOR_DIV", ([-MOST - 1, 7], [1, -2]), [-MOST - 1, -4], [([-MOST - 1, 1], [-1, 1])]),
        ("SUM", ([MOST, -MOST],), 0, [([MOST, 1],), ([-MOST, -MOST],)]),
        ("REDUCE_PROD", ([-65536, 32768],), -MOST - 1, [([65536, 65536],), ([MOST, MOST],)]),
        ("CAST", ([2e9, -3.5],), [2_000_000_000, -3], [([3e9, 0.0],)]),
    ],
)
def test_an_int64_never_wraps(m64, name, good, result, bad):
    b = Builder()
    operands = [b.input([2], np.float32 if name == "CAST" else np.int64) for _ in good]
    axes = [b.constant([0])] * (np.ndim(result) == 0)
    b.op(name, operands + axes, b.tensor(np.shape(result), np.int64))
    net = m64.load_model(b.finish())
    for inputs in bad:
        with pytest.raises(InvalidError, match=rf"\({name}\).*int64 that does not fit"):
            net(*inputs)
    assert_matches(net(*good), [np.array(result, np.int64)])


@pytest.mark.parametrize("constants", [[1 << 40], [1 << 20, 1 << 20]])
def test_an_int64_constant_that_does_not_fit_is_refused(constants):
    b = Builder()
    x, (factor, *rest) = b.input([2], np.int64), (b.constant(np.int64([value])) for value in constants)
    for other in rest:
        factor = b.op("MUL", [factor, other], b.like(factor))
    b.op("MUL", [x, factor], b.like(x))
    with pytest.raises(NotSupportedError, match=r"MUL .*int64 that does not fit"):
        polaris.compile(b.finish(), "m64")


@pytest.mark.parametrize(
    ("name", "bad", "cause"),
    [*((name, 0, "by zero") for name in ("DIV", "FLOOR_DIV", "FLOOR_MOD")), ("POW", -1, "negative power")],
)
def test_integer_arithmetic_without_a_result(m64, name, bad, cause):
    b = Builder()
    b.op(name, [b.input([3], np.int32), b.input([3], np.int32)], b.tensor([3], np.int32))
    model, inputs = b.finish(), [np.int32([5, 6, 7]), np.int32([1, bad, 2])]
    for run in (m64.load_model(model), lambda *arrays: by_golden(model, arrays)):
        with pytest.raises(InvalidError, match=rf"\({name}\).*{cause}"):
            run(*inputs)


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
@pytest.mark.parametrize(
    ("name", "results"), [("DIV", ["min", 0, "max"]), ("RSQRT", ["max", "max", 5]), ("SQRT", [0, 0, 20])]
)
def test_quantized_values_at_which_the_judges_stop(m16, name, results, dtype):
    b = Builder()
    x = b.input([3], dtype, 1.0)
    b.op(name, [x, *[b.constant(np.zeros(3, dtype), 1.0)] * (name == "DIV")], b.tensor([3], dtype, 0.0999))
    model, inputs = b.finish(), [np.array([-4, 0, 4], dtype)]
    expected = [np.array([getattr(np.iinfo(dtype), str(result), result) for result in results], dtype)]
    assert_matches(m16.load_model(model)(*inputs), expected)
    assert_matches(by_golden(model, inputs), expected)


@pytest.mark.parametrize("length", [4095, 4096, 9000, 20000])
def test_log_softmax_of_a_row_whose_sum_the_judges_cannot_hold(m16, length):
    b = Builder()
    b.op("LOG_SOFTMAX", [b.input([length], np.int8, 0.1)], b.tensor([length], np.int8, 1 / 16, 127))
    model, inputs = b.finish(), [np.zeros(length, np.int8)]
    expected = [np.full(length, 127 - round(16 * np.log(length)), np.int8)]
    assert_matches(m16.load_model(model)(*inputs), expected)
    assert_matches(by_golden(model, inputs), expected)
