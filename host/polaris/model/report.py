"""Where an inference's cycles went, from the core's counters."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field

import numpy as np
from numpy.typing import NDArray

from polaris.compiler.image import Image, Occupant
from polaris.executable import Executable
from polaris.isa import Config, Engine
from polaris.isa.registers import COUNTERS, STAMP_WORDS, trace_entries
from polaris.runtime.counters import Counters
from polaris.runtime.device import Outcome

_NOTHING = Counters(0, 0, 0, 0, 0, 0, 0)
_BLAMED = Engine.MATRIX, Engine.VECTOR, Engine.LOAD, Engine.STORE
"""Of equally busy engines, the first bounds a layer."""


@dataclass(frozen=True)
class LayerReport:
    """One layer's share of an inference: the counters' rise from the end of the layer before to its own.

    Layers overlap, so the bytes and busy cycles include any work done meanwhile for its neighbours, such
    as fetching the next one's weights. A layer that runs in bands, between those of others, gets their sum.
    """

    index: int
    """The number of its first operator in the file."""
    operator: str
    """The file's name for it. Operators that were fused are joined by `+`."""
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
    """What the host did: conversions for a core without float lanes, or a detector's last step."""
    layers: list[LayerReport]
    config: Config
    """The core that ran it."""
    scratchpad: list[Occupant]
    """Where the compiler kept tensors on the chip, and during which of `layers`."""
    device: str | None = field(default=None, compare=False)
    """From `map_model`, the URL of the device that ran it, without any key."""


def measure(executable: Executable, outcomes: Sequence[Outcome], saved: bytearray) -> Report:
    """`outcomes` has an entry for each of the image's jobs, and `saved` the traces that those saved."""
    image, macs = executable.image, executable.macs
    total = sum((outcome.after - outcome.before for outcome in outcomes), _NOTHING)
    return Report(
        cycles=total.cycles,
        macs=macs,
        utilization=_utilization(image.config, macs, total.cycles),
        bytes_read=total.bytes_read,
        bytes_written=total.bytes_written,
        host_ops=executable.host_ops,
        layers=list(_layers(image, _rises(image, outcomes, saved))),
        config=image.config,
        scratchpad=list(image.occupants),
    )


def _utilization(config: Config, macs: int, cycles: int) -> float:
    return macs / (cycles * config.macs) if cycles else 0.0


def _layers(image: Image, rises: Sequence[Counters]) -> Iterator[LayerReport]:
    head_start_cycles = 0
    for (label, macs, engines, _), rise in zip(image.layers, rises, strict=True):
        busy = {engine.name.lower(): getattr(rise, f"{engine.name.lower()}_cycles") for engine in Engine}
        used = [engine.name.lower() for engine in _BLAMED if engine in engines]
        on_array = Engine.MATRIX in engines
        working_cycles = rise.cycles + (head_start_cycles if on_array else 0)
        yield LayerReport(
            index=label.index,
            operator=label.operator,
            name=label.name,
            shape=label.shape,
            macs=macs,
            cycles=rise.cycles,
            # A cascade's first layer also begins beside its last, whose head start goes to another layer.
            utilization=min(_utilization(image.config, macs, working_cycles), 1.0),
            bytes_read=rise.bytes_read,
            bytes_written=rise.bytes_written,
            busy_cycles=busy,
            bound=max(used, key=busy.__getitem__, default="none"),
        )
        head_start_cycles = 0 if on_array and rise.cycles else head_start_cycles + rise.matrix_cycles


def _rises(image: Image, outcomes: Sequence[Outcome], saved: bytearray) -> list[Counters]:
    """For each layer, how far the counters rose. What follows a job's last stamp goes to its last layer."""
    rises, last = [_NOTHING] * len(image.layers), 0
    traces = iter(np.frombuffer(saved, "<u4").reshape(-1, trace_entries(image.config), STAMP_WORDS))
    for job, outcome in zip(image.jobs, outcomes, strict=True):
        stamps = _unwound([*itertools.islice(traces, job.saved_traces)], outcome.stamps)
        for layer, stamp in zip(job.traced, stamps, strict=False):
            rises[layer] += stamp
        last = job.traced[-1] if job.traced else last
        if rises:
            rises[last] += outcome.after - outcome.before - sum(stamps, _NOTHING)
    return rises


def _unwound(saved: Sequence[NDArray[np.uint32]], last: list[Counters]) -> list[Counters]:
    """What each entry gained from one saving of the trace to the next, and then until the job's end."""
    if not saved:
        return last
    traces = [*(trace[:, : len(COUNTERS)] for trace in saved), np.array([*map(astuple, last)], np.uint32)]
    gains = np.diff(np.array(traces, np.uint32), axis=0, prepend=np.uint32(0))
    return [Counters(*entry) for entry in np.concatenate(gains).tolist()]
