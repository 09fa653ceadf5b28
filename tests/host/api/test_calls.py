"""The Polaris calls that compute, against their formulas in NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings

import polaris
from polaris import ActivationType, DataType, ElementWiseType, InvalidError, NotSupportedError
from polaris_sim import golden
from tests.support import unbounded
from tests.support.cases import (
    FLOATS,
    SIGNED,
    assert_exact,
    assert_within,
    floats_of,
    on_device,
    pick,
    read_like,
    rngs,
    sum_bound,
    tame,
    wild,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TYPES = dict(zip([*FLOATS, *SIGNED], DataType, strict=True))
NONE, SOFTSIGN, TANH, SIGMOID, RELU = ActivationType
FUNCTIONS = {
    NONE: lambda x: x,
    RELU: lambda x: np.maximum(x, 0),
    TANH: np.tanh,
    SIGMOID: lambda x: 1 / (1 + np.exp(-x)),
    SOFTSIGN: lambda x: x / (1 + np.abs(x)),
}
SLOPES = {
    NONE: lambda y: 1,
    RELU: lambda y: y > 0,
    TANH: lambda y: 1 - y * y,
    SIGMOID: lambda y: y * (1 - y),
    SOFTSIGN: lambda y: np.square(1 - np.abs(y)),
}
OPERATIONS = dict(zip(ElementWiseType, [np.add, np.multiply, np.minimum, np.maximum], strict=True))


def scalar(rng):
    return pick(rng, [0, 0, 1, 1, 1, -1, 3, 0.003, -0.37, 2.5])


def times(factor, x):
    """A scalar times an array, as the calls compute it."""
    if x.dtype.kind == "f":
        return np.float32(factor) * x.astype(np.float32)
    if float(factor).is_integer():
        return golden.wrap(x.astype(np.int64) * int(factor))
    return golden.wrap(unbounded.saturate(unbounded.scale(x, float(np.float32(factor))), np.int32))


def blend(value, beta, old):
    """`value + beta * old`, as stored over `old`."""
    value = value + times(beta, old) if beta else value
    return stored(value, old.dtype)


def stored(value, dtype):
    if dtype.kind == "f":
        return value.astype(dtype)
    return np.clip(golden.wrap(value), np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def gemm(ctx, rng, alpha, a, b, beta, c, bias, function, **options):
    """`ctx.gemm` in a random transpose form, with random leading dimensions whose gaps must not change."""
    (m, k), n = a.shape, b.shape[1]
    trans_a, trans_b = rng.integers(2, size=2)
    held = [a.T if trans_a else a, b.T if trans_b else b, c]
    held = [np.hstack([x, tame(rng, (len(x), pick(rng, [0, 0, 1, 5])), x.dtype)]) for x in held]
    lda, ldb, ldc = (x.shape[1] for x in held)
    with on_device(ctx, *held, c[:0] if bias is None else bias) as (pa, pb, pc, pbias):
        inputs = pa, TYPES[a.dtype], lda, pb, TYPES[b.dtype], ldb
        output = pc, TYPES[c.dtype], 0 if ldc == n else ldc, None if bias is None else pbias
        ctx.gemm(trans_a, trans_b, m, n, k, alpha, *inputs, beta, *output, function, **options)
        found = read_like(ctx, pc, held[2])
    assert_exact(found[:, n:], held[2][:, n:])
    return found[:, :n]


def random_gemm(rng, input_types, output_types):
    m, n, k = (pick(rng, [0, *[1, 2, 5, 8, 17, 33] * 3, 70]) for _ in range(3))
    a, b = tame(rng, (m, k), pick(rng, input_types)), tame(rng, (k, n), pick(rng, input_types))
    c, beta = tame(rng, (m, n), pick(rng, output_types)), scalar(rng)
    if beta == 0 and c.dtype.kind == "f":
        c[...] = np.nan
    return scalar(rng), a, b, beta, c, pick(rng, [None, tame(rng, n, c.dtype)])


@settings(max_examples=40)
@given(rng=rngs)
def test_integer_gemm(each_ctx, rng):
    alpha, a, b, beta, c, bias = case = random_gemm(rng, [*SIGNED, np.int8], SIGNED)
    function = pick(rng, [NONE, RELU])
    total = times(alpha, golden.matmul_sums(a, b)) + times(beta, c) + (0 if bias is None else bias)
    assert_exact(
        gemm(each_ctx, rng, *case, function), stored(FUNCTIONS[function](golden.wrap(total)), c.dtype)
    )


@pytest.mark.parametrize("config", ["m64", "m256"])
@given(rng=rngs)
def test_float_gemm(context, config, rng):
    alpha, a, b, beta, c, bias = case = random_gemm(rng, pick(rng, [FLOATS, FLOATS, SIGNED]), FLOATS)
    function, precision = pick(rng, list(FUNCTIONS)), pick(rng, ["ieee", "ieee", "fast"])
    products = alpha * golden.matmul_sums(a, b).astype(float)
    rest = [beta * np.nan_to_num(c.astype(float)), 0 if bias is None else bias.astype(float)]
    magnitudes = abs(alpha) * golden.matmul_sums(abs(a), abs(b)) if a.dtype.kind == "f" else abs(products)
    bound = sum_bound(a.shape[1], magnitudes + sum(map(abs, rest)))
    if precision == "fast" and a.dtype.kind == "f":
        bound += abs(alpha) * fast_bound(a, b)
    exact = FUNCTIONS[function](products + sum(rest))
    found = gemm(context(f"sim:{config}"), rng, *case, function, precision=precision)
    assert_within(found, exact, bound + (function not in (NONE, RELU)) * 1e-5 * abs(exact))


def fast_bound(a, b):
    rows, columns = abs(a.astype(float)).max(1, initial=0), abs(b.astype(float)).max(0, initial=0)
    return a.shape[1] * 2.0**-13 * np.outer(rows, columns)


def test_fast_gemm_scales_each_row_and_column(m64):
    rng = np.random.default_rng(0)
    a, b = tame(rng, (8, 600), np.float32), tame(rng, (600, 6), np.float32)
    a[0], b[:, 0], a[1], b[:, 1], a[2] = (
        np.nextafter(np.float32(2), 0),
        -np.nextafter(np.float32(1), 0),
        -1,
        1,
        0,
    )
    a[3], a[4], b[:, 2], b[:, 3] = a[3] * 1e30, a[4] * 1e-37, b[:, 2] * 1e-30, b[:, 3] * 1e5
    a[6, 5], a[7, 9], b[3, 5] = np.inf, np.nan, -np.inf
    found = gemm(m64, rng, 1, a, b, 0, np.zeros((8, 6), np.float32), None, NONE, precision="fast")
    a, b = a[:6], b[:, :5]
    assert_within(found[:6, :5], golden.matmul_sums(a, b), fast_bound(a, b) + np.finfo(np.float32).tiny)
    assert not np.isfinite(found[6:]).any() and not np.isfinite(found[:, 5]).any()


def test_fast_gemm_deeper_than_int32_sums_allow(m64):
    a = np.full((1, 70_000), 1.98, np.float32)
    found = gemm(m64, np.random.default_rng(0), 1, a, a.T, 0, a[:, :1], None, NONE, precision="fast")
    assert_within(found, golden.matmul_sums(a, a.T), fast_bound(a, a.T))


def test_several_products_add_into_one_matrix_in_the_middle_of_a_buffer(m64):
    rng = np.random.default_rng(1)
    a, b, c = (rng.integers(-9, 9, shape).astype(np.float32) for shape in ((5, 12), (3, 12), (7, 3)))
    with on_device(m64, a, b, c) as (pa, pb, pc):
        for start in (0, 16, 32):
            m64.gemm("no_trans", "trans", 5, 3, 4, 1, pa + start, 0, 12, pb + start, 0, 12, 1, pc + 12, 0, 0)
        m64.fully_connected(1, 3, 12, pa, pb, pc, pc + 72)
        c[1:6] += a @ b.T
        c[0] = a[0] @ b.T + c[6]
        assert_exact(read_like(m64, pc, c), c)


def vectors(ctx, rng, count, make):
    dtype, length = pick(rng, [*floats_of(ctx) * 2, *SIGNED]), pick(rng, [0, 1, 7, 64, 333, 333, 5000])
    return [make(rng, length, dtype) for _ in range(count)]


@given(rng=rngs)
def test_eltwise(each_ctx, rng):
    arrays, operation = vectors(each_ctx, rng, 3, wild), pick(rng, list(OPERATIONS))
    (a, b, _), into, (alpha0, alpha1, beta) = arrays, rng.integers(3), (scalar(rng) for _ in range(3))
    with on_device(each_ctx, *arrays) as pointers:
        arguments = alpha0, pointers[0], alpha1, pointers[1], beta, pointers[into]
        each_ctx.elementwise(operation, a.size, *arguments, dtype=TYPES[a.dtype])
        found = read_like(each_ctx, pointers[into], a)
    expected = blend(OPERATIONS[operation](times(alpha0, a), times(alpha1, b)), beta, arrays[into])
    assert_exact(found, expected, signed_zeros=operation.name in ("ADD", "MUL"))


@given(rng=rngs)
def test_activation(each_ctx, rng):
    arrays, into, alpha, beta = vectors(each_ctx, rng, 2, tame), rng.integers(2), scalar(rng), scalar(rng)
    x, old = arrays[0], arrays[into]
    function = pick(rng, list(FUNCTIONS) if x.dtype.kind == "f" else [NONE, RELU])
    with on_device(each_ctx, *arrays) as pointers:
        each_ctx.activation(function, x.size, alpha, pointers[0], beta, pointers[into], dtype=TYPES[x.dtype])
        found = read_like(each_ctx, pointers[into], x)
    if function in (NONE, RELU):
        assert_exact(found, blend(times(alpha, FUNCTIONS[function](x)), beta, old), signed_zeros=False)
    else:
        terms = alpha * FUNCTIONS[function](x.astype(float)), beta * old.astype(float)
        assert_within(found, sum(terms), 1e-5 * abs(terms[0]) + sum_bound(0, sum(map(abs, terms))))


@given(rng=rngs)
def test_deactivation(each_ctx, rng):
    arrays, into, alpha, beta = vectors(each_ctx, rng, 4, wild), rng.integers(4), scalar(rng), scalar(rng)
    y, dy = arrays[:2]
    function = pick(rng, list(SLOPES) if y.dtype.kind == "f" else [NONE, RELU])
    with on_device(each_ctx, *arrays) as pointers:
        each_ctx.deactivation(
            function, y.size, alpha, *pointers[:3], beta, pointers[into], dtype=TYPES[y.dtype]
        )
        found = read_like(each_ctx, pointers[into], y)
    expected = blend(times(alpha, dy) * SLOPES[function](times(1, y)), beta, arrays[into])
    assert_exact(found, expected, signed_zeros=False)


@given(rng=rngs)
def test_transpose(each_ctx, rng):
    m, n = (pick(rng, [0, 1, 2, 7, 16, 33, 150]) for _ in range(2))
    x = wild(rng, (m, n), pick(rng, list(TYPES)))
    with on_device(each_ctx, x, x) as (src, dest):
        each_ctx.transpose(m, n, src, dest, dtype=TYPES[x.dtype])
        assert read_like(each_ctx, dest, x.T).tobytes() == x.T.tobytes()


GOOD_GEMM = {"trans_a": 0, "trans_b": 0, "m": 2, "n": 2, "k": 2, "alpha": 1, "beta": 0}
GOOD_GEMM |= {
    f"{field}{matrix}": value for matrix in "abc" for field, value in (("type_", "int32"), ("ld", 0))
}


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda p: {"m": -1}, InvalidError, "m must"),
        (lambda p: {"k": 2.0}, InvalidError, "k must"),
        (lambda p: {"trans_b": DataType.FP16}, InvalidError, "trans_b"),
        (lambda p: {"type_a": 5}, InvalidError, "type_a"),
        (lambda p: {"lda": 1}, InvalidError, "lda"),
        (lambda p: {"ldc": 3}, InvalidError, "c would be accessed"),
        (lambda p: {"alpha": np.nan}, InvalidError, "alpha"),
        (lambda p: {"beta": "0"}, InvalidError, "beta"),
        (lambda p: {"b": p + 2}, InvalidError, "b must be aligned"),
        (lambda p: {"a": None}, InvalidError, "a must be a device pointer"),
        (lambda p: {"c": p}, InvalidError, "c overlaps a"),
        (lambda p: {"bias": p + 40}, InvalidError, "c overlaps bias"),
        (lambda p: {"precision": "exact"}, InvalidError, "precision"),
        (lambda p: {"activation": "tanh"}, NotSupportedError, "activation"),
        (lambda p: {"type_a": "fp32"}, NotSupportedError, "type_a"),
        (lambda p: {"type_a": 0, "type_b": 0}, NotSupportedError, "type_c"),
        (lambda p: {"type_c": 0}, NotSupportedError, "m64"),
    ],
)
def test_a_bad_gemm_names_the_argument_and_changes_nothing(m16, change, error, message):
    data = np.arange(12, dtype=np.int32)
    with on_device(m16, data) as (p,):
        with pytest.raises(error, match=message):
            m16.gemm(**GOOD_GEMM | {"a": p, "b": p + 16, "c": p + 32} | change(p))
        assert_exact(read_like(m16, p, data), data)


def test_a_call_that_passed_is_refused_once_an_argument_goes_wrong(new_m16):
    m16 = new_m16

    def call(pointer, length=64):
        m16.activation(RELU, length, 1, pointer, 0, pointer, dtype="int8")

    pointer = m16.malloc(64)
    call(pointer)
    with pytest.raises(InvalidError, match="length must be an integer"):
        call(pointer, 64.0)
    m16.free(pointer)
    with pytest.raises(InvalidError, match="already freed"):
        call(pointer)
    with on_device(m16, np.zeros(63, np.int8)) as (shorter,):
        assert int(shorter) == int(pointer)
        with pytest.raises(InvalidError, match="outside its allocation"):
            call(shorter)


def test_a_call_that_differs_only_in_the_sign_of_a_zero_is_another_call(m64):
    ones = np.ones(3, np.float32)
    with on_device(m64, ones, ones) as (src, dest):
        for alpha in (0.0, -0.0):
            m64.activation(NONE, 3, alpha, src, 0, dest)
            assert_exact(read_like(m64, dest, ones), ones * alpha)


def test_a_destination_may_be_a_source_but_not_part_of_one(m16):
    with on_device(m16, np.zeros(9, np.int8)) as (p,):
        for misuse in (
            lambda: m16.activation(RELU, 8, 1, p, 0, p + 1, dtype="int8"),
            lambda: m16.eltwise("add", 8, 1, p + 1, 1, p, 0, p + 1, dtype="int8"),
            lambda: m16.transpose(3, 3, p, p, dtype="int8"),
        ):
            with pytest.raises(InvalidError, match="overlaps"):
                misuse()


def test_calls_on_most_of_the_memory_need_no_whole_copy():
    rng = np.random.default_rng(0)
    a, b, c = (tame(rng, shape, np.int8) for shape in ((200, 2), (2, 220), (200, 220)))
    with polaris.create_context("sim:m16?memory=65536") as ctx, on_device(ctx, a, b, c) as (pa, pb, pc):
        ctx.gemm(0, 0, 200, 220, 2, 2.0**-8, pa, "int8", 0, pb, "int8", 0, 1, pc, "int8", 0)
        expected = blend(times(2.0**-8, golden.matmul_sums(a, b)), 1, c)
        ctx.memcpy_2d("device_to_device", 200, 110, pc, 220, pc + 110, 220)
        assert_exact(read_like(ctx, pc, c), np.tile(expected[:, 110:], 2))


def test_a_product_goes_in_blocks_if_its_working_copies_have_no_room():
    """`a` is split into bytes in device memory, which holds it only once."""
    rng = np.random.default_rng(0)
    a, b, c = tame(rng, (99, 200), np.int16), tame(rng, (200, 2), np.int8), np.zeros((99, 2), np.int32)
    with polaris.create_context("sim:m16?memory=65536") as ctx, on_device(ctx, a, b, c) as (pa, pb, pc):
        ctx.gemm(0, 0, 99, 2, 200, 1, pa, "int16", 0, pb, "int8", 0, 0, pc, "int32", 0)
        assert_exact(read_like(ctx, pc, c), golden.matmul_sums(a, b))
