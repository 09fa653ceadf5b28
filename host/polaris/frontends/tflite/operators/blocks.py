"""Operators that repeat or interleave blocks. Each splits some axes in two, and orders the parts anew."""

import itertools
import math

from polaris import ir
from polaris._errors import InvalidError
from polaris.frontends.tflite.call import Call, Operand
from polaris.frontends.tflite.checks import of_rank, positive, stored_zero
from polaris.frontends.tflite.operators.arrange import moved
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node


@translates("TILE")
def tile(op: Call) -> Node:
    x, listed = op.operands(2)
    pairs = list(zip(listed.integers(len(x.shape)), x.shape, strict=True))
    spaced = moved(op, x).reshape([n for count in x.shape for n in (1, count)])
    return spaced.broadcast_to(list(itertools.chain(*pairs))).reshape(
        [times * count for times, count in pairs]
    )


def _blocks(op: Call) -> tuple[Operand, list[int], list[tuple[int, int]]]:
    """The input, and for each spatial axis the block and the margins before and after."""
    x, listed, margins = op.operands(3)
    block, widths = listed.integers(), margins.integers(2 * listed.size)
    if not 0 < len(block) < len(x.shape) or min(block) < 1 or min(widths) < 0:
        raise InvalidError(f"blocks of {block} with margins of {widths} do not fit the shape {x.shape}")
    return x, block, list(zip(widths[::2], widths[1::2], strict=True))


@translates("SPACE_TO_BATCH_ND")
def space_to_batch(op: Call) -> Node:
    x, block, margins = _blocks(op)
    rank, inner = len(block), x.shape[1 + len(block) :]
    padded = ir.pad(moved(op, x), [(0, 0), *margins, *[(0, 0)] * len(inner)], stored_zero(op.output))
    sizes, rests = zip(*map(divmod, padded.shape[1:], block), strict=True)
    if any(rests):
        raise InvalidError(f"blocks of {block} do not divide {padded.shape}")
    split = padded.reshape([x.shape[0], *itertools.chain(*zip(sizes, block, strict=True)), math.prod(inner)])
    order = [*range(2, 2 * rank + 1, 2), 0, *range(1, 2 * rank + 2, 2)]
    return split.transpose(order).reshape([x.shape[0] * math.prod(block), *sizes, *inner])


@translates("BATCH_TO_SPACE_ND")
def batch_to_space(op: Call) -> Node:
    x, block, margins = _blocks(op)
    rank, sizes, inner = len(block), x.shape[1 : 1 + len(block)], x.shape[1 + len(block) :]
    count, rest = divmod(x.shape[0], math.prod(block))
    if rest:
        raise InvalidError(f"blocks of {block} do not divide {x.shape[0]} batches")
    split = moved(op, x).reshape([*block, count, *sizes, math.prod(inner)])
    order = [rank, *(at for axis in range(rank) for at in (rank + 1 + axis, axis)), 2 * rank + 1]
    whole = split.transpose(order).reshape([count, *map(math.prod, zip(sizes, block, strict=True)), *inner])
    return whole[(slice(None), *(slice(before, -after or None) for before, after in margins))]


@translates("DEPTH_TO_SPACE")
def depth_to_space(op: Call) -> Node:
    (x,), (block,) = op.operands(1), positive(op, "block_size")
    count, height, width, depth = of_rank(x, 4)
    if depth % block**2:
        raise InvalidError(f"{depth} channels do not fill blocks of {block} x {block}")
    split = moved(op, x).reshape([count, height, width, block, depth // block])
    return split.transpose((0, 1, 3, 2, 4)).reshape([count, height * block, width * block, depth // block**2])


@translates("SPACE_TO_DEPTH")
def space_to_depth(op: Call) -> Node:
    (x,), (block,) = op.operands(1), positive(op, "block_size")
    count, height, width, depth = of_rank(x, 4)
    if height % block or width % block:
        raise InvalidError(f"blocks of {block} do not divide {x.shape}")
    split = moved(op, x).reshape([count, height // block, block, width // block, block * depth])
    return split.transpose((0, 1, 3, 2, 4)).reshape(
        [count, height // block, width // block, depth * block**2]
    )
