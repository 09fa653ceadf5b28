"""Runs samples on one device, on several from local processes, or on a Dask cluster."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from numpy.typing import NDArray
from tqdm import tqdm

import polaris
from polaris import DeviceError, InvalidError, Report, extras
from polaris.runtime.urls import device_urls
from polaris_cli.models.inputs import Sample

Result = tuple[list[NDArray[Any]], Report]
Outputs = Sequence[str | int] | None
Runner = Callable[[bytes, Sequence[Sample], Outputs], Iterator[Result]]
"""Runs a model, cut at those outputs, on each sample in turn."""

_CONNECT_SECONDS = 10


def open_runner(devices: Sequence[str], jobs: int | None, dask: str | None) -> AbstractContextManager[Runner]:
    urls = [_url(device) for device in devices]
    if dask:
        return _on_cluster(dask, urls, jobs)
    slots = _slots(urls, jobs or len(urls))
    return _in_processes(slots) if len(slots) > 1 else _here(slots[0])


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


def _bar(samples: Sequence[Sample]) -> "tqdm[Any]":
    shape = "{percentage:3.0f}% {bar} {n:.1f}/{total} samples, {remaining} left"
    return tqdm(total=len(samples), bar_format=shape, delay=0.5, disable=None, leave=False)


@contextmanager
def _here(url: str) -> Iterator[Runner]:
    def run(model: bytes, samples: Sequence[Sample], outputs: Outputs) -> Iterator[Result]:
        net = ctx.load_model(model, outputs=outputs)
        with _bar(samples) as bar:
            for done, sample in enumerate(samples):
                yield (
                    net(*sample.arrays, progress=lambda part, at=done: bar.update(at + part - bar.n)),
                    net.report,
                )

    with polaris.create_context(url) as ctx:
        yield run


def _through(executor: Executor, urls: Sequence[str]) -> Runner:
    def run(model: bytes, samples: Sequence[Sample], outputs: Outputs) -> Iterator[Result]:
        with _bar(samples) as bar:
            arrays = (sample.arrays for sample in samples)
            for result in polaris.map_model(model, arrays, executor, urls, outputs=outputs):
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
