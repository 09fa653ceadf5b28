"""A model that is loaded on a device, ready to be called."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NoReturn

from numpy.typing import ArrayLike, NDArray

from polaris import _check as check
from polaris._errors import InvalidError
from polaris.executable import Executable
from polaris.executable.compiling import source_of
from polaris.frontends.interface import TensorInfo
from polaris.frontends.source import Source
from polaris.model import edges
from polaris.model.arguments import Sample, in_order, inputs_of, stored_form
from polaris.model.edges import Feed
from polaris.model.report import Report, measure
from polaris.model.resident import Progress
from polaris.model.state import Snapshot, State
from polaris.model.variants import Variants
from polaris.runtime.runtime import Runtime

StateMode = Literal["carry", "reset"]
Outputs = list[NDArray[Any]]


class Model:
    """What `Context.load_model` returns. Its device memory is freed when the last reference to it goes."""

    def __init__(self, runtime: Runtime, model: Source | Executable) -> None:
        source = source_of(model)
        ready = model if isinstance(model, Executable) and model.config == runtime.config else None
        self._runtime, self._variants = runtime, Variants(runtime, source, ready)
        self._executable: Executable | None = None
        self._state: State | None = None
        self._report: Callable[[], Report] | None = None
        self._inputs = ready.inputs if ready else source.inputs
        runtime.require_usable()
        if any(None in info.shape for info in self._inputs):
            self._outputs = source.outputs
        else:
            self._executable = self._variants.executable([info.shape for info in self._inputs])
            self._outputs = self._executable.outputs
            self._variants.resident(self._executable)
            self._state_for(self._executable)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{info.dtype}{list(info.shape)}" for info in infos)
            for infos in (self._inputs, self._outputs)
        )
        return f"<Model {inputs} -> {outputs}>"

    def __reduce__(self) -> NoReturn:
        raise InvalidError(
            "a loaded model cannot be copied or pickled, since it lives in its device's memory. "
            "Its `executable` can, and `ctx.load_model` takes that"
        )

    @property
    def inputs(self) -> list[TensorInfo]:
        """With None for each free axis."""
        return list(self._inputs)

    @property
    def outputs(self) -> list[TensorInfo]:
        """With None for each axis that depends on a free one."""
        return list(self._outputs)

    @property
    def executable(self) -> Executable:
        """What runs. With free axes, what the latest call ran."""
        if self._executable is None:
            raise InvalidError("the model has free axes, so it has no executable until it has been called")
        return self._executable

    @property
    def report(self) -> Report:
        """The figures of the latest call."""
        if self._report is None:
            raise InvalidError("the model has no report until it has been called")
        return self._report()

    def __call__(
        self, /, *inputs: ArrayLike, progress: Progress | None = None, **named: ArrayLike
    ) -> Outputs:
        """Runs one inference, and returns the outputs in the file's order. Inputs go in order, or by name.

        A float array holds real values, and is quantized if its input is. An integer array holds stored
        values, which must fit. The batch axis may be left out. `progress` is told now and then what
        fraction of the commands has run.
        """
        if progress is not None and not callable(progress) and "progress" in [x.name for x in self._inputs]:
            named["progress"], progress = progress, None
        return self._run(self._feed(in_order(self._inputs, inputs, named)), None, _checked(progress))

    def map(
        self, samples: Iterable[Sample], *, state: StateMode | None = None, progress: Progress | None = None
    ) -> Iterator[Outputs]:
        """Yields each sample's outputs in order. The next sample is taken, and goes up, while the core works.

        A sample is a tuple of the inputs, a dictionary of them by name, or the only one by itself. For
        several samples, a model with state needs `state`: `"carry"` takes them as frames of one stream, and
        `"reset"` starts each from the first values. `progress` is as in a call, for each sample.
        """
        if not isinstance(samples, Iterable):
            raise check.refuse("samples", "an iterable", samples)
        return self._map(iter(samples), state_mode(state), _checked(progress), is_part=False)

    def reset_state(self) -> None:
        """Gives the model's variables, and the state of its recurrent layers, their first values again."""
        with self._runtime as device:
            device.refuse_within_job()
            if self._state:
                self._state.reset()

    def _save_state(self) -> Snapshot | None:
        with self._runtime as device:
            return self._state and self._state.snapshot(device)

    def _restore_state(self, snapshot: Snapshot) -> None:
        """Goes on with the stream of another load of the same model."""
        self._state = State(self._runtime, snapshot.initial)
        self._state.pending = snapshot.current

    def _map(
        self, samples: Iterator[Sample], mode: StateMode | None, progress: Progress | None, *, is_part: bool
    ) -> Iterator[Outputs]:
        """`is_part` says that other samples run elsewhere."""
        feeds = (self._feed(inputs_of(self._inputs, sample)) for sample in samples)
        feed = next(feeds, None)
        while feed:
            upcoming, failure = None, None
            try:
                upcoming = next(feeds, None)
            except Exception as error:  # It belongs to the next sample, so this one's outputs come first.
                failure = error
            if mode is None and feed.executable.state_bytes and (upcoming or failure or is_part):
                raise InvalidError(
                    'the model has state, so several samples need state="carry", for frames of one stream, '
                    'or state="reset", for samples that stand alone'
                )
            yield self._run(feed, upcoming, progress, afresh=mode == "reset")
            if failure:
                raise failure
            feed = upcoming

    def _feed(self, inputs: Sequence[ArrayLike]) -> Feed:
        arrays = list(map(stored_form, self._inputs, inputs))
        with self._runtime:
            executable = self._variants.executable([array.shape for array in arrays])
        return edges.pack(executable, arrays)

    def _run(
        self, feed: Feed, upcoming: Feed | None, progress: Progress | None, *, afresh: bool = False
    ) -> Outputs:
        executable = feed.executable
        if upcoming and upcoming.executable is not executable:
            upcoming = None
        with self._runtime as device:
            device.refuse_within_job()
            if afresh:
                self.reset_state()
            state = self._state_for(executable)
            data, outcomes = self._variants.resident(executable).run(device, feed, state, upcoming, progress)
            self._executable = executable
            saved = data[len(data) - executable.image.saved_trace_bytes :]
            self._report = functools.cache(lambda: measure(executable, outcomes, saved))
        return edges.unpack(executable, data)

    def _state_for(self, executable: Executable) -> State:
        state, initial = self._state, executable.image.state
        if state:
            state.require_whole()
            if state.initial == initial:
                return state
            if state.initial and state.pending != state.initial:
                raise InvalidError(
                    "inputs of these shapes give the model a state of another shape: call reset_state() first"
                )
        with self._variants.making_room(executable):
            self._state = State(self._runtime, initial)
        return self._state


def state_mode(state: object) -> StateMode | None:
    if state is None:
        return None
    return "carry" if check.choice("state", state, ["carry", "reset"]) == "carry" else "reset"


def _checked(progress: Progress | None) -> Progress | None:
    if progress is not None and not callable(progress):
        raise check.refuse("progress", "a function", progress)
    return progress
