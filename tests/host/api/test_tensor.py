"""Tensors against NumPy's arrays: upload, views, assignment, operators."""

import operator

import numpy as np
import pytest
from hypothesis import given

from polaris import InvalidError, Quant, ops
from tests.support.cases import (
    BOOL,
    FLOATS,
    INTEGERS,
    assert_exact,
    broadcastable,
    floats_of,
    pick,
    random_shape,
    read_like,
    rngs,
    scattered,
    tame,
    wild,
)

EVERY_TYPE = [*FLOATS, *INTEGERS, BOOL]


def random_index(rng, shape):
    def item(count):
        ends = [pick(rng, [None, None, int(rng.integers(-count - 1, count + 2))]) for _ in range(2)]
        return pick(
            rng,
            [
                int(rng.integers(-count, count)),
                slice(None),
                *[slice(*ends, pick(rng, [1, 1, 2, -1, -3]))] * 2,
            ],
        )

    items = [item(count) for count in shape]
    first, last = sorted(rng.integers(0, len(shape) + 1, 2))
    items[first:last] = [...]
    if len(shape) < 6 and rng.random() < 0.3:
        items.insert(rng.integers(len(items) + 1), None)
    return tuple(items)


@given(rng=rngs)
def test_views_and_copies_are_numpys(each_ctx, rng):
    array = wild(rng, random_shape(rng, 3000, most_rank=6), pick(rng, EVERY_TYPE))
    tensor = each_ctx.tensor(array.astype(array.dtype.newbyteorder(pick(rng, "<>")), order=pick(rng, "CF")))
    index = random_index(rng, array.shape)
    array, tensor = array[index], tensor[index]
    axes = rng.permutation(array.ndim)
    array, tensor = array.transpose(axes), tensor.transpose(axes)
    assert_exact(tensor, array)
    assert_exact(tensor.copy(), array)
    if array.size:
        shape = pick(rng, [(-1,), array.shape[::-1], (*array.shape[:1], 1, -1)])
        assert_exact(tensor.reshape(shape), array.reshape(shape))
        is_view = tensor.reshape(shape)._storage is tensor._storage
        assert is_view == np.shares_memory(array.reshape(shape), array)


@given(rng=rngs)
def test_assignment(each_ctx, rng):
    array = tame(rng, random_shape(rng, 3000), pick(rng, EVERY_TYPE))
    tensor, index = scattered(each_ctx, rng, array), random_index(rng, np.shape(array))
    array = np.array(array)
    value = np.asarray(tame(rng, broadcastable(rng, array[index].shape), array.dtype))
    for given_value, expected in ((value, value), (1, 1), (scattered(each_ctx, rng, value), value)):
        tensor[index], array[index] = given_value, expected
        assert_exact(tensor, array)


def test_assignment_between_overlapping_views(m16):
    array = np.arange(40_000, dtype=np.int16).reshape(200, 200)
    tensor = m16.tensor(array)
    for x in (array, tensor):
        x[1:] = x[:-1]
        x[...] = x.T
        x[::2] += x[1::2]
        x[:, 0] = x[None, :, 1].astype(np.int8)
    assert_exact(tensor, array)


@given(rng=rngs)
def test_astype(each_ctx, rng):
    dtypes = [*floats_of(each_ctx), *INTEGERS, BOOL]
    source, target = pick(rng, dtypes), pick(rng, dtypes)
    array = wild(rng, random_shape(rng), source)
    with np.errstate(all="ignore"):
        expected = array.astype(target)
        if source.kind == "f" and target.kind in "iu":
            limits = np.iinfo(target)
            expected = np.clip(np.nan_to_num(array.astype(float)), limits.min, limits.max).astype(target)
    assert_exact(scattered(each_ctx, rng, array).astype(target), expected)


@given(rng=rngs)
def test_concatenate_and_pad(each_ctx, rng):
    shape, dtype = random_shape(rng, least_rank=1), pick(rng, EVERY_TYPE)
    axis = int(rng.integers(len(shape)))
    parts = [tame(rng, (*shape[:axis], rng.integers(4), *shape[axis + 1 :]), dtype) for _ in range(3)]
    joined = ops.concatenate([scattered(each_ctx, rng, part) for part in parts], axis - len(shape))
    assert_exact(joined, np.concatenate(parts, axis))
    widths = pick(rng, [1, (0, 2), rng.integers(0, 3, (len(shape), 2))])
    assert_exact(ops.pad(joined, widths, 1), np.pad(np.concatenate(parts, axis), widths, constant_values=1))


