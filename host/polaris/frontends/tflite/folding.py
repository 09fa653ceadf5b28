"""Works out operators whose inputs are all constants, since later ones may need them as shapes or counts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris import ir
from polaris.ir import Combine, Graph, Node, operators
from polaris.ir.expression.evaluate import evaluate
from polaris.ir.expression.expression import Expression

_MAX_ELEMENTS = 1 << 20
"""More than this is left to the device."""

_COMBINES = {
    Combine.SUM: np.add,
    Combine.PRODUCT: np.multiply,
    Combine.MAXIMUM: np.maximum,
    Combine.MINIMUM: np.minimum,
}


def fold(values: Sequence[Node]) -> Sequence[Node]:
    """The same values, as constants where that is possible."""
    if all(value.data is not None for value in values):
        return values

    def rule(node: Node, original: Node) -> Node:
        # What stays is built anew if its inputs are, since a graph runs nodes in the order of their building.
        return _folded(node if node is original else Node.of(node.operator, *node.inputs))

    return Graph.of([], values).rewrite(rule).outputs


@np.errstate(all="ignore")
def _folded(node: Node) -> Node:
    arrays = [x.data for x in node.inputs if x.data is not None]
    if len(arrays) < len(node.inputs) or max(x.size for x in (node, *node.inputs)) > _MAX_ELEMENTS:
        return node
    match operator := node.operator:
        case operators.Viewing() | operators.Convert():
            return ir.constant(operator.of_array(arrays[0]))
        case operators.Concatenation(axis):
            return ir.concatenate(node.inputs, axis)
        case operators.Gather(axis):
            return ir.gather(*node.inputs, axis=axis)
        case operators.Table(entries):
            return ir.constant(entries[arrays[0].view(np.uint8)])
        case operators.Elementwise(expression, dtype, clamp):
            return _stored(_evaluated(expression, arrays), dtype, clamp)
        case operators.Reduction(combine, axes, term, finish, dtype, clamp):
            combined = _COMBINES[combine].reduce(_evaluated(term, arrays), axes, term.dtype)
            return _stored(_evaluated(finish, [combined]), dtype, clamp)
    return node


def _evaluated(expression: Expression, arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    spread = np.broadcast_arrays(*arrays)
    results = evaluate(expression, *(x.ravel() for x in spread))
    return np.broadcast_to(results, spread[0].size).reshape(spread[0].shape)


def _stored(words: NDArray[Any], dtype: np.dtype, clamp: tuple[int, int] | None) -> Node:
    return ir.constant((words.clip(*clamp) if clamp else words).astype(dtype))
