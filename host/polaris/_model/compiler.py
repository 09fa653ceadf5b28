"""Emits a model's layers into one program, and says where its inputs and outputs lie."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polaris._errors import NotSupportedError
from polaris._model.graph import Tensor
from polaris._model.lowering import Lowered
from polaris._model.planner import Planner
from polaris._model.steps import Conversion, Kernel, Layer, Pick, Product, Table
from polaris.compiler.codegen import copy, vector
from polaris.compiler.codegen.program import Program
from polaris.compiler.target import Target
from polaris.compiler.view import View
from polaris.isa import Config, Engine


class Port(NamedTuple):
    """Where one of the model's inputs or outputs is in device memory, and its conversion on the way."""

    tensor: Tensor
    view: View
    convert: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray


@dataclass
class Compiled:
    feeds: list[Port] = field(default_factory=list)
    results: dict[Tensor, Port] = field(default_factory=dict)
    host_ops: list[str] = field(default_factory=list)
    stamps: dict[Layer, tuple[int, int] | None] = field(default_factory=dict)
    """For each layer on the device, the job and the engine of its last command, if it has any."""
    engines: dict[Layer, set[Engine]] = field(default_factory=dict)
    """Those for which the layer has commands."""


def compile_model(program: Program, lowered: Lowered) -> Compiled:
    return _Compiler(program, lowered).run()


def memory_needed(config: Config, lowered: Lowered) -> int:
    """The bytes of device memory that the model takes on that configuration."""
    program = Program(Target.benchmark(config))
    compile_model(program, lowered)
    program.link()
    return len(program.constants) + program.arena_bytes


def _stored(tensor: Tensor) -> np.dtype[Any]:
    """ARG_MAX may ask for int64, which the device holds as int32."""
    return np.dtype(np.int32) if tensor.dtype == np.int64 else tensor.dtype


class _Compiler:
    def __init__(self, program: Program, lowered: Lowered) -> None:
        self._program, self._graph, self._layers = program, lowered.graph, lowered.layers
        self._lowered = replace(lowered, refused={})
        """Gathers the operators that this configuration leaves out."""
        self._planner = Planner(program)
        self._compiled = Compiled()
        self._outputs = set(self._graph.outputs)
        self._readers = Counter(x for layer in self._layers for x in layer.step.inputs)
        self._views: dict[Tensor, View] = {}
        self._owners: dict[Tensor, Tensor] = {}
        """For each tensor in memory that the planner lent, the tensor that it was lent for."""
        self._reads_left = Counter[Tensor]()

    def run(self) -> Compiled:
        layers = [layer for layer in self._layers if not self._convert_on_host(layer)]
        jobs = self._program.jobs
        for tensor in self._graph.inputs:
            if self._readers[tensor] or tensor in self._outputs:
                self._feed(tensor, tensor)
        for number, layer in enumerate(layers):
            with self._program.step(number):
                self._emit(layer)
                top = self._program._arena_top
            self._program._arena_top = top
            traced = jobs[-1].traced
            self._compiled.stamps[layer] = (len(jobs) - 1, traced.index(number)) if number in traced else None
            self._compiled.engines[layer] = self._program.engines[number]
        self._lowered.require_support()
        results = self._compiled.results
        for layer in self._layers:
            if isinstance(step := layer.step, Conversion) and layer.outputs[0] not in self._views:
                results[layer.outputs[0]] = Port(layer.outputs[0], results[step.inputs[0]].view, step.on_host)
        return self._compiled

    def _convert_on_host(self, layer: Layer) -> bool:
        """Takes a conversion at the model's edge off a core that has no float lanes."""
        if self._program.config.float_lanes or not isinstance(layer.step, Conversion):
            return False
        (x,), (out,) = layer.step.inputs, layer.outputs
        if x in self._graph.inputs and x.dtype.kind == "f":
            self._feed(x, out, layer.step.on_host)
        elif out.dtype.kind == "f" and not self._readers[out]:
            self._outputs.add(x)
            if x in self._views:
                self._deliver(x)
        else:
            return False
        self._readers[x] -= 1
        self._compiled.host_ops.append(layer.kind)
        return True

    def _feed(self, given: Tensor, stored: Tensor, convert: Callable[..., Any] = np.asarray) -> None:
        self._views[stored] = self._program.temporary(stored.shape, _stored(stored))
        self._compiled.feeds.append(Port(given, self._views[stored], convert))
        self._deliver(stored)

    def _emit(self, layer: Layer) -> None:
        program, step = self._program, layer.step
        inputs = [self._views[x] if x.data is None else program.constant(x.data) for x in step.inputs]
        if isinstance(step, Pick):
            for out, part in zip(layer.outputs, step.pick(inputs[0]), strict=True):
                self._pick(step.inputs[0], part, out)
        else:
            self._compute(layer, inputs, [self._place(out, inputs) for out in layer.outputs])
        for out in layer.outputs:
            self._deliver(out)
        for x in step.inputs:
            if x in self._owners:
                self._reads_left[self._owners[x]] -= 1
        for owner in dict.fromkeys(self._owners.get(x) for x in (*step.inputs, *layer.outputs)):
            if owner and self._reads_left[owner] == 0:
                self._planner.release(self._views[owner])

    def _compute(self, layer: Layer, inputs: list[View], outputs: list[View]) -> None:
        try:
            match step := layer.step:
                case Product():
                    step.emit(self._program, *inputs, *outputs, step.requantization)
                case Table():
                    vector.look_up(self._program, inputs[0], step.entries, outputs[0])
                case Kernel() | Conversion():
                    step.emit(self._program, *inputs, *outputs)
        except NotSupportedError as error:
            self._lowered.refused.update(dict.fromkeys(layer.operators, f"here: {error}"))

    def _pick(self, x: Tensor, part: View, out: Tensor) -> None:
        """A part without gaps stays where it is."""
        if part.is_packed:
            self._views[out] = View.packed(part.space, part.address, part.shape, part.dtype)
            if x in self._owners:
                self._owners[out] = self._owners[x]
                self._reads_left[self._owners[x]] += self._readers[out]
        elif self._readers[out] or out in self._outputs:
            copy.copy(self._program, part, self._place(out, [part]))

    def _place(self, out: Tensor, inputs: list[View]) -> View:
        if self._readers[out]:
            self._views[out] = self._planner.place(out.shape, _stored(out), apart_from=inputs)
            self._owners[out], self._reads_left[out] = out, self._readers[out]
        else:
            self._views[out] = self._program.temporary(out.shape, _stored(out))
        return self._views[out]

    def _deliver(self, tensor: Tensor) -> None:
        """If the tensor is an output, leaves it in device memory for good."""
        if tensor not in self._outputs:
            return
        view = self._views[tensor]
        if view.on_chip:
            view = self._program.temporary(view.shape, view.dtype)
            copy.copy(self._program, self._views[tensor], view)
        elif tensor in self._owners:
            self._reads_left[self._owners[tensor]] += 1
        self._compiled.results[tensor] = Port(tensor, view)
