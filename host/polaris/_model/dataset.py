"""Spreads a data set over several devices."""

import itertools
import math
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Any, NamedTuple

from numpy.typing import ArrayLike, NDArray

from polaris._errors import DeviceError, InvalidError
from polaris._model.reader import Source, load
from polaris._model.report import Report

_Result = tuple[list[NDArray[Any]], Report]

_MAX_SAMPLES = 256
"""In one task."""


class _Batch(NamedTuple):
    results: list[_Result]
    next_size: int
    """How many samples would make opening the device and loading the model a small part of a task."""


def map_model(
    model: Source,
    samples: Iterable[Sequence[ArrayLike]],
    executor: Executor,
    devices: Sequence[str | int],
    *,
    outputs: Sequence[str | int] | None = None,
    timeout: float = 3600,
) -> Iterator[_Result]:
    """Yields `(outputs, report)` for each sample, in order. A sample is a tuple of the model's inputs.

    One task at a time runs on each entry of `devices`, so name each board once and a `sim:` URL once for
    every worker. A task opens its device, runs some samples and closes it. `DeviceError` is raised if no
    task ends for `timeout` seconds.
    """
    if isinstance(devices, str) or not devices:
        raise InvalidError(f"devices must be a list of one or more device URLs, not {devices!r}")
    return _spread(load(model), iter(samples), executor, devices, outputs, timeout)


def _spread(
    model: bytes,
    samples: Iterator[Sequence[ArrayLike]],
    executor: Executor,
    devices: Sequence[str | int],
    outputs: Sequence[str | int] | None,
    timeout: float,
) -> Iterator[_Result]:
    in_order, running, ahead = deque[Future[_Batch]](), dict[Future[_Batch], str | int](), deque[Any]()

    def submit(device: str | int, size: int) -> None:
        ahead.extend(itertools.islice(samples, max(size * len(devices) - len(ahead), 0)))
        if batch := [ahead.popleft() for _ in range(min(size, math.ceil(len(ahead) / len(devices))))]:
            in_order.append(executor.submit(_run, model, outputs, device, batch))
            running[in_order[-1]] = device

    try:
        for device in devices:
            submit(device, 1)
        while running:
            done = wait(running, timeout, FIRST_COMPLETED).done
            if not done:
                raise DeviceError(f"the executor finished no task in {timeout:g} seconds")
            for future in done:
                submit(running.pop(future), future.result().next_size)
            while in_order and in_order[0] not in running:
                yield from in_order.popleft().result().results
    finally:
        for future in running:
            future.cancel()


def _run(
    model: bytes, outputs: Sequence[str | int] | None, device: str | int, samples: list[Sequence[ArrayLike]]
) -> _Batch:
    from polaris.context import create_context  # Which imports this package.

    if not all(isinstance(sample, tuple | list) for sample in samples):
        raise InvalidError("each of samples must be a tuple, with an array for each of the model's inputs")
    start = time.perf_counter()
    with create_context(device) as ctx:
        net = ctx.load_model(model, outputs=outputs)
        loaded = time.perf_counter()
        results = [(net(*sample), net.report) for sample in samples]
        each = (time.perf_counter() - loaded) / len(samples)
    return _Batch(results, min(math.ceil(10 * (loaded - start) / each), _MAX_SAMPLES))
