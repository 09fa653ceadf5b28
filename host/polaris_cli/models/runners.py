"""Runs samples on one device, on several from local processes, on a Dask cluster, or on no device."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray
from tqdm import tqdm

import polaris
from polaris import DeviceError, Executable, InvalidError, Report, Source, extras
from polaris.model.model import StateMode
from polaris.runtime.urls import device_urls
from polaris.transport import without_key
from polaris_cli.inputs.samples import Samples
from polaris_cli.models.golden import interpreter_of

Result = tuple[list[NDArray[Any]], Report]
Runner = Callable[[Source | Executable, Samples, StateMode | None], Iterator[Result]]
"""Runs a model on each sample in turn."""

_CONNECT_SECONDS = 10


def open_runner(devices: Sequence[str], jobs: int | None, dask: str | None) -> AbstractContextManager[Runner]:
    urls = [_url(device) for device in devices]
    if dask:
        return _on_cluster(dask, urls, jobs)
    slots = _slots(urls, jobs or len(urls))
    return _in_processes(slots) if len(slots) > 1 else _here(slots[0])


def on_golden_models(
    source: Source, samples: Samples, state: StateMode | None
) -> Iterator[list[NDArray[Any]]]:
    golden = interpreter_of(source)
    with _bar(samples) as bar:
        for sample in samples:
            if state == "reset":
                golden.reset_state()
            yield golden(*sample.arrays)
            bar.update()


def _url(device: str) -> str:
    if not device.isdecimal():
        return device
    if int(device) >= len(urls := device_urls()):
        raise InvalidError(f"--device {device} is past the end of POLARIS_DEVICES, which lists {len(urls)}")
    return urls[int(device)]


def _slots(urls: Sequence[str], count: int) -> list[str]:
    """Each board once, and the simulators in turn, until there are `count`."""
    boards = list(dict.fromkeys(url for url in urls if not url.startswith("sim:")))
    return (boards + [url for url in urls if url.startswith("sim:")] * count)[:count]


def _bar(samples: Samples) -> "tqdm[Any]":
    shape = "{percentage:3.0f}% {bar} {n:.1f}/{total} samples, {remaining} left"
    return tqdm(total=len(samples), bar_format=shape, delay=0.5, disable=None, leave=False)


@contextmanager
def _here(url: str) -> Iterator[Runner]:
    def run(model: Source | Executable, samples: Samples, state: StateMode | None) -> Iterator[Result]:
        def show(part: float) -> None:
            bar.update(done + part - bar.n)

        net, done = ctx.load_model(model), 0
        with _bar(samples) as bar:
            for outputs in net.map((sample.arrays for sample in samples), state=state, progress=show):
                done += 1
                show(0)
                yield outputs, replace(net.report, device=without_key(url))

    with polaris.create_context(url) as ctx:
        yield run


def _through(executor: Executor, urls: Sequence[str]) -> Runner:
    def run(model: Source | Executable, samples: Samples, state: StateMode | None) -> Iterator[Result]:
        with _bar(samples) as bar:
            arrays = (sample.arrays for sample in samples)
            for result in polaris.map_model(model, arrays, executor, urls, state=state):
                bar.update()
                yield result

    return run


@contextmanager
def _in_processes(urls: Sequence[str]) -> Iterator[Runner]:
    spawn, others = multiprocessing.get_context("spawn"), multiprocessing.active_children()
    with ProcessPoolExecutor(len(urls), spawn, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as executor:
        try:
            yield _through(executor, urls)
        except BrokenExecutor:
            raise DeviceError("a worker process died; if memory ran out, try fewer --jobs") from None
        except BaseException:  # Leaving the executor would wait for the tasks that are under way.
            for worker in set(multiprocessing.active_children()) - set(others):
                worker.terminate()
            raise


@contextmanager
def _on_cluster(address: str, urls: Sequence[str], jobs: int | None) -> Iterator[Runner]:
    extras.require("dask")
    from distributed import Client

    try:
        client: Any = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InvalidError(f"--dask: no scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise InvalidError(f"--dask: the cluster at {address} has no workers") from None
        yield _through(client.get_executor(pure=False), _slots(urls, jobs or sum(client.nthreads().values())))
