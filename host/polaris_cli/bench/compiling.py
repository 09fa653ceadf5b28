"""What compiling a large model costs, in a process that does nothing else."""

import multiprocessing
import re
import time
from pathlib import Path

import polaris
from polaris import Config
from polaris_cli.bench.figure import Figure
from polaris_cli.bench.networks import NETWORKS
from polaris_cli.frame import CheckError

NETWORK = next(network for network in NETWORKS if network.name == "MobileNetV2")
_TIMEOUT_SECONDS = 600


def compile_cost(model: Path, config: Config) -> list[Figure]:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            seconds, peak_mib = pool.apply_async(_cost, (model, config)).get(_TIMEOUT_SECONDS)
        except multiprocessing.TimeoutError:
            raise CheckError(f"compiling {model.name} took more than {_TIMEOUT_SECONDS} s") from None
    return [
        Figure(f"compiling {NETWORK.name}, processor time", seconds, "s", at_most=5),
        Figure(f"compiling {NETWORK.name}, the process's peak", peak_mib, "MiB", at_most=300),
    ]


def _cost(model: Path, config: Config) -> tuple[float, int]:
    start = time.process_time()
    polaris.compile(model, config)
    seconds = time.process_time() - start
    # `getrusage` would count the parent's peak too.
    peak_kib = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    return seconds, peak_kib >> 10
