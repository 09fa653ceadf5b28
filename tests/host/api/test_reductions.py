"""Reductions over any axes, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings

from polaris import InvalidError, NotSupportedError, Quant, ops
from polaris_sim import golden
from tests.support.cases import (
    BOOL,
    INTEGERS,
    assert_exact,
    assert_within,
    floats_of,
    pick,
    random_quant,
    random_shape,
    rngs,
    scattered,
    sum_bound,
    tame,
    wild,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def draw(rng, name):
    shape = random_shape(rng, pick(rng, [600, 600, 30_000]), most_rank=6)
    axes = tuple(axis - pick(rng, [0, len(shape)]) for axis in range(len(shape)) if rng.random() < 0.5)
    if name.startswith("arg"):
        axes = pick(rng, axes or [None])
    return shape, {"axis": pick(rng, [None, axes, axes, axes]), "keepdims": bool(rng.integers(2))}


@pytest.mark.parametrize("name", ["max", "min", "argmax", "argmin", "any", "all"])
@settings(max_examples=12)
@given(rng=rngs)
def test_exact_reductions(each_ctx, name, rng):
    shape, options = draw(rng, name)
    array = np.array(pick(rng, [tame, wild])(rng, shape, pick(rng, [*floats_of(each_ctx), *INTEGERS, BOOL])))
    if name in ("any", "all"):
        array[rng.random(shape) < (0.98 if name == "any" else 0.02)] = 0
    expected = np.asarray(getattr(np, name)(array, **options))
    found = getattr(ops, name)(scattered(each_ctx, rng, array), **options)
    assert_exact(found, expected.astype(np.int32) if "arg" in name else expected, signed_zeros=False)


@settings(max_examples=15)
@given(rng=rngs)
def test_integer_sums_and_products_wrap(each_ctx, rng):
    shape, options = draw(rng, "sum")
    array = np.asarray(tame(rng, shape, pick(rng, [*INTEGERS, BOOL])))
    assert_exact(ops.sum(scattered(each_ctx, rng, array), **options), array.sum(dtype=np.int32, **options))
    odd = np.asarray(array | array.dtype.type(1))
    assert_exact(ops.prod(scattered(each_ctx, rng, odd), **options), odd.prod(dtype=np.int32, **options))


@pytest.mark.parametrize("config", ["m64", "m256"])
@settings(max_examples=20)
@given(rng=rngs)
def test_float_sums_means_and_products(context, config, rng):
    ctx, (shape, options) = context(f"sim:{config}"), draw(rng, "sum")
    array = np.asarray(tame(rng, shape, pick(rng, [*floats_of(ctx) * 2, *INTEGERS, BOOL])))
    x, exact = scattered(ctx, rng, array), array.astype(float)
    terms = array.size // exact.sum(**options).size
    bound = sum_bound(terms, np.abs(exact).sum(**options))
    mean = ops.mean(x, **options)
    assert mean.dtype == (array.dtype if array.dtype.kind == "f" else np.float32)
    assert_within(mean, exact.mean(**options), bound / terms)
    if array.dtype.kind == "f":
        assert_within(ops.sum(x, **options), exact.sum(**options), bound)
        near_one = np.asarray(1 + array / 64)
        product = near_one.astype(float).prod(**options)
        assert_within(ops.prod(ctx.tensor(near_one), **options), product, sum_bound(terms, product))


@given(rng=rngs)
def test_quantized_reductions(each_ctx, rng):
    name, quant = pick(rng, ["mean", "mean", "mean", "max", "min", "argmax", "argmin"]), random_quant(rng)
    shape, options = draw(rng, name)
    stored = np.asarray(tame(rng, shape, quant.dtype))
    found = getattr(ops, name)(scattered(each_ctx, rng, stored, quant), **options)
    assert found.quant == (None if "arg" in name else quant)
    expected = (
        golden.mean(stored, quant, quant, **options)
        if name == "mean"
        else getattr(np, name)(stored, **options)
    )
    assert_exact(found, np.asarray(expected, found.dtype))


def test_empty_reductions_are_numpys(m64):
    array = np.zeros((3, 0), np.float32)
    for name in ("sum", "prod", "mean", "any", "all"):
        assert_exact(getattr(ops, name)(m64.tensor(array), 1), getattr(np, name)(array, 1))
    assert ops.max(m64.tensor(array), 0).shape == (0,)
    for name in ("max", "min", "argmax", "argmin"):
        with pytest.raises(InvalidError, match="no elements"):
            getattr(ops, name)(m64.tensor(array), 1)


def test_bad_arguments(m16):
    x = m16.tensor([[1, 2]])
    for axis in (2, (0, -2), 0.5):
        with pytest.raises(InvalidError, match="axis"):
            ops.sum(x, axis)
    with pytest.raises(InvalidError, match="axis"):
        ops.argmax(x, (0, 1))
    with pytest.raises(NotSupportedError, match="quantized"):
        ops.sum(m16.tensor([1], Quant(1)))
