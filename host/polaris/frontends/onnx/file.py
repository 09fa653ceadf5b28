"""An `.onnx` file, as the rest of the driver sees any model."""

import functools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx

from polaris._errors import InvalidError, NotSupportedError, PolarisError
from polaris._quant import Quant
from polaris.frontends.interface import OperatorEntry, TensorEntry, TensorInfo, Translation, UnsupportedError
from polaris.frontends.onnx.inference import UNDECLARED, Declared, infer_all
from polaris.frontends.onnx.network import Network, Operator
from polaris.frontends.onnx.translator import Translator
from polaris.frontends.onnx.values import type_name
from polaris.frontends.refusal import refusal_text
from polaris.ir import Layer

Cut = Sequence[str | int] | None


@dataclass(frozen=True, eq=False)
class OnnxFile:
    """ONNX has no signatures, so `signature` is always None."""

    contents: bytes
    model: onnx.ModelProto
    whole: Network

    @property
    def signatures(self) -> Sequence[str]:
        return []

    def network(self, cut: Cut = None) -> Network:
        """What runs: only the operators that the outputs need."""
        return self.whole.cut(self.whole.outputs if cut is None else [self._find(key) for key in cut])

    def inputs(self, signature: str | None = None) -> Sequence[TensorInfo]:
        infos = []
        for name, (dtype, axes) in self._inputs.items():
            if axes is None and dtype != "V0":
                raise NotSupportedError(f"the model does not say how many axes its input {name!r} has")
            shape = [axis if isinstance(axis, int) else None for axis in axes or ()]
            if free_batch := bool(axes and _starts_with_free_batch(axes)):
                shape[0] = 1
            infos.append(TensorInfo(name, tuple(shape), dtype, self._quant(name, dtype), (), free_batch))
        return infos

    def outputs(self, signature: str | None = None, cut: Cut = None) -> Sequence[TensorInfo]:
        return self._describe(self.network(cut).outputs, cut)

    def operators(self, signature: str | None = None, cut: Cut = None) -> Sequence[OperatorEntry]:
        operators = self.network(cut).operators
        names = list({name: None for op in operators for name in (*op.reads, *op.outputs) if name})
        indices = {name: index for index, name in enumerate(self.whole.tensors)}
        entries = {
            info.name: TensorEntry(
                indices[info.name], info, "" if info.dtype == "V0" else type_name(info.dtype)
            )
            for info in self._describe(names, cut)
        }

        def listed(names: Sequence[str]) -> tuple[TensorEntry, ...]:
            return tuple(entries[name] for name in names if name)

        return [OperatorEntry(op.index, op.name, listed(op.outputs), listed(op.reads)) for op in operators]

    def translate(self, signature: str | None, cut: Cut, shapes: Mapping[str, Sequence[int]]) -> Translation:
        network, translator = self.network(cut), self._translator(cut, shapes)
        if refused := translator.refused:
            raise UnsupportedError(_explain(network, refused), {op.index: why for op, why in refused.items()})
        graph = translator.graph()
        inputs, outputs = (
            tuple(
                self._info(name, translator.values[name].dtype, translator.values[name].shape)
                for name in names
            )
            for names in (self._inputs, network.outputs)
        )
        return Translation(graph, inputs, outputs)

    def refusal(self, signature: str | None, reasons: Mapping[Layer, str]) -> str:
        operators = {op.index: op for op in self.whole.operators}
        return _explain(self.network(), {operators[layer.index]: why for layer, why in reasons.items()})

    @cached_property
    def _inputs(self) -> Mapping[str, Declared]:
        return {x.name: Declared.of(x.type) for x in self.whole.inputs}

    @cached_property
    def _declared(self) -> Mapping[str, Declared]:
        inputs = {info.name: Declared(info.dtype, info.shape) for info in self.inputs()}
        constants = {name: Declared(x.dtype, x.shape) for name, x in self.whole.constants.items()}
        return (
            infer_all(self.model, {name: info.axes or () for name, info in inputs.items()})
            | inputs
            | constants
        )

    def _translator(self, cut: Cut, shapes: Mapping[str, Sequence[int]]) -> Translator:
        given = {info.name: self._shape(info, shapes) for info in self.inputs()}
        declared = functools.cache(lambda: infer_all(self.model, given))
        resized = any(x.shape is None for x in self._inputs.values())
        return Translator(self.network(cut), list(given.values()), declared, resized=resized)

    def _shape(self, info: TensorInfo, shapes: Mapping[str, Sequence[int]]) -> tuple[int, ...]:
        shape, axes = tuple(shapes.get(info.name, info.shape)), self._inputs[info.name].axes or ()
        if None in shape:
            raise InvalidError(f"the input {info.name!r} has the free axes {info.shape}, so it needs a shape")
        if len(shape) != len(axes) or any(
            isinstance(a, int) and a != n for a, n in zip(axes, shape, strict=True)
        ):
            raise InvalidError(f"the input {info.name!r} must have the shape {info.shape}, not {shape}")
        return shape

    def _describe(self, names: Sequence[str], cut: Cut) -> list[TensorInfo]:
        """From ONNX's inference or, where that falls short for fixed inputs, from translating."""
        found = {name: self._declared.get(name, UNDECLARED) for name in names}
        is_fixed = not any(None in info.shape for info in self.inputs())
        if is_fixed and any(declared.shape is None for declared in found.values()):
            values = self._translator(cut, {}).values
            found |= {
                name: Declared(values[name].dtype, values[name].shape) for name in found if name in values
            }
        batches = {x.axes[0] for x in self._inputs.values() if x.axes and _starts_with_free_batch(x.axes)}

        def size(axis: int | str | None) -> int | None:
            return axis if isinstance(axis, int) else 1 if axis and axis in batches else None

        return [
            self._info(name, dtype, (None,) if axes is None else tuple(map(size, axes)))
            for name, (dtype, axes) in ((name, found[name]) for name in names)
        ]

    def _info(self, name: str, dtype: np.dtype, shape: tuple[int | None, ...]) -> TensorInfo:
        return TensorInfo(name, shape, dtype, self._quant(name, dtype))

    def _quant(self, name: str, dtype: np.dtype) -> Quant | None:
        """The type of bytes that a quantizer writes or a dequantizer reads, if it has one scale."""
        producer, constants = self.whole.producers.get(name), self.whole.constants
        beside = [op for op in self.whole.readers.get(name, ()) if op.name == "DequantizeLinear"]
        beside = [op for op in beside if op.inputs[0] == name]
        for op in [producer] if producer and producer.name == "QuantizeLinear" else beside:
            parameters = [constants.get(x) for x in op.inputs[1:3] if x]
            numbers = [x.item() for x in parameters if x is not None and x.size == 1]
            if numbers and len(numbers) == len(parameters):
                try:
                    return Quant(*numbers[:2], dtype=dtype)
                except PolarisError:
                    return None
        return None

    def _find(self, key: str | int) -> str:
        tensors = self.whole.tensors
        if isinstance(key, str) and key in tensors:
            return key
        if isinstance(key, int) and 0 <= key < len(tensors):
            return tensors[key]
        raise InvalidError(f"outputs: the model has no tensor {key!r}; `polaris inspect` lists them")


