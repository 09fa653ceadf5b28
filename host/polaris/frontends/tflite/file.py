"""A `.tflite` file, as the rest of the driver sees any model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from polaris._errors import InvalidError
from polaris.frontends.interface import OperatorEntry, TensorEntry, TensorInfo, Translation, UnsupportedError
from polaris.frontends.tflite.refusal import explain
from polaris.frontends.tflite.subgraph import Operator, Signature, Subgraph, Tensor
from polaris.frontends.tflite.tail import Detection, Suppression, result_shapes
from polaris.frontends.tflite.translator import Translator
from polaris.ir import Layer, Node

Cut = Sequence[str | int] | None


@dataclass(frozen=True, eq=False)
class TFLiteFile:
    contents: bytes
    subgraphs: Sequence[Subgraph]
    signature_defs: Sequence[Signature]
    metadata: Mapping[str, bytes]

    @property
    def signatures(self) -> Sequence[str]:
        return [signature.name for signature in self.signature_defs]

    def subgraph(self, signature: str | None = None, cut: Cut = None) -> Subgraph:
        """What runs: the signature's subgraph, with only the operators that the outputs need."""
        chosen = self._signature(signature)
        if cut is None:
            return chosen.subgraph.cut(chosen.subgraph.outputs)
        if not isinstance(cut, Sequence) or isinstance(cut, str) or not cut:
            raise InvalidError(f"outputs must be a list of one or more tensor names or indices, not {cut!r}")
        return chosen.subgraph.cut([chosen.find(key) for key in cut])

    def inputs(self, signature: str | None = None) -> Sequence[TensorInfo]:
        chosen = self._signature(signature)
        return [_describe(x, chosen.inputs, free=True) for x in chosen.subgraph.inputs]

    def outputs(self, signature: str | None = None, cut: Cut = None) -> Sequence[TensorInfo]:
        names = self._signature(signature).outputs
        free = any(None in info.shape for info in self.inputs(signature))
        subgraph = self.subgraph(signature, cut)
        shapes = result_shapes(subgraph)
        infos = (_describe(x, names, free=free) for x in subgraph.outputs)
        return [
            replace(info, shape=shapes.get(x, info.shape))
            for x, info in zip(subgraph.outputs, infos, strict=True)
        ]

    def operators(self, signature: str | None = None, cut: Cut = None) -> Sequence[OperatorEntry]:
        free = any(None in info.shape for info in self.inputs(signature))

        def entries(tensors: Sequence[Tensor | None]) -> tuple[TensorEntry, ...]:
            return tuple(TensorEntry(x.index, _describe(x, {}, free=free), x.type_name) for x in tensors if x)

        operators = self.subgraph(signature, cut).operators
        return [OperatorEntry(op.index, op.name, entries(op.outputs), entries(op.inputs)) for op in operators]

    def translate(self, signature: str | None, cut: Cut, shapes: Mapping[str, Sequence[int]]) -> Translation:
        subgraph = self.subgraph(signature, cut)
        given = [
            _shape(x, info, shapes) for x, info in zip(subgraph.inputs, self.inputs(signature), strict=True)
        ]
        translator = Translator(self.subgraphs, subgraph, given)
        if refused := translator.refused:
            raise UnsupportedError(explain(subgraph, refused), {op.index: why for op, why in refused.items()})
        tail = translator.tail and _tail(translator.tail, subgraph, translator.values)
        graph = translator.graph(tail.given if tail else subgraph.outputs)

        def shaped(infos: Sequence[TensorInfo], tensors: Sequence[Tensor]) -> tuple[TensorInfo, ...]:
            pairs = zip(infos, tensors, strict=True)
            return tuple(replace(info, shape=translator.values.get(x, x).shape) for info, x in pairs)

        inputs = shaped(self.inputs(signature), subgraph.inputs)
        return Translation(graph, inputs, shaped(self.outputs(signature, cut), subgraph.outputs), tail)

    def refusal(self, signature: str | None, reasons: Mapping[Layer, str]) -> str:
        operators = self._signature(signature).subgraph.operators
        refused = {operators[layer.index]: reason for layer, reason in reasons.items()}
        return explain(self.subgraph(signature), refused)

    def _signature(self, name: str | None) -> Signature:
        for signature in self.signature_defs:
            if name in (None, signature.name):
                return signature
        if name is None:
            return Signature("", self.subgraphs[0], {}, {})
        known = ", ".join(map(repr, self.signatures)) or "none"
        raise InvalidError(f"the model has no signature {name!r}; it has {known}")


def _tail(op: Operator, subgraph: Subgraph, values: Mapping[Tensor, Node]) -> Detection:
    needed = dict.fromkeys(x for x in (*op.inputs, *subgraph.outputs) if x and x not in op.outputs)
    constants = {x: data for x in needed if x in values and (data := values[x].data) is not None}
    return Detection(
        op, Suppression.of(op), [x for x in needed if x not in constants], constants, subgraph.outputs
    )


def _describe(tensor: Tensor, names: Mapping[Tensor, str], *, free: bool) -> TensorInfo:
    shape = tuple(
        None if free and axis and axis in tensor.free_axes else n for axis, n in enumerate(tensor.shape)
    )
    uniform = tensor.is_quantized and tensor.scales.size == 1 and 0 < tensor.scales[0] < np.inf
    name = names.get(tensor) or tensor.name
    aliases = () if name == tensor.name else (tensor.name,)
    return TensorInfo(name, shape, tensor.dtype, tensor.quant if uniform else None, aliases)


def _shape(tensor: Tensor, info: TensorInfo, shapes: Mapping[str, Sequence[int]]) -> tuple[int, ...]:
    shape = tuple(shapes.get(info.name, info.shape))
    if None in shape:
        raise InvalidError(f"the input {info.name!r} has the free axes {info.shape}, so it needs a shape")
    fixed = [axis for axis in range(len(tensor.shape)) if axis not in tensor.free_axes]
    if len(shape) != len(tensor.shape) or any(shape[axis] != tensor.shape[axis] for axis in fixed):
        raise InvalidError(f"the input {info.name!r} must have the shape {info.shape}, not {shape}")
    return shape
