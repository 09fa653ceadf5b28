"""A model that is compiled and uploaded, ready to be called."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polaris._errors import InvalidError
from polaris._model.arguments import TensorInfo, describe, stored_form
from polaris._model.compiler import Compiled, compile_model
from polaris._model.graph import Tensor
from polaris._model.lowering import lower
from polaris._model.reader import Source, read
from polaris._model.report import JobTrace, Report, measure
from polaris.compiler.codegen.program import Program
from polaris.isa.registers import trace_entries
from polaris.runtime.device import Device
from polaris.runtime.runtime import Runtime

Progress = Callable[[float], object]


class Model:
    """What `Context.load_model` returns. Its device memory is freed when the last reference to it goes."""

    def __init__(self, runtime: Runtime, source: Source, outputs: Sequence[str | int] | None = None) -> None:
        lowered = lower(read(source), outputs)
        lowered.require_support()
        self._runtime, self._outputs = runtime, lowered.graph.outputs
        self._inputs = lowered.graph.inputs
        self._compiled = Compiled()
        self._report: Report | None = None
        self.inputs: list[TensorInfo] = [describe(tensor) for tensor in self._inputs]
        self.outputs: list[TensorInfo] = [describe(tensor) for tensor in self._outputs]

        with runtime as device:
            runtime.trim()
            program = Program(runtime.target._replace(memory_bytes=sum(map(len, device.memory.holes()))))
        self._compiled = compile_model(program, lowered)
        loaded = runtime.load(program)
        weakref.finalize(self, runtime.free, loaded.address)
        self._jobs, self._arena = loaded.jobs, runtime.allocate(loaded.arena_bytes)
        weakref.finalize(self, runtime.free, self._arena)
        self._bases = loaded.address, self._arena
        self._commands = [len(job.commands) for job in program.jobs if job.commands]

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{info.dtype}{list(info.shape)}" for info in infos)
            for infos in (self.inputs, self.outputs)
        )
        return f"<Model {inputs} -> {outputs}>"

    @property
    def report(self) -> Report:
        """The figures of the latest call."""
        if self._report is None:
            raise InvalidError("the model has no report until it has been called")
        return self._report

    def __call__(self, *inputs: ArrayLike, progress: Progress | None = None) -> list[NDArray[Any]]:
        """Runs one inference, and returns the outputs in the file's order.

        A float array holds real values, and is quantized if its input is. An integer array holds stored
        values, which must fit. The batch axis may be left out. `progress` is told now and then what
        fraction of the commands has run.
        """
        if len(inputs) != len(self.inputs):
            names = ", ".join(repr(info.name) for info in self.inputs)
            raise InvalidError(f"the model takes {len(self.inputs)} inputs ({names}), not {len(inputs)}")
        arrays = dict(zip(self._inputs, map(stored_form, self.inputs, inputs), strict=True))
        uploads = [
            (
                self._arena + port.view.address,
                port.convert(arrays[port.tensor]).astype(port.view.dtype).tobytes(),
            )
            for port in self._compiled.feeds
        ]
        with self._runtime as device:
            for address, data in uploads:
                device.write(address, data)
            traces = [self._run(device, index, progress) for index in range(len(self._jobs))]
            results = [self._result(device, tensor) for tensor in self._outputs]
            self._report = measure(device.config, self._compiled, traces)
        return results

    def _run(self, device: Device, index: int, progress: Progress | None) -> JobTrace:
        before, earlier, total = astuple(device.counters()), sum(self._commands[:index]), sum(self._commands)
        device.run(
            [self._jobs[index]],
            progress and (lambda retired: progress((earlier + retired) / total)),
            bases=self._bases,
        )
        return JobTrace(
            before, [*map(astuple, device.trace(trace_entries(device.config)))], astuple(device.counters())
        )

    def _result(self, device: Device, tensor: Tensor) -> NDArray[Any]:
        if tensor.data is not None:
            return tensor.data.copy()
        _, view, convert = self._compiled.results[tensor]
        stored = np.frombuffer(device.read(self._arena + view.address, view.size_bytes), view.dtype).reshape(
            view.shape
        )
        return convert(stored).astype(tensor.dtype)
