"""Sinks transposes towards the outputs, where they meet and cancel.

A format that puts channels first has each convolution between two transposes. A transpose is only a view,
but the array and the lanes want adjacent elements, so each would cost a copy:

    conv -> to NCHW -> relu -> add -> to NHWC -> conv        becomes        conv -> relu -> add -> conv

A transposed tensor is followed as an `_Arrangement` of the node that holds its elements. An operator that
does not mind the order of axes is applied to that node instead, and its result is arranged in the same way.
Only an operator that does mind reads the view, and by then the order is usually the plain one again.

Reshapes are followed too, so a channel shuffle or a pixel shuffle costs the one copy that it must, and a
group normalization none. Sums of floats may come out in another order, which `Combine` allows.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from polaris._check import MAX_AXES
from polaris.ir import Graph, Node
from polaris.ir.operators import (
    Bitcast,
    Broadcast,
    Concatenation,
    Convert,
    Copy,
    Elementwise,
    Gather,
    Padding,
    Product,
    Reduction,
    Reshape,
    Slice,
    Softmax,
    Table,
    Transpose,
)
from polaris.ir.operators.base import broadcast

_Axes = tuple[tuple[int, ...], ...]


class _Arrangement(NamedTuple):
    """`base.reshape(factors)`, of which `axes[i]` lists those that make up axis `i`, the outermost first.

    NHWC images seen as NCHW have the axes `(0,), (3,), (1,), (2,)`, and once flattened `(0,), (3, 1, 2)`.
    """

    base: Node
    factors: tuple[int, ...]
    axes: _Axes

    @staticmethod
    def of(base: Node, axes: _Axes | None = None) -> "_Arrangement":
        return _Arrangement(
            base, base.shape, tuple((at,) for at in range(base.ndim)) if axes is None else axes
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(math.prod(self.factors[at] for at in axis) for axis in self.axes)

    @property
    def order(self) -> list[int]:
        return [at for axis in self.axes for at in axis]

    @property
    def moves_elements(self) -> bool:
        longer = [at for at in self.order if self.factors[at] != 1]
        return longer != sorted(longer)

    def transposed(self, order: Sequence[int]) -> "_Arrangement":
        return self._replace(axes=tuple(self.axes[axis] for axis in order))

    def reshaped(self, shape: Sequence[int]) -> "_Arrangement | None":
        """None if a new axis would end in the middle of a factor that it does not divide."""
        # A piece is keyed by where it lies: the place of its first factor, and its own place within those.
        runs = self._runs()
        pieces: list[list[tuple[tuple[int, int], int]]] = []
        cuts = 0
        for count in shape:
            pieces.append([])
            while count > 1:
                place, left = runs[0]
                taken = min(count, left)
                if count % taken or left % taken:
                    return None
                pieces[-1].append(((place, cuts), taken))
                count //= taken
                runs[:1] = [(place, left // taken)] if left > taken else []
                cuts += 1
        keys = _with_unit_axes([[key for key, _ in axis] for axis in pieces])
        sizes = dict(itertools.chain(*pieces))
        ranked = sorted(itertools.chain(*keys))
        factors = tuple(sizes.get(key, 1) for key in ranked)  # pyright: ignore
        return _Arrangement(self.base, factors, tuple(tuple(map(ranked.index, axis)) for axis in keys))

    def _runs(self) -> list[tuple[int, int]]:
        """The place and size of each factor, with those joined that follow one another in both orders."""
        longer = sorted(at for at in self.order if self.factors[at] != 1)
        runs: list[tuple[int, int]] = []
        previous = None
        for at in (at for at in self.order if at in longer):
            if previous is not None and longer.index(at) == longer.index(previous) + 1:
                runs[-1] = (runs[-1][0], runs[-1][1] * self.factors[at])
            else:
                runs.append((at, self.factors[at]))
            previous = at
        return runs


def _with_unit_axes(keys: Sequence[Sequence[tuple[int, ...]]]) -> list[Sequence[tuple[int, ...]]]:
    """Gives each axis of one element a place: first if it leads, else beside the axis after or before it."""
    filled = []
    for at, own in enumerate(keys):
        later, earlier = [axis[0] for axis in keys[at:] if axis], [axis[-1] for axis in keys[:at] if axis]
        if own:
            filled.append(own)
        elif not at or not (later or earlier):
            filled.append([(-1, at)])
        else:
            filled.append([(later[0][0], later[0][1] - 1, at) if later else (*earlier[-1], -len(keys) + at)])
    return filled


def sink_transposes(graph: Graph) -> Graph:
    has_any = any(isinstance(node.operator, Transpose) for node in graph.nodes)
    return graph.rewrite(_Sinker().rewritten) if has_any else graph


class _Sinker:
    def __init__(self) -> None:
        self._arrangements: dict[Node, _Arrangement] = {}
        self._views: dict[_Arrangement, Node] = {}

    def rewritten(self, node: Node, original: Node) -> Node:
        is_arranged = any(x in self._arrangements for x in node.inputs)
        if not (is_arranged or isinstance(node.operator, Transpose)) or not all(
            x.size for x in (node, *node.inputs)
        ):
            return node
        if isinstance(node.operator, Product):
            return self._product(node) or node
        sunk = self._sunk(node)
        return self._view(sunk) if sunk and len(sunk.factors) <= MAX_AXES else node

    def _sunk(self, node: Node) -> _Arrangement | None:
        first = self._arranged(node.inputs[0])
        match operator := node.operator:
            case Transpose(order):
                return first.transposed(order)
            case Reshape(shape):
                return first.reshaped(shape)
            case Bitcast() if node.shape == first.shape:
                return self._mapped(node)
            case Elementwise() | Table() | Convert() | Copy():
                return self._mapped(node)
            case Reduction():
                return self._reduced(node, operator)
            case Softmax() if first.axes[-1] == (len(first.factors) - 1,):
                return self._mapped(node)
            case Broadcast() if node.ndim == len(first.axes):
                return self._along_axes(node, first)
            case Slice() | Padding() | Gather():
                return self._along_axes(node, first) if node.inputs[0] in self._arrangements else None
            case Concatenation(axis):
                leader = self._leader(node.inputs)
                return leader and self._along_axes(node, leader, [axis])
        return None

    def _arranged(self, x: Node) -> _Arrangement:
        return self._arrangements.get(x) or _Arrangement.of(x)

    def _leader(self, nodes: Sequence[Node]) -> _Arrangement | None:
        """The arrangement that the others take: the one with the fewest factors, and then the largest."""
        arranged = [self._arrangements[x] for x in nodes if x in self._arrangements]
        return min(arranged, key=lambda x: (len(x.factors), -x.base.size), default=None)

    def _view(self, arrangement: _Arrangement) -> Node:
        """Equal arrangements share a node, and so any copy that it needs."""
        if arrangement not in self._views:
            base, order = arrangement.base, arrangement.order
            turned = (
                base.reshape(arrangement.factors).transpose(order) if arrangement.moves_elements else base
            )
            self._views[arrangement] = view = turned.reshape(arrangement.shape)
            if order != sorted(order) and view is not base and view.data is None:
                self._arrangements[view] = arrangement
        return self._views[arrangement]

    def _like(self, leader: _Arrangement, x: Node) -> Node:
        """`x` in the order of the leader's factors. An axis of several must be as long, or be 1."""
        shape = (1,) * (len(leader.axes) - x.ndim) + x.shape
        split = [
            count if len(axis) == 1 else 1 if count == 1 else leader.factors[at]
            for count, axis in zip(shape, leader.axes, strict=True)
            for at in axis
        ]
        own = self._arranged(x)
        if list(own.shape) != split:
            own = own.reshaped(split) or _Arrangement.of(x.reshape(split))
        return self._view(own.transposed([leader.order.index(at) for at in range(len(split))]))

    def _spanning(self, node: Node, shape: Sequence[int]) -> _Arrangement | None:
        return self._leader([x for x in node.inputs if x.shape == tuple(shape)])

    def _mapped(self, node: Node) -> _Arrangement | None:
        if not (leader := self._spanning(node, node.shape)):
            return None
        return _Arrangement.of(
            Node.of(node.operator, *(self._like(leader, x) for x in node.inputs)), leader.axes
        )

    def _reduced(self, node: Node, operator: Reduction) -> _Arrangement | None:
        if not (leader := self._spanning(node, broadcast(*(x.shape for x in node.inputs)))):
            return None
        gone = tuple(sorted(at for axis in operator.axes for at in leader.axes[axis]))
        kept = [at for at in range(len(leader.factors)) if at not in gone]
        result = Node.of(replace(operator, axes=gone), *(self._like(leader, x) for x in node.inputs))
        axes = (axis for at, axis in enumerate(leader.axes) if at not in operator.axes)
        return _Arrangement.of(result, tuple(tuple(map(kept.index, axis)) for axis in axes))

    def _along_axes(self, node: Node, leader: _Arrangement, changed: Sequence[int] = ()) -> _Arrangement:
        """For an operator that picks from or adds to some axes. Each of those must become a single factor."""
        operator = node.operator
        match operator:
            case Slice(ranges):
                changed = [axis for axis, count in enumerate(leader.shape) if ranges[axis] != range(count)]
            case Padding() | Broadcast():
                changed = [axis for axis, count in enumerate(leader.shape) if node.shape[axis] != count]
            case Gather(axis):
                changed = [axis]
        leader = _merged(leader, changed)
        places = {leader.axes[axis][0]: axis for axis in changed}
        arranged = node.inputs[:1] if isinstance(operator, Gather) else node.inputs
        inputs = [*(self._like(leader, x) for x in arranged), *node.inputs[len(arranged) :]]
        counts = list(enumerate(inputs[0].shape))
        match operator:
            case Slice(ranges):
                operator = Slice(tuple(ranges[places[at]] if at in places else range(n) for at, n in counts))
            case Padding(widths, value):
                operator = Padding(
                    tuple(widths[places[at]] if at in places else (0, 0) for at, _ in counts), value
                )
            case Broadcast(shape):
                operator = Broadcast(tuple(shape[places[at]] if at in places else n for at, n in counts))
            case Gather() | Concatenation():
                operator = replace(operator, axis=next(iter(places)))
        return _Arrangement.of(Node.of(operator, *inputs), leader.axes)

    def _product(self, node: Node) -> Node | None:
        """Where the rows of the left operand are flattened images, reorders constant weights instead."""
        a, b, *bias = node.inputs
        if not (rows := self._arrangements.get(a)) or b.data is None or b.ndim != 2:
            return None
        summed = rows.axes[-1]
        plain = rows._replace(axes=(*rows.axes[:-1], tuple(sorted(summed))))
        if plain.moves_elements or not rows.moves_elements:
            return None
        turned = b.reshape([*(rows.factors[at] for at in summed), -1])
        weights = turned.transpose([*(summed.index(at) for at in sorted(summed)), len(summed)]).reshape(
            b.shape
        )
        return Node.of(node.operator, self._view(plain), weights, *bias)


def _merged(arrangement: _Arrangement, axes: Sequence[int]) -> _Arrangement:
    """The order of factors in which each of `axes` is one, where its outermost was. Its `base` is stale."""
    groups = [
        [axis] if at in axes else [(factor,) for factor in axis] for at, axis in enumerate(arrangement.axes)
    ]
    ranked = sorted(itertools.chain(*groups), key=min)
    factors = tuple(math.prod(arrangement.factors[at] for at in group) for group in ranked)
    return arrangement._replace(
        factors=factors, axes=tuple(tuple(map(ranked.index, axis)) for axis in groups)
    )
