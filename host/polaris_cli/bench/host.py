"""How quick the host is: its driver, and its simulator. These figures depend on the machine."""

import statistics
import time
from collections.abc import Iterator

import numpy as np

from polaris import Context
from polaris.transport import Transport
from polaris_cli.bench.figure import Figure

_CALLS = 200


def host_times(ctx: Context, transport: Transport) -> Iterator[Figure]:
    waits: list[float] = []
    idle = transport.idle

    def timed_idle() -> None:
        """A simulated core runs only while the driver waits for it."""
        start = time.process_time()
        idle()
        waits.append(time.process_time() - start)

    def gemm(side: int) -> float:
        """The seconds of processor time that one call takes, its waits aside."""
        waits.clear()
        start = time.process_time()
        ctx.gemm(0, 0, side, side, side, 1, a.ptr, "int8", 0, a.ptr, "int8", 0, 0, c.ptr, "int32", 0)
        return time.process_time() - start - sum(waits)

    a = ctx.tensor(np.random.default_rng(0).integers(-128, 128, (320, 320), np.int8))
    c = ctx.empty(a.shape, np.int32)
    transport.idle = timed_idle
    try:
        call_seconds = statistics.median(gemm(16) for _ in range(_CALLS))
        before = ctx.counters()
        gemm(len(a))
        speed = round((ctx.counters() - before).cycles / sum(waits))
    finally:
        del transport.idle
    yield Figure("host time of a 16-cubed gemm seen before", 1000 * call_seconds, "ms", at_most=0.5)
    target = 250_000 if ctx.config.name == "m64" else None
    yield Figure("simulation, array busy", speed, "cycles a second", at_least=target)
