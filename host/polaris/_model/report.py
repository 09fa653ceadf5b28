"""Where an inference's cycles went, from the core's counters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from polaris._model.compiler import Compiled
from polaris.isa import Config, Engine

_BLAMED = Engine.MATRIX, Engine.VECTOR, Engine.LOAD, Engine.STORE
"""Of equally busy engines, the first bounds a layer."""


@dataclass(frozen=True)
class LayerReport:
    """One layer's share of an inference: the counters' rise from the end of the layer before to its own.

    Layers overlap, so the bytes and busy cycles include any work done meanwhile for its neighbours, such
    as fetching the next one's weights.
    """

    index: int
    """The number of its first operator in the file."""
    operator: str
    """TFLite's name. Operators that were fused are joined by `+`."""
    name: str
    """The name of its output tensor."""
    shape: tuple[int, ...]
    macs: int
    cycles: int
    utilization: float
    """Over `cycles`, and any for which the array began this layer beside an earlier one on another engine."""
    bytes_read: int
    bytes_written: int
    busy_cycles: Mapping[str, int]
    """For `load`, `matrix`, `vector` and `store`."""
    bound: str
    """The busiest of the engines that the layer uses, or `none` for a layer that has no commands."""


@dataclass(frozen=True)
class Report:
    """One inference. The layers' cycles add up to `cycles`."""

    cycles: int
    macs: int
    """Multiply-accumulates of convolutions and matrix products, padding taps included."""
    utilization: float
    """`macs` over what the systolic array could have done in `cycles`."""
    bytes_read: int
    bytes_written: int
    host_ops: list[str]
    """The conversions at the model's edges that the host did, for a core without float lanes."""
    layers: list[LayerReport]
    config: Config
    """The core that ran it."""


class JobTrace(NamedTuple):
    """Counters in the order of `isa.registers.COUNTERS`: before a job, in each trace entry, and after it."""

    before: Sequence[int]
    entries: Sequence[Sequence[int]]
    after: Sequence[int]


def measure(config: Config, compiled: Compiled, traces: Sequence[JobTrace]) -> Report:
    layers = list(_layers(config, compiled, traces))
    cycles, bytes_read, bytes_written = (sum(t.after[i] - t.before[i] for t in traces) for i in range(3))
    macs = sum(layer.macs for layer in layers)
    utilization = _utilization(config, macs, cycles)
    return Report(cycles, macs, utilization, bytes_read, bytes_written, [*compiled.host_ops], layers, config)


def _utilization(config: Config, macs: int, cycles: int) -> float:
    return macs / (cycles * config.macs) if cycles else 0.0


def _layers(config: Config, compiled: Compiled, traces: Sequence[JobTrace]) -> Iterator[LayerReport]:
    head_start_cycles = 0
    for (layer, engines), rise in zip(compiled.engines.items(), _rises(compiled, traces), strict=True):
        cycles, bytes_read, bytes_written, *counts = rise
        busy = dict(zip(Engine, counts, strict=True))
        on_array = Engine.MATRIX in engines
        busiest = max((engine for engine in _BLAMED if engine in engines), key=busy.__getitem__, default=None)
        yield LayerReport(
            layer.operators[0].index,
            layer.kind,
            layer.outputs[0].name,
            layer.outputs[0].shape,
            layer.macs,
            cycles,
            _utilization(config, layer.macs, cycles + on_array * head_start_cycles),
            bytes_read,
            bytes_written,
            {engine.name.lower(): count for engine, count in busy.items()},
            "none" if busiest is None else busiest.name.lower(),
        )
        head_start_cycles = 0 if on_array and cycles else head_start_cycles + busy[Engine.MATRIX]


def _rises(compiled: Compiled, traces: Sequence[JobTrace]) -> Iterator[list[int]]:
    """For each layer, how far each counter rose. The last layer with any commands ends with the last job."""
    left = [sum(t.after[i] - t.before[i] for t in traces) for i in range(3 + len(Engine))]
    last = [layer for layer, stamp in compiled.stamps.items() if stamp][-1:]
    for layer, stamp in compiled.stamps.items():
        rise = left if layer in last else traces[stamp[0]].entries[stamp[1]] if stamp else [0] * len(left)
        yield list(rise)
        left = [total - part for total, part in zip(left, rise, strict=True)]
