"""What the compiler gives: plain data, with no device address in it.

Every address in a command counts from one of the core's base registers. To run an image, give each of its
five regions some device memory, set the bases, and ring the doorbell for each job in turn.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polaris.ir import Layer
from polaris.ir.operators import Convert
from polaris.isa import Config, Engine
from polaris.isa.registers import trace_bytes

ALIGN_BYTES = 64
"""Each region starts at a multiple of this, and so does each tensor in it."""


class Job(NamedTuple):
    """Commands among the constants: what one doorbell runs."""

    offset: int
    size_bytes: int
    commands: int
    traced: tuple[int, ...] = ()
    """For each entry of the core's trace, the index in `Image.layers` of the layer whose cycles it sums.

    There may be more than the trace holds. The job then saves it each time that it is full, and goes on
    adding to the same entries, from the first."""
    gathers: tuple[tuple[int, int], ...] = ()
    """For each load from a computed index: its number among the job's loads, and its layer's index."""
    saved_traces: int = 0


class Slot(NamedTuple):
    """Where an input or output lies in its region, packed."""

    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype
    conversion: Convert | None = None
    """What the host does to an input before it goes here, or to an output after, on a core without floats."""


class PlannedLayer(NamedTuple):
    label: Layer
    macs: int
    engines: frozenset[Engine]
    """Those for which the layer has commands."""
    estimated_cycles: int
    """From the end of the work before to the end of its own, summed over its bands."""


class Occupant(NamedTuple):
    """A tensor's stay in the scratchpad, from one index in `Image.layers` to another, both included."""

    name: str
    address: int
    size_bytes: int
    first_layer: int
    last_layer: int
    rolling: bool
    """Whether it holds only a few rows or channels at a time."""


@dataclass(frozen=True)
class Image:
    config: Config
    constants: bytes
    """The region CONSTANTS: weights, tables and commands. The core only reads it."""
    arena_bytes: int
    """The region ARENA: room for tensors on their way, which keeps nothing from one run to the next."""
    state: bytes
    """What the region STATE holds before the first run."""
    input_bytes: int
    """The region INPUTS, which the core only reads."""
    output_bytes: int
    """The region OUTPUTS. It ends with the traces that the jobs save, in their order."""
    inputs: tuple[Slot, ...]
    outputs: tuple[Slot, ...]
    jobs: tuple[Job, ...]
    layers: tuple[PlannedLayer, ...]
    """In the order in which they start. A layer that moves no data has no engine."""
    occupants: tuple[Occupant, ...]
    host_ops: tuple[str, ...]
    """The operators that became conversions in `inputs` and `outputs`."""

    @property
    def estimated_cycles(self) -> int:
        return sum(layer.estimated_cycles for layer in self.layers)

    @property
    def saved_trace_bytes(self) -> int:
        return sum(job.saved_traces for job in self.jobs) * trace_bytes(self.config)

    @property
    def device_bytes(self) -> int:
        """All five regions."""
        sizes = len(self.constants), self.arena_bytes, len(self.state), self.input_bytes, self.output_bytes
        return sum(-(-size // ALIGN_BYTES) * ALIGN_BYTES for size in sizes)
