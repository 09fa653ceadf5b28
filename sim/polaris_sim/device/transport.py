"""The driver's link to a simulated core. `core.cpp` is the other side."""

import os
from enum import IntEnum
from pathlib import Path

from polaris import Config
from polaris.transport import Transport
from polaris_sim import native
from polaris_sim.device.options import Options

TOP = "polaris_core"
_SLICE_SECONDS = 0.05
"""How long the simulator runs before Python gets to see a Ctrl-C."""
_FOREVER_CYCLES = 1 << 62


class Response(IntEnum):
    """The AXI responses that memory can give."""

    OKAY = 0
    SLVERR = 2
    DECERR = 3


def open_transport(target: str, options: dict[str, str]) -> "SimTransport":
    parsed = Options.parse(options)
    return SimTransport(Config.load(target), parsed)


class SimTransport(Transport):
    """One core with its own memory. Its clock runs only within calls.

    `verilog` is a file to simulate in place of the generated one, such as a netlist.
    """

    notices_restarts = True  # It has none: the core lasts as long as this object.

    def __init__(
        self, config: Config, options: Options | None = None, *, verilog: Path | None = None
    ) -> None:
        def generate() -> str:
            from polaris_hw import verilog

            return verilog.generate(config)

        options = options or Options()
        library = native.library(
            config.name,
            verilog or native.cached_verilog([config], generate),
            TOP,
            Path(__file__).with_name("core.cpp"),
            tracing=options.trace is not None,
        )
        trace = os.fsencode(options.trace or "")
        self._core = native.Instance(
            library, options.seed, trace, options.memory, options.latency, float(options.stall)
        )
        self.memory = range(options.memory)
        self.timeout_seconds = options.timeout

    def read_register(self, address: int) -> int:
        return self._core.call("read_register", address, results=1)[0]

    def write_register(self, address: int, value: int) -> None:
        self._core.call("write_register", address, value)

    def read_memory(self, address: int, into: memoryview) -> None:
        self._core.call("read_memory", address, into, into.nbytes)

    def write_memory(self, address: int, data: memoryview) -> None:
        self._core.call("write_memory", address, data, data.nbytes)

    def idle(self) -> None:
        self._core.call("run", _SLICE_SECONDS, _FOREVER_CYCLES)

    def close(self) -> None:
        self._core.close()

    # The rest is for tests.

    @property
    def cycles(self) -> int:
        """Clock cycles since power-up, idle ones included."""
        return self._core.call("count_cycles", results=1)[0]

    def run(self, cycles: int) -> None:
        """Runs exactly so many cycles."""
        end = self.cycles + cycles
        while (left := end - self.cycles) > 0:
            self._core.call("run", _SLICE_SECONDS, left)

    def fail_reads(self, addresses: range, response: Response = Response.SLVERR) -> None:
        """Answers read beats in `addresses` with `response` and garbage. An empty range ends that."""
        self._core.call("set_fault", False, addresses.start, addresses.stop, response if addresses else 0)

    def fail_writes(self, addresses: range, response: Response = Response.SLVERR) -> None:
        """Drops write bursts that touch `addresses`, and answers `response`. An empty range ends that."""
        self._core.call("set_fault", True, addresses.start, addresses.stop, response if addresses else 0)

    def freeze(self, cycles: int = _FOREVER_CYCLES, *, after_cycles: int = 0) -> None:
        """Makes memory stop answering for a while. `freeze(0)` ends that."""
        self._core.call("freeze", after_cycles, cycles)

    def take_extent(self) -> range:
        """The span of all the bursts since the last call."""
        lowest, highest = self._core.call("take_extent", results=2)
        return range(lowest, highest + 1) if lowest <= highest else range(0)
