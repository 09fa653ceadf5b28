"""The message for a model that has operators which cannot run."""

from collections.abc import Collection, Mapping

from polaris.frontends.refusal import refusal_text
from polaris.frontends.tflite.subgraph import Operator, Subgraph, Tensor


def explain(subgraph: Subgraph, reasons: Mapping[Operator, str]) -> str:
    """Lists every such operator, and the cut that avoids them."""
    refused = [(op.index, op.name, reason) for op, reason in reasons.items()]
    return refusal_text(refused, _supported_outputs(subgraph, reasons))


def _supported_outputs(subgraph: Subgraph, refused: Collection[Operator]) -> list[int]:
    """The tensors at the end of the largest supported part of the graph that depends on its inputs."""
    blocked: set[Tensor] = set()
    live = set(subgraph.inputs)
    ends: list[Tensor] = []
    for op in subgraph.operators:
        if op in refused or not blocked.isdisjoint(op.inputs):
            blocked.update(op.outputs)
            ends += filter(None, op.inputs)
        elif op.name != "SHAPE" and not live.isdisjoint(op.inputs):
            live.update(op.outputs)
    computed = live.difference(subgraph.inputs)
    return list(dict.fromkeys(x.index for x in [*ends, *subgraph.outputs] if x in computed))
