"""Turns a graph into layers: checks every operator, folds constants and padding, and fuses what it can."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from polaris._errors import InvalidError, NotSupportedError
from polaris._model import constants, fusion
from polaris._model.graph import Graph, Operator, Tensor
from polaris._model.operators import LOWERINGS
from polaris._model.operators.registry import MOVABLE
from polaris._model.steps import Layer, Pick

_MAX_LISTED = 8


@dataclass
class Lowered:
    graph: Graph
    layers: list[Layer] = field(default_factory=list)
    refused: dict[Operator, str] = field(default_factory=dict)
    """Why each unsupported operator is, or "" for one that has no lowering at all."""

    def require_support(self) -> None:
        """Raises `NotSupportedError` if any operator is unsupported, listing all of them."""
        if self.refused:
            raise NotSupportedError(self.refusal())

    def refusal(self) -> str:
        groups: dict[tuple[str, str], list[str]] = {}
        for op, reason in self.refused.items():
            groups.setdefault((op.name, reason), []).append(str(op.index))
        lines = ["the model has operators that Polaris does not support:"]
        for (name, reason), indices in groups.items():
            listed = ", ".join(indices[:_MAX_LISTED]) + (", ..." if len(indices) > _MAX_LISTED else "")
            lines.append(f"  {name} {reason}".rstrip() + f" (operator{'s' * (len(indices) > 1)} {listed})")
        if cut := self.supported_outputs():
            flags = " ".join(f"--cut {index}" for index in cut)
            lines.append(
                f"To run the part before them, cut the graph: outputs={cut} in load_model, or {flags}"
            )
        else:
            lines.append(
                "No operator comes before them, so cutting the graph with outputs=[...] cannot help."
            )
        return "\n".join(lines)

    def supported_outputs(self) -> list[int]:
        """The tensors at the end of the largest part of the graph that is supported."""
        blocked, computed, ends = set[Tensor](), set[Tensor](), list[Tensor]()
        for op in self.graph.operators:
            if op in self.refused or not blocked.isdisjoint(op.inputs):
                blocked.update(op.outputs)
                ends += op.inputs
            else:
                computed.update(x for x in op.outputs if x.data is None)
        return list(dict.fromkeys(x.index for x in ends + self.graph.outputs if x in computed))


def lower(graph: Graph, outputs: Sequence[object] | None = None) -> Lowered:
    """`outputs` are the names or indices of the tensors at which to cut the graph."""
    if outputs is not None and (not isinstance(outputs, Sequence) or isinstance(outputs, str) or not outputs):
        raise InvalidError(f"outputs must be a list of one or more tensor names or indices, not {outputs!r}")
    graph = graph.cut(graph.outputs if outputs is None else [graph.find(key) for key in outputs])
    lowered, sources = Lowered(graph), dict[Tensor, Operator | None].fromkeys(graph.inputs)
    for op in graph.operators:
        try:
            _lower_one(lowered, op, sources)
        except NotSupportedError as error:
            lowered.refused[op] = str(error)
        except InvalidError as error:
            if not lowered.refused:  # After an unsupported operator, shapes may be unknown.
                raise InvalidError(f"the model is damaged at {op}: {error}") from None
        sources.update(dict.fromkeys(op.outputs, None if op in lowered.refused else op))
    if not lowered.refused:
        for tensor in graph.inputs + graph.outputs:
            _check_edge(tensor, tensor in sources)
        lowered.layers = fusion.fuse(lowered.layers, graph.outputs)
    return lowered


def _lower_one(lowered: Lowered, op: Operator, sources: dict[Tensor, Operator | None]) -> None:
    if (value := constants.evaluate(op)) is not None:
        if (out := op.result(value.shape)).dtype.kind == "V":
            raise NotSupportedError(f"on {out.type_name}")
        with np.errstate(all="ignore"):
            out.data = value.astype(out.dtype)
        return
    if op.name not in LOWERINGS:
        raise NotSupportedError("")
    for tensor in op.inputs:
        if tensor.data is None and tensor not in sources:
            raise InvalidError(f"it reads {tensor}, which has no value")
        tensor.check_size()
    fusion.fold_padding(op, sources)
    step = LOWERINGS[op.name](op)
    if isinstance(step, Pick) and step.inputs[0].data is not None:
        for out, picked in zip(op.outputs, step.pick(step.inputs[0].data), strict=True):
            out.data = np.asarray(picked)
    elif any(tensor.size == 0 for tensor in (*step.inputs, *op.outputs)):
        raise NotSupportedError("on an empty tensor")
    else:
        lowered.layers.append(Layer([op], step, op.outputs))


def _check_edge(tensor: Tensor, has_source: bool) -> None:
    tensor.check_size()
    if tensor.type_name not in (*MOVABLE, "int64"):
        raise NotSupportedError(f"{tensor} is {tensor.type_name}, which no input or output may be")
    if tensor.data is None and not has_source:
        raise InvalidError(f"no operator computes {tensor}")
