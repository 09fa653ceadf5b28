"""Spreads a data set over several devices."""

import copy
import itertools
import math
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import replace
from typing import NamedTuple

from polaris import _check as check
from polaris._errors import DeviceError, InvalidError
from polaris.executable import Executable
from polaris.executable.compiling import AnyModel, open_model
from polaris.frontends.source import Cut, Shapes, Source
from polaris.model.arguments import Sample
from polaris.model.model import Model, Outputs, StateMode, state_mode
from polaris.model.report import Report
from polaris.model.state import Snapshot
from polaris.runtime.runtime import Runtime
from polaris.runtime.urls import open_device, url_of
from polaris.transport import without_key

_Result = tuple[Outputs, Report]

_MAX_SAMPLES = 256
"""In one task."""


class _Work(NamedTuple):
    """What all tasks share."""

    model: Source | Executable
    mode: StateMode | None
    is_several: bool


class _Batch(NamedTuple):
    results: list[_Result]
    next_size: int
    """How many samples would make opening the device and loading the model a small part of a task."""
    state: Snapshot | None
    """Where the next task goes on, if the state is carried."""


def map_model(
    model: AnyModel,
    samples: Iterable[Sample],
    executor: Executor,
    devices: Sequence[str | int],
    *,
    outputs: Cut | None = None,
    shapes: Shapes | None = None,
    signature: str | None = None,
    state: StateMode | None = None,
    timeout: float = 3600,
) -> Iterator[_Result]:
    """Yields `(outputs, report)` for each sample, in order. Samples and `state` are as in `Model.map`.

    One task at a time runs on each entry of `devices`, so name each board once and a `sim:` URL once for
    every worker. A task opens its device, runs some samples and closes it. With `state="carry"`, each sample
    needs the one before, so only the first device is used. `DeviceError` is raised if no task ends for
    `timeout` seconds.
    """
    if isinstance(devices, str) or not devices:
        raise InvalidError(
            f"devices must be a list of one or more device URLs, not {without_key(repr(devices))}"
        )
    if not isinstance(samples, Iterable):
        raise check.refuse("samples", "an iterable", samples)
    opened, mode = open_model(model, outputs, shapes, signature), state_mode(state)
    return _spread(
        opened, mode, iter(samples), executor, devices[:1] if mode == "carry" else devices, timeout
    )


def _spread(
    model: Source | Executable,
    mode: StateMode | None,
    samples: Iterator[Sample],
    executor: Executor,
    devices: Sequence[str | int],
    timeout: float,
) -> Iterator[_Result]:
    in_order, running = deque[Future[_Batch]](), dict[Future[_Batch], str | int]()
    # A source may fill one buffer again and again, and a task runs long after its samples were taken.
    samples = map(copy.deepcopy, samples)
    ahead = deque(itertools.islice(samples, 2))
    work = _Work(model, mode, is_several=len(ahead) > 1)

    def submit(device: str | int, size: int, state: Snapshot | None) -> None:
        ahead.extend(itertools.islice(samples, max(size * len(devices) - len(ahead), 0)))
        if batch := [ahead.popleft() for _ in range(min(size, math.ceil(len(ahead) / len(devices))))]:
            in_order.append(executor.submit(_run, work, device, batch, state))
            running[in_order[-1]] = device

    try:
        for device in devices:
            submit(device, 1, None)
        while running:
            done = wait(running, timeout, FIRST_COMPLETED).done
            if not done:
                raise DeviceError(f"the executor finished no task in {timeout:g} seconds")
            for future in done:
                submit(running.pop(future), future.result().next_size, future.result().state)
            while in_order and in_order[0] not in running:
                yield from in_order.popleft().result().results
    finally:
        for future in running:
            future.cancel()


def _run(work: _Work, device: str | int, samples: list[Sample], state: Snapshot | None) -> _Batch:
    start = time.perf_counter()
    url = url_of(device)
    runtime = Runtime(open_device(url))
    try:
        net = Model(runtime, work.model)
        if state:
            net._restore_state(state)
        loaded = time.perf_counter()
        each = net._map(iter(samples), work.mode, None, is_part=work.is_several)
        results = [(outputs, replace(net.report, device=without_key(url))) for outputs in each]
        seconds = (time.perf_counter() - loaded) / len(samples)
        state = net._save_state() if work.mode == "carry" else None
    finally:
        runtime.close()
    return _Batch(results, min(math.ceil(10 * (loaded - start) / seconds), _MAX_SAMPLES), state)
