"""Gives conversions to and from floats to the float lanes, or to the host if the core has none."""

from typing import NamedTuple

from polaris import ir
from polaris.ir import Graph, Layer, Node
from polaris.ir.library import conversions
from polaris.ir.operators import Convert


class HostConversions(NamedTuple):
    """For each input and each output, what the host does on the way, if anything."""

    inputs: list[Convert | None]
    outputs: list[Convert | None]
    layers: list[Layer]


def detach_conversions(graph: Graph) -> tuple[Graph, HostConversions]:
    """Takes off each quantization that is all that reads an input, and each dequantization of an output."""
    entries: dict[Node, Node] = {}
    for x in graph.inputs:
        first = graph.readers[x][0] if graph.readers[x] else x
        if x.dtype.kind == "f" and graph.uses(x) == 1 and isinstance(first.operator, Convert):
            entries[x] = first
    exits = [y for y in graph.outputs if isinstance(y.operator, Convert) and y.dtype.kind == "f"]

    stored = {first: ir.input(first.shape, first.dtype) for first in entries.values()}
    outputs = tuple(y.inputs[0] if y in exits else y for y in graph.outputs)
    trimmed = Graph(graph.inputs, outputs, graph.writes, graph.nodes)
    trimmed = trimmed.rewrite(lambda node, original: stored.get(original, node))
    inputs = [stored[entries[x]] if x in entries else x for x in graph.inputs]
    nodes = dict.fromkeys([*inputs, *(node for node in trimmed.nodes if node not in entries)])

    def conversion(node: Node | None) -> Convert | None:
        return node.operator if node and isinstance(node.operator, Convert) else None

    return Graph(tuple(inputs), trimmed.outputs, trimmed.writes, tuple(nodes)), HostConversions(
        [conversion(entries.get(x)) for x in graph.inputs],
        [conversion(y if y in exits else None) for y in graph.outputs],
        [node.layer for node in graph.nodes if node.layer and (node in stored or node in exits)],
    )


def expand_conversions(graph: Graph) -> Graph:
    def expanded(node: Node, original: Node) -> Node:
        return conversions.expand(node.operator, *node.inputs) if isinstance(node.operator, Convert) else node

    return graph.rewrite(expanded)
