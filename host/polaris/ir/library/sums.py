"""Sums of products on the systolic array that never wrap, though its accumulators have only 32 bits.

Where a sum could overflow, an operand is cut into fields of a few bits, and each field has a sum of its own.
The array multiplies bytes anyway, so fields of 8 bits cost it nothing more.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from polaris import ir
from polaris.ir import Combine, Node, Requantization, Window
from polaris.ir.library.wide import WORD_BOUND, Wide, bit_field, reach

_FIELD_BITS = (8, 4, 2, 1)

Sums = Callable[..., Node]
"""`ir.product`, or a `Convolving`. Results have the channels last."""


class Convolving(NamedTuple):
    """`ir.convolution`, with a layer's geometry filled in."""

    window: Window
    groups: int = 1

    def __call__(self, x: Node, w: Node, bias: Node | None, dtype: DTypeLike, **options: Any) -> Node:
        return ir.convolution(x, w, bias, dtype, self.window, groups=self.groups, **options)


class _Field(NamedTuple):
    """Some bits of every element of an operand, with the same bits of its zero point."""

    node: Node
    zero: int
    shift: int


def summed_axes(sums: Sums, w: Node) -> tuple[int, ...]:
    """The axes of the weights that each sum runs over."""
    return (1, 2, 3) if isinstance(sums, Convolving) else (w.ndim - 2,)


def greatest_sum(sums: Sums, x: Node, w: Node, zeros: Sequence[int]) -> int:
    """No sum of `(x - zeros[0]) * (w - zeros[1])` is further than this from zero."""
    axes = summed_axes(sums, w)
    if w.data is None:
        weight = math.prod(w.shape[axis] for axis in axes) * reach(w.dtype, zeros[1])
    else:
        weight = int(abs(w.data.astype(np.int64) - zeros[1]).sum(axes).max(initial=0))
    return reach(x.dtype, zeros[0]) * weight


def exact_sums(sums: Sums, x: Node, w: Node, zeros: Sequence[int], bias: Node | None = None) -> Wide:
    """The sums of `(x - zeros[0]) * (w - zeros[1])`, and a bias. That may be int64 if it is a constant."""
    if bias is None:
        offsets = Wide.constant(0)
    else:
        offsets = Wide.of(bias) if bias.data is None else Wide.constant(bias.data.astype(object))

    def summed(data: _Field, weights: _Field, start: Node | None = None) -> Node:
        requantization = Requantization(data.zero, weights.zero)
        return sums(data.node, weights.node, start, np.int32, requantization=requantization)

    bound = greatest_sum(sums, x, w, zeros)
    if bound + offsets.bound < WORD_BOUND:
        start = bias if bias is None or bias.data is None else ir.constant(bias.data, np.int32)
        return Wide.of(summed(_Field(x, zeros[0], 0), _Field(w, zeros[1], 0), start), bound + offsets.bound)

    depth = math.prod(w.shape[axis] for axis in summed_axes(sums, w))

    def fits(x_bits: int | None, w_bits: int | None) -> bool:
        data = reach(x.dtype, zeros[0]) if x_bits is None else (1 << x_bits) - 1
        weights = bound // reach(x.dtype, zeros[0]) if w_bits is None else depth * ((1 << w_bits) - 1)
        return data * weights < WORD_BOUND

    def cost(widths: Sequence[int | None]) -> tuple[int, int]:
        """The array's passes, and then the number of sums."""
        counts = [
            (node.dtype.itemsize * 8 // (bits or 8), bits) for node, bits in zip((x, w), widths, strict=True)
        ]
        return math.prod(n for n, _ in counts), math.prod(n for n, bits in counts if bits)

    choices = [widths for widths in itertools.product((None, *_FIELD_BITS), repeat=2) if fits(*widths)]
    x_bits, w_bits = min(choices, key=cost)
    pairs = itertools.product(_fields(x, zeros[0], x_bits), _fields(w, zeros[1], w_bits))
    total = functools.reduce(operator.add, (Wide.of(summed(a, b), shift=a.shift + b.shift) for a, b in pairs))
    return Wide(total.parts, bound) + offsets


def exact_total(x: Node, axes: Sequence[int], zero: int) -> Wide:
    """The sum of `x - zero` over `axes`."""
    count, width = math.prod(x.shape[axis] for axis in axes), 8 * x.dtype.itemsize
    bits = ((WORD_BOUND - 1) // count + 1).bit_length() - 1
    total = Wide.constant(-count * zero)
    for start in range(0, width, bits):
        field = functools.partial(bit_field, start=start, stop=start + bits if start + bits < width else None)
        total += Wide.of(ir.reduce(Combine.SUM, [x], axes, np.int32, term=field), shift=start)
    return Wide(total.parts, count * reach(x.dtype, zero))


def _fields(x: Node, zero: int, bits: int | None) -> list[_Field]:
    """The last has the sign. Without `bits`, the operand is one field."""
    width = 8 * x.dtype.itemsize
    if bits is None or bits == width:
        return [_Field(x, zero, 0)]
    fields = []
    for start in range(0, width, bits):
        stop = start + bits if start + bits < width else None
        dtype, mask = (np.uint8, (1 << bits) - 1) if stop else (f"{x.dtype.kind}1", -1)
        if x.data is None:
            node = ir.elementwise(functools.partial(bit_field, start=start, stop=stop), [x], dtype)
        else:
            node = ir.constant((x.data.astype(np.int64) >> start) & mask, dtype)
        fields.append(_Field(node, (zero >> start) & mask, start))
    return fields
