"""The message for a model that has operators which cannot run."""

from collections.abc import Collection, Mapping

from polaris.frontends.tflite.subgraph import Operator, Subgraph, Tensor

_MAX_LISTED = 8


def explain(subgraph: Subgraph, reasons: Mapping[Operator, str]) -> str:
    """Lists every such operator, and the cut that avoids them."""
    groups: dict[tuple[str, str], list[str]] = {}
    for op, reason in reasons.items():
        groups.setdefault((op.name, reason), []).append(str(op.index))
    lines = ["the model has operators that Polaris does not support:"]
    for (name, reason), indices in groups.items():
        listed = ", ".join(indices[:_MAX_LISTED]) + (", ..." if len(indices) > _MAX_LISTED else "")
        noun = "operators" if len(indices) > 1 else "operator"
        lines.append(f"  {name} {reason}".rstrip() + f" ({noun} {listed})")
    if cut := _supported_outputs(subgraph, reasons):
        flags = " ".join(f"--cut {index}" for index in cut)
        lines.append(f"To run the part before them, cut the graph: outputs={cut} in load_model, or {flags}")
    else:
        lines.append("No operator comes before them, so cutting the graph with outputs=[...] cannot help.")
    return "\n".join(lines)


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