def test_quantized_tensors_take_real_values(m16):
    quant = Quant(0.5, 10)
    tensor = m16.tensor([0.25, -1.0, 1e9], quant)
    assert tensor.numpy().tolist() == [11, 8, 127] and tensor[1:].quant == quant
    assert ops.pad(tensor, (1, 0)).numpy().tolist() == [10, 11, 8, 127]
    tensor[0], tensor[2:] = 2, m16.tensor([3], Quant(1))
    assert ops.concatenate([tensor, m16.tensor([1], Quant(2))]).numpy().tolist() == [14, 8, 16, 14]


def test_a_scale_for_each_index_follows_its_axis(m16):
    tensor = m16.tensor(np.ones((2, 3, 4)), Quant([1, 0.5, 0.25], axis=1))
    assert tensor[0, ::-2].quant == Quant([0.25, 1], axis=0) and tensor[:, 1].quant == Quant(0.5)
    assert tensor.transpose(1, 2, 0).quant.axis == 0 and tensor.reshape(1, 2, 3, 2, 2).quant.axis == 2
    with pytest.raises(InvalidError, match="does not keep axis 1"):
        tensor.reshape(6, 4)


def test_operators(m64):
    a, b = np.float32([[1, -2], [3, 4]]), np.float32([0.5, 4])

    def formula(a, b):
        mask = ~(a > b) & (a != 1) | (3 == a) ^ (b <= 0)
        return -abs(a) + 2 * b - (1 - a) @ a, mask, (a >= b).any(), a.sum(axis=0), np.sum(a), a.argmax()

    for found, expected in zip(formula(m64.tensor(a), m64.tensor(b)), formula(a, b), strict=True):
        np.testing.assert_array_equal(found.numpy(), expected)
    np.testing.assert_allclose(
        (a / m64.tensor(b) + np.float32(1) / m64.tensor(a)).numpy(), a / b + 1 / a, 2e-5
    )


def test_what_python_asks_of_a_tensor(m16):
    tensor = m16.tensor([[1, 2], [3, 4]])
    assert (len(tensor), tensor.dtype, [int(row[0]) for row in tensor]) == (2, np.int32, [1, 3])
    assert tensor[0, 0] and float(tensor[1, 1]) == 4 and tensor not in (None, "text")
    assert repr(tensor) == "Tensor([[1, 2],\n        [3, 4]], shape=(2, 2), dtype=int32)"
    assert repr(m16.zeros((99, 9), np.int8)) == "Tensor(shape=(99, 9), dtype=int8)"
    assert read_like(m16, tensor[1].ptr, np.int32([0, 0])).tolist() == [3, 4]
    assert_exact(m16.zeros((3, 5)), np.zeros((3, 5), np.float32))
    assert f"{tensor[1, 0]:03}" == "003" and (+tensor).tolist() == [[1, 2], [3, 4]]
    assert tensor.T.flatten().tolist() == [1, 3, 2, 4] and tensor.ravel().ptr == tensor.ptr
    assert tensor[None, :1].squeeze().shape == (2,) and tensor[None, :1].squeeze(-2).shape == (1, 2)


