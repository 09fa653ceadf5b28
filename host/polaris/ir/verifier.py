"""Checks that a graph is well formed. It runs after the front end and after every pass."""

from polaris._check import DTYPES
from polaris.ir.graph import Graph
from polaris.ir.node import Node
from polaris.ir.operators import Input, WriteState


class MalformedGraphError(AssertionError):
    """A fault in a front end or a pass, never in the user's model."""


def verify(graph: Graph, after: str) -> None:
    """`after` names the stage that gave the graph."""
    known: set[Node] = set()
    for node in graph.nodes:
        if problem := _problem(graph, node, known):
            raise MalformedGraphError(f"after {after}, {node!r} of {node.layer} {problem}")
        known.add(node)
    if not known.issuperset((*graph.inputs, *graph.outputs, *graph.writes)):
        raise MalformedGraphError(f"after {after}, an input, output or write is not among the nodes")
    states = {node.operator.state for node in graph.writes if isinstance(node.operator, WriteState)}
    if len(states) != len(graph.writes):
        raise MalformedGraphError(f"after {after}, the writes are not each of a state of their own")


def _problem(graph: Graph, node: Node, known: set[Node]) -> str | None:
    if node in known or not known.issuperset(node.inputs):
        return "is out of order"
    if node.dtype not in DTYPES:
        return "has a type that the device does not store"
    if isinstance(node.operator, Input) and node not in graph.inputs:
        return "is not among the inputs"
    if any(isinstance(x.operator, WriteState) for x in node.inputs):
        return "reads a write of state"
    try:
        inferred = node.operator.infer(*(x.type for x in node.inputs))
    except (TypeError, ValueError) as error:
        return f"has unsuitable inputs: {error}"
    return None if inferred == node.type else f"should be {inferred}"
