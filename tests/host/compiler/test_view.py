"""Views, and the transfers between them, against NumPy's arrays."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.transfer import transfer
from polaris.compiler.target import Target
from polaris.compiler.view import ARENA, View
from polaris.isa import CONFIGS, Space


@st.composite
def views(draw):
    """A view, and an array of its elements' addresses."""
    shape = draw(arrays.array_shapes(max_dims=4, max_side=5))
    view = View.packed(ARENA, 1000, shape, np.int16)
    addresses = np.arange(1000, 1000 + view.size_bytes, 2).reshape(shape)
    index = tuple(draw(st.just(slice(None)) | st.slices(count)) for count in shape)
    order = draw(st.permutations(range(len(shape))))
    return view[index].transpose(order), addresses[index].transpose(order)


def addresses_of(view):
    return view.address + np.tensordot(view.strides, np.indices(view.shape), 1)


@settings(max_examples=100)
@given(views())
def test_slices_and_transposes(pair):
    view, addresses = pair
    np.testing.assert_array_equal(addresses_of(view), addresses)
    if view.size:
        assert view.span[1:] == (addresses.min(), addresses.max() + 2)
        assert view.is_packed == all(np.diff(addresses.ravel()) == 2)


@settings(max_examples=100)
@given(views().filter(lambda pair: pair[0].size))
def test_flattening_copies_only_where_it_must(pair):
    view, addresses = pair
    flat = view.reshape([view.size])
    assert (flat is not None) == (len(set(np.diff(addresses.ravel()))) <= 1)
    if flat:
        np.testing.assert_array_equal(addresses_of(flat), addresses.ravel())


@settings(max_examples=100)
@given(views())
def test_a_transfer_moves_each_byte_once(pair):
    view, addresses = pair
    program = Program(Target.benchmark(CONFIGS["m16"]))
    transfer(program, view, View.packed(Space.SCRATCHPAD, 0, view.shape, view.dtype))
    moves = [
        (
            load.chip_address + row * load.chip_stride + byte,
            load.device_address + row * load.device_stride + byte,
        )
        for _, load in program.jobs[0].commands
        for row, byte in np.ndindex(load.rows, load.row_bytes)
    ]
    assert sorted(moves) == list(enumerate(np.add.outer(addresses, [0, 1]).ravel()))