def test_host_data_stands_for_a_condition_or_a_bias(m64):
    x = m64.tensor(np.float16([[1, 2]]))
    assert_exact(ops.where([True, False], x, 7), np.float16([[1, 7]]))
    assert_exact(ops.matmul(x.T, x, [10, 20]), np.float16([[11, 22], [12, 24]]))


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda ctx, t: ctx.tensor([1 << 31]), "2147483648, which does not fit int32"),
        (lambda ctx, t: ctx.tensor([1e39]), "does not fit float32"),
        (lambda ctx, t: ctx.tensor(np.uint8([200]), Quant(1)), "200, which does not fit int8"),
        (lambda ctx, t: ctx.tensor(np.uint8([20]), Quant(1)), "is uint8, and .* is stored as int8"),
        (lambda ctx, t: ctx.tensor([np.nan], Quant(1)), "NaN"),
        (lambda ctx, t: ctx.tensor([1j]), "complex"),
        (lambda ctx, t: ctx.tensor([[1], [1, 2]]), "array"),
        (lambda ctx, t: ctx.tensor([1], 0.5), "quant must be a Quant"),
        (lambda ctx, t: ctx.tensor(np.zeros([1] * 7)), "highest rank is 6"),
        (lambda ctx, t: ctx.empty((1 << 20, 1 << 20), np.int8), "elements"),
        (lambda ctx, t: ctx.zeros(-1, np.int8), "shape"),
        (lambda ctx, t: t[2], "out of range"),
        (lambda ctx, t: t[0, 0, 0], "too many"),
        (lambda ctx, t: t[::0], "index"),
        (lambda ctx, t: t.reshape(4, -1), "shape"),
        (lambda ctx, t: t.transpose(0, 0), "twice"),
        (lambda ctx, t: t.astype(np.complex64), "dtype"),
        (lambda ctx, t: t.__setitem__(0, [1, 2]), "broadcast"),
        (lambda ctx, t: t.__setitem__(0, 128), "does not fit"),
        (lambda ctx, t: bool(t), "not one value"),
        (lambda ctx, t: t + 0.5, "cannot hold"),
        (lambda ctx, t: (t > 1) + 1, "bool and a number"),
        (lambda ctx, t: t < 1 << 2000, "b must be within"),
        (lambda ctx, t: ctx.tensor([1], Quant(0.1)) + 1e30, "b is 1e.30, which is too large"),
        (lambda ctx, t: 1e7 * ctx.tensor([1], Quant(0.1)), "a is .* too large"),
        (lambda ctx, t: t.squeeze(0), "one element"),
        (lambda ctx, t: t + t.T, "broadcast"),
        (lambda ctx, t: t + ctx.tensor([1]), "int8.*int32"),
        (lambda ctx, t: t + ctx.tensor([1], Quant(1)), "quantized"),
        (lambda ctx, t: ops.concatenate([t, t.T]), "tensors"),
        (lambda ctx, t: ops.concatenate([]), "tensors"),
        (lambda ctx, t: ops.pad(t, -1), "pad_width"),
        (lambda ctx, t: ops.relu([1]), "x must be a Tensor"),
    ],
)
def test_a_misuse_names_its_cause_and_changes_nothing(m16, misuse, message):
    array = np.int8([[1, 2, 3], [4, 5, 6]])
    tensor = m16.tensor(array)
    with pytest.raises(InvalidError, match=message):
        misuse(m16, tensor)
    assert_exact(tensor, array)


def test_logical_operators_work_in_place(m16):
    array, other = np.array([[True, True], [False, False]]), np.array([True, False])
    for operation in (operator.iand, operator.ior, operator.ixor):
        tensor = m16.tensor(array)
        assert operation(tensor, m16.tensor(other)) is tensor
        assert_exact(tensor, operation(array.copy(), other))


def test_a_quantized_tensor_means_its_real_values(m16):
    x, other = m16.tensor([1.0, -2.0], Quant(0.5, 3)), Quant(0.25, 100, np.uint8)
    assert (
        m16.tensor(x, other).tolist() == [104, 92] and m16.tensor([x, x], other).tolist() == [[104, 92]] * 2
    )
    assert m16.tensor(x).quant == x.quant and m16.tensor(x).tolist() == m16.tensor(x, x.quant).tolist() == [
        5,
        -1,
    ]
    assert m16.tensor([x[0], x[1]]).tolist() == [1.0, -2.0]


def test_a_bias_of_another_scale_means_its_real_values(m16):
    x, bias = m16.tensor([[1.0]], Quant(0.5)), m16.tensor([3.0], Quant(1, 0, np.int32))
    assert ops.matmul(x, x, bias, out_quant=Quant(1)).item() == 4


def test_assigned_numbers_are_real_values_and_integer_arrays_are_stored_ones(m16):
    tensor = m16.zeros((3, 2), quant=Quant(0.5, 10))
    for value, code in (
        ([2, 2], 14),
        (((2,),) * 3, 14),
        (range(1, 2), 12),
        ([2, 2.0], 14),
        (np.array([2, 2]), 2),
    ):
        tensor[:] = value
        assert_exact(tensor, np.full((3, 2), code, np.int8))
    with pytest.raises(InvalidError, match="mixes"):
        tensor[:2] = [np.array([1, 1]), [2, 2]]
    assert m16.tensor([2, 2], tensor.quant).tolist() == [2, 2]


def test_an_assigned_row_takes_the_scale_of_each_row_that_it_fills(m16):
    tensor = m16.zeros((2, 2), quant=Quant([1, 0.5], axis=0))
    for value in ([2, 4], np.float32([2, 4]), m16.tensor([2, 4], Quant(1))):
        tensor[...] = 0
        tensor[...] = value
        assert tensor.tolist() == [[2, 4], [4, 8]]
