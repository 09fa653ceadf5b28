"""Functions of one byte: any chain of them is one table, which the requantizer can apply for free.

y = x * logistic(x)        three passes of the vector engine over the tensor
y = table(x)               one, with the 256 results worked out here
y = convolution(..., table)    none, if a convolution gave `x` and nothing else reads it
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polaris import ir
from polaris.ir import Graph, Layer, Node
from polaris.ir.expression.evaluate import evaluate
from polaris.ir.layer import joined
from polaris.ir.operators import Bitcast, Concatenation, Elementwise, Input, Reshape, Table, Viewing, Weighted


class _Function(NamedTuple):
    """A node's values for each of the 256 values of the bytes `argument`."""

    argument: Node
    entries: NDArray[Any]
    layers: tuple[Layer | None, ...]
    """Those of the nodes that it replaces."""


def tabulate(graph: Graph) -> Graph:
    """Makes a table of each node that depends on one byte alone."""
    functions: dict[Node, _Function] = {}

    def tabulated(node: Node, original: Node) -> Node:
        if not isinstance(operator := node.operator, Elementwise | Table):
            return node
        known = [functions.get(x) or _identity(x) for x in node.inputs]
        parts = [part for part in known if part]
        if len(parts) < len(known) or len({part.argument for part in parts}) > 1:
            return node
        absorbed = [
            layer
            for x, part in zip(original.inputs, parts, strict=True)
            for layer in part.layers
            if graph.uses(x) == 1
        ]
        entries = _entries(operator, [part.entries for part in parts])
        function = _Function(parts[0].argument, entries, (*absorbed, node.layer))
        if not _is_quicker_as_it_is(node):
            with ir.labelled(joined(*function.layers)):
                node = ir.table(function.argument, entries)
        functions[node] = function
        return node

    return graph.rewrite(tabulated)


def _is_quicker_as_it_is(node: Node) -> bool:
    """Whether it is so short a formula of a graph's input that loading a table would be a loss."""
    is_short = isinstance(node.operator, Elementwise) and len(list(node.operator.expression.terms())) <= 4
    return is_short and all(isinstance(x.operator, Input) for x in node.inputs)


def _codes(dtype: np.dtype) -> NDArray[Any]:
    """The byte that each entry is for."""
    return np.arange(256).astype(dtype)


def _identity(x: Node) -> _Function | None:
    return _Function(x, _codes(x.dtype), ()) if x.dtype.itemsize == 1 else None


@np.errstate(all="ignore")
def _entries(operator: Elementwise | Table, inputs: list[NDArray[Any]]) -> NDArray[Any]:
    if isinstance(operator, Table):
        return operator.entries[inputs[0].view(np.uint8)]
    results = np.broadcast_to(evaluate(operator.expression, *inputs), [256])
    return (results.clip(*operator.clamp) if operator.clamp else results).astype(operator.dtype)


def fuse_tables(graph: Graph) -> Graph:
    """Has the requantizer apply each table of bytes whose input nothing else reads."""
    originals: dict[Node, Node] = {}

    def ends_on_array(node: Node) -> bool:
        """Whether the array gives every element of `node`, through nodes that nothing else reads."""
        operator = node.operator
        if node not in originals or graph.uses(originals[node]) > 1 or isinstance(operator, Bitcast):
            return False
        if isinstance(operator, Viewing | Concatenation):
            return all(map(ends_on_array, node.inputs))
        return isinstance(operator, Weighted) and operator.requantization.rescale is not None

    def fused(node: Node, original: Node) -> Node:
        if isinstance(table := node.operator, Table):
            (x,) = node.inputs
            if x.dtype == node.dtype and np.array_equal(table.entries, _codes(x.dtype)):
                node = Node.of(Reshape(x.shape), x)
            elif node.dtype.kind in "iu" and node.dtype.itemsize == 1 and ends_on_array(x):
                node = _with_table(x, table.entries, node.layer)
        originals[node] = original
        return node

    return graph.rewrite(fused)


def _with_table(node: Node, entries: NDArray[Any], layer: Layer | None) -> Node:
    operator, inputs = node.operator, node.inputs
    if not isinstance(operator, Weighted):
        inputs = [_with_table(x, entries, layer) for x in inputs]
        shared = [new.layer for new, old in zip(inputs, node.inputs, strict=True) if old.layer == node.layer]
        with ir.labelled(shared[0] if shared else node.layer):
            return Node.of(operator, *inputs)

    requantization, codes = operator.requantization, _codes(node.dtype)
    low, high = int(entries.min()), int(entries.max())
    clamp = requantization.clamp or (int(codes.min()), int(codes.max()))
    if requantization.table is not None:
        requantization = replace(requantization, table=entries[requantization.table.view(np.uint8)])
    elif entries.dtype == codes.dtype and np.array_equal(codes.clip(low, high), entries):
        least, most = (min(max(bound, low), high) for bound in clamp)
        requantization = replace(requantization, clamp=(least, most))
    else:
        requantization = replace(requantization, table=entries, clamp=clamp)
    with ir.labelled(joined(node.layer, layer)):
        return Node.of(replace(operator, dtype=entries.dtype, requantization=requantization), *inputs)
