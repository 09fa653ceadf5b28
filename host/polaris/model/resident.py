"""An executable in device memory, and one run of it."""

import contextlib
from collections.abc import Callable

from polaris._errors import InvalidError, OutOfMemoryError
from polaris.compiler.image import Job
from polaris.executable import Executable
from polaris.executable.layout import Layout
from polaris.model.blocks import Block
from polaris.model.edges import Feed
from polaris.model.state import State
from polaris.runtime.device import Device, Outcome
from polaris.runtime.diagnosis import IndexFault
from polaris.runtime.runtime import Runtime

Progress = Callable[[float], object]
"""Is told now and then what fraction of a call's commands has run."""


class Resident:
    """Holds every region but the state. Hold the runtime's lock to run it."""

    def __init__(self, runtime: Runtime, executable: Executable) -> None:
        self._runtime, self._image = runtime, executable.image
        layout = Layout.of(self._image)
        self._block = Block(runtime, layout.constant_bytes + layout.arena_bytes - layout.scratch)
        self._scratch = self._block.address + layout.constant_bytes
        self._inputs = self._scratch + layout.inputs - layout.scratch
        self._outputs = self._scratch + layout.outputs - layout.scratch
        self._spare: Block | None = None
        """A second place for inputs, which goes up while the core reads the first."""
        self._staged: tuple[Feed, int] | None = None
        """The inputs that went up during the last run, and their address."""
        with runtime as device:
            device.write(self._block.address, self._image.constants)

    def run(
        self, device: Device, feed: Feed, state: State, upcoming: Feed | None, progress: Progress | None
    ) -> tuple[bytearray, list[Outcome]]:
        """The region OUTPUTS, and what the core counted in each job. `upcoming` goes up meanwhile."""
        staged, self._staged = self._staged, None
        writes: list[tuple[int, bytes | bytearray]] = []
        if staged and staged[0] is feed:
            inputs = staged[1]
        else:
            inputs = self._inputs
            writes.append((inputs, feed.data))
        if state.pending is not None:
            writes.append((state.block.address, state.pending))
        ahead = self._place(upcoming, beside=inputs) if upcoming else None

        bases = self._block.address, self._scratch, state.block.address, inputs, self._outputs
        jobs, outputs, outcomes = self._image.jobs, bytearray(self._image.output_bytes), []
        state.is_torn = bool(state.initial)
        for number, job in enumerate(jobs):
            is_first, is_last = number == 0, number == len(jobs) - 1
            try:
                outcome = device.call(
                    (self._block.address + job.offset, job.size_bytes),
                    writes=writes if is_first else (),
                    bases=bases,
                    meanwhile=[(ahead[1], ahead[0].data)] if ahead and is_first else (),
                    reads=[(self._outputs, outputs)] if is_last else (),
                    stamps=len(job.traced),
                    progress=progress and self._in_fractions(progress, number),
                )
            except IndexFault as fault:
                raise self._index_error(job, fault.load) from None
            outcomes.append(outcome)
        state.pending = None
        state.is_torn = False
        self._staged = ahead
        return outputs, outcomes

    def _place(self, upcoming: Feed, beside: int) -> tuple[Feed, int] | None:
        if beside != self._inputs:
            return upcoming, self._inputs
        with contextlib.suppress(OutOfMemoryError):  # Without room, each input goes up in its turn.
            self._spare = self._spare or Block(self._runtime, self._image.input_bytes)
        return (upcoming, self._spare.address) if self._spare else None

    def _in_fractions(self, progress: Progress, job_number: int) -> Callable[[int], object]:
        commands = [job.commands for job in self._image.jobs]
        return lambda retired: progress((sum(commands[:job_number]) + retired) / sum(commands))

    def _index_error(self, job: Job, load: int) -> InvalidError:
        label = self._image.layers[dict(job.gathers)[load]].label
        advice = "; the model's state is half changed, so call reset_state()" if self._image.state else ""
        problem = label.fault or "was given an index out of range"
        return InvalidError(
            f"operator {label.index} ({label.operator}), which gives {label.name!r}, {problem}{advice}"
        )
