"""Operators that repeat or interleave blocks. Keras writes them for upsampling and dilated convolutions."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from polaris._errors import InvalidError, NotSupportedError
from polaris._model.graph import Operator, Tensor
from polaris._model.operators.registry import MOVABLE, lowers, same_type
from polaris._model.steps import Kernel, Step
from polaris.compiler.codegen import copy
from polaris.compiler.codegen.program import Program
from polaris.compiler.view import View

_MAX_PHASES = 4096


@lowers("TILE")
def tile(op: Operator) -> Step:
    x, listed = op.operands(2)
    pairs = list(zip(listed.integers(len(x.shape)), x.shape, strict=True))
    same_type([x, op.result([times * count for times, count in pairs])], MOVABLE)

    def emit(program: Program, x: View, out: View) -> None:
        shape = tuple(itertools.chain(*pairs))
        repeated = replace(x, shape=shape, strides=tuple(step for own in x.strides for step in (0, own)))
        copy.copy(program, repeated, View.packed(out.space, out.address, shape, out.dtype))

    return Kernel([x], emit)


def _blocks(op: Operator) -> tuple[Tensor, list[int], list[int], list[int]]:
    """The input, and for each spatial axis the block and the margins before and after."""
    x, listed, margins = op.operands(3)
    block, widths = listed.integers(), margins.integers(2 * listed.size)
    if not 0 < len(block) < len(x.shape) or min(block) < 1 or min(widths) < 0:
        raise InvalidError(f"blocks of {block} with margins of {widths} do not fit the shape {x.shape}")
    if math.prod(block) > _MAX_PHASES:
        raise NotSupportedError(f"with blocks of over {_MAX_PHASES:,} elements")
    return x, block, widths[::2], widths[1::2]


def _phases(
    space: View, batches: View, block: Sequence[int], before: Sequence[int]
) -> Iterator[tuple[View, View, list[int]]]:
    """For each place in a block: its elements, its batches, and where in the batches the elements start."""
    count = space.shape[0]
    for index, phase in enumerate(itertools.product(*map(range, block))):
        starts = [divmod(at - skip, step) for at, skip, step in zip(phase, before, block, strict=True)]
        picked = (slice(first, None, step) for (_, first), step in zip(starts, block, strict=True))
        offsets = [0, *(-whole for whole, _ in starts), *[0] * (len(space.shape) - 1 - len(block))]
        yield space[(slice(None), *picked)], batches[index * count : (index + 1) * count], offsets


@lowers("SPACE_TO_BATCH_ND")
def space_to_batch(op: Operator) -> Step:
    x, block, before, after = _blocks(op)
    padded = [sum(parts) for parts in zip(x.shape[1:], before, after, strict=False)]
    sizes, rests = zip(*map(divmod, padded, block), strict=True)
    if any(rests):
        raise InvalidError(f"blocks of {block} do not divide {padded}")
    result = op.result([x.shape[0] * math.prod(block), *sizes, *x.shape[1 + len(block) :]])
    same_type([x, result], MOVABLE)
    value = result.quant.zero_point if result.is_quantized else 0

    def emit(program: Program, x: View, out: View) -> None:
        for elements, batches, offsets in _phases(x, out, block, before):
            copy.pad(program, elements, batches, offsets, value)

    return Kernel([x], emit)


@lowers("BATCH_TO_SPACE_ND")
def batch_to_space(op: Operator) -> Step:
    x, block, before, after = _blocks(op)
    count, rest = divmod(x.shape[0], math.prod(block))
    if rest:
        raise InvalidError(f"blocks of {block} do not divide {x.shape[0]} batches")
    sizes = [n * step - a - b for n, step, a, b in zip(x.shape[1:], block, before, after, strict=False)]
    same_type([x, op.result([count, *sizes, *x.shape[1 + len(block) :]])], MOVABLE)

    def emit(program: Program, x: View, out: View) -> None:
        for elements, batches, offsets in _phases(out, x, block, before):
            inside = (slice(at, at + n) for at, n in zip(offsets, elements.shape, strict=True))
            copy.copy(program, batches[tuple(inside)], elements)

    return Kernel([x], emit)
