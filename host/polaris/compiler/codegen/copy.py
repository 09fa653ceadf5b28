"""Copies, fills and pads arrays. DMA moves runs of adjacent elements, and the vector engine the rest."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from polaris.compiler.codegen import vector
from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.transfer import transfer
from polaris.compiler.view import View, merge_axes

_BUFFERS = 3
"""One being loaded, one being stored, and one to hide the memory's latency between the two."""

_PATTERN_BYTES = 4096


def copy(program: Program, source: View, destination: View) -> None:
    """`destination[...] = source`, for views of one element size, anywhere, that share no bytes."""
    if destination.size == 0:
        return
    destination, source = _in_memory_order(destination, source.broadcast_to(destination.shape))
    scattered = {source.strides[-1:], destination.strides[-1:]} - {(), (source.dtype.itemsize,)}
    if scattered or (source.on_chip and destination.on_chip):
        vector.copy(program, source, destination)
    elif source.on_chip or destination.on_chip:
        transfer(program, source, destination)
    else:
        _relay(program, source, destination)


def move(program: Program, source: View, destination: View) -> None:
    """Copies a run of bytes in device memory that may overlap its destination, as `memmove`."""
    _relay(program, source, destination, backwards=destination.address > source.address)


def fill(program: Program, destination: View, value: ArrayLike) -> None:
    """Sets every element to one stored value."""
    if destination.size == 0:
        return
    (destination,) = _in_memory_order(destination)
    dtype = destination.dtype
    count = min(
        destination.size, _PATTERN_BYTES // dtype.itemsize, program.scratchpad.room_bytes // dtype.itemsize
    )
    pattern = program.constant(np.full(max(count, 1), value, dtype))

    def spread(source: View) -> None:
        for tile in tiles(destination.shape, source.size):
            part = destination[tile]
            transfer(program, View.packed(source.space, source.address, part.shape, dtype), part)

    if destination.on_chip:
        spread(pattern)
        return
    with program.borrow(pattern.shape, dtype) as staged:
        transfer(program, pattern, staged)
        spread(staged)


def pad(program: Program, source: View, destination: View, before: Sequence[int], value: ArrayLike) -> None:
    """Copies `source` into `destination`, `before[axis]` along each axis, and fills the rest with `value`."""
    inside: tuple[slice, ...] = ()
    for start, count in zip(before, source.shape, strict=True):
        fill(program, destination[(*inside, slice(start))], value)
        fill(program, destination[(*inside, slice(start + count, None))], value)
        inside += (slice(start, start + count),)
    copy(program, source, destination[inside])


def tiles(shape: Sequence[int], most_elements: int) -> Iterator[tuple[slice, ...]]:
    """Cuts an array into blocks of at most `most_elements`, in row-major order, keeping inner axes whole."""
    steps = [max(most_elements // math.prod(shape[axis + 1 :]), 1) for axis in range(len(shape))]
    return itertools.product(
        *(
            [slice(at, at + step) for at in range(0, count, step)]
            for count, step in zip(shape, steps, strict=True)
        )
    )


def _in_memory_order(first: View, *others: View) -> list[View]:
    """The views with their axes turned, ordered and merged so that `first` is walked from low to high."""
    forwards = tuple(slice(None, None, -1 if stride < 0 else 1) for stride in first.strides)
    order = sorted(range(len(first.shape)), key=lambda axis: -abs(first.strides[axis]))
    return merge_axes(*(view[forwards].transpose(order) for view in (first, *others)))


def _relay(program: Program, source: View, destination: View, *, backwards: bool = False) -> None:
    """Loads tiles into the scratchpad and stores them again, the two engines working at once."""
    if destination.size == 0:
        return
    config, dtype = program.config, source.dtype
    words = min(program.scratchpad.room_bytes // _BUFFERS, config.bank_bytes) // config.bus_bytes
    count = min(words * config.bus_bytes // dtype.itemsize, source.size)
    order = list(tiles(source.shape, count))[:: -1 if backwards else 1]
    buffers = [program.scratchpad.take([count], dtype) for _ in order[:_BUFFERS]]
    for tile, buffer in zip(order, itertools.cycle(buffers)):
        staged = View.packed(buffer.space, buffer.address, source[tile].shape, dtype)
        transfer(program, source[tile], staged)
        transfer(program, staged, destination[tile])
    program.scratchpad.give_back(*buffers)