def _starts_with_free_batch(axes: Sequence[int | str | None]) -> bool:
    """A free first axis is the batch, unless it is the only axis or the names of the axes say otherwise."""
    first, *rest = (axis if isinstance(axis, str) else "" for axis in axes)
    if isinstance(axes[0], int) or re.search("(?i)batch", first):
        return not isinstance(axes[0], int)
    is_other = re.search("(?i)seq|time|len|frame|step", first) or re.search("(?i)batch", " ".join(rest))
    return bool(rest) and not is_other


def _explain(network: Network, reasons: Mapping[Operator, str]) -> str:
    """Lists every operator that cannot run, and the cut that avoids them."""
    refused = [
        (f"{op.index} {op.proto.name!r}" if op.proto.name else op.index, op.name, reason)
        for op, reason in reasons.items()
    ]
    return refusal_text(refused, _supported_outputs(network, reasons))


def _supported_outputs(network: Network, refused: Collection[Operator]) -> list[str]:
    """The tensors at the end of the largest supported part of the graph that depends on its inputs."""
    inputs = {x.name for x in network.inputs}
    live, blocked = set(inputs), set[str]()
    ends: list[str] = []
    for op in network.operators:
        if op in refused or not blocked.isdisjoint(op.reads):
            blocked.update(op.outputs)
            ends += op.reads
        elif op.name not in ("Shape", "Size") and not live.isdisjoint(op.reads):
            live.update(op.outputs)
    computed = live - inputs
    return list(dict.fromkeys(name for name in (*ends, *network.outputs) if name in computed))
