"""A LiteX system of a VexRiscv, RAM and Polaris, and its simulator."""

import logging
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import IO, Any

import numpy as np
from litex.build.generic_platform import Pins, Subsignal
from litex.build.io import CRG
from litex.build.sim.platform import SimFinish, SimPlatform
from litex.soc.integration import export
from litex.soc.integration.soc_core import SoCCore

import polaris.isa
import polaris_boards.litex
import polaris_hw
from polaris import Config
from polaris_boards.litex import add_polaris
from polaris_sim import cache, native, verilate

RAM_BYTES = 64 << 20
CLOCK_HZ = 100_000_000

_HARNESS = Path(__file__).with_name("harness.cpp")
_PROGRAM = verilate.Flavour(
    verilator_flags=("-O3", "--x-assign", "fast", "--no-assert", "--output-split-cfuncs", "2000"),
    optimization=("-Os",),
    defines=("-DVM_TRACE=0", "-DVL_USER_FINISH"),
    runtime=("verilated.cpp", "verilated_threads.cpp"),
    link_flags=("-static-libstdc++",),
)


@dataclass(frozen=True)
class Bus:
    """The system's main bus."""

    standard: str = "wishbone"
    data_width: int = 32


def make_soc(config: Config, bus: Bus) -> Any:
    """The CPU starts at the beginning of the RAM. Its standard variant has caches of 4 KiB."""
    uart = {"valid": 1, "ready": 1, "data": 8}
    serial = [Subsignal(f"{end}_{name}", Pins(uart[name])) for end in ("source", "sink") for name in uart]
    board = SimPlatform("sim", [("sys_clk", 0, Pins(1)), ("serial", 0, *serial)])
    soc: Any = SoCCore(
        board,
        CLOCK_HZ,
        bus_standard=bus.standard,
        bus_data_width=bus.data_width,
        cpu_type="vexriscv",
        cpu_variant="standard",
        cpu_reset_address=SoCCore.mem_map["main_ram"],
        integrated_sram_size=0,
        integrated_main_ram_size=RAM_BYTES,
        integrated_main_ram_init=[0],  # So that the simulator reads the RAM's contents from a file.
        uart_name="sim",
        timer_uptime=True,
    )
    soc.crg = CRG(board.request("sys_clk"))
    soc.sim = SimFinish()
    add_polaris(soc, config)
    return soc


class System:
    def __init__(self, config: Config, bus: Bus) -> None:
        self._config, self._bus = config, bus

    @cached_property
    def folder(self) -> Path:
        """Holds the simulator, and what LiteX generates for firmware. It is built once and cached."""
        sources = native.source_text(*(Path(package.__path__[0]) for package in (polaris_hw, polaris.isa)))
        sources += [Path(file).read_bytes() for file in (__file__, polaris_boards.litex.__file__, _HARNESS)]
        versions = [metadata.version(name) for name in ("amaranth", "litex", "pythondata-cpu-vexriscv")]
        inputs = [self._config, self._bus, sources, versions, platform.machine(), platform.libc_ver()]
        return cache.cached("litex", inputs, self._build)

    def _build(self, folder: Path) -> None:
        print(
            f"Building the system with {self._config.name}; later runs find it in the cache.", file=sys.stderr
        )
        logging.disable(logging.INFO)
        soc = make_soc(self._config, self._bus)
        with tempfile.TemporaryDirectory() as scratch:
            soc.platform.output_dir = scratch
            soc.finalize()
            top = Path(scratch, "sim.v")
            top.write_text(soc.platform.get_verilog(soc.get_fragment(), name="sim").main_source)
            sources = [top, *(Path(source[0]) for source in soc.platform.sources)]
            verilate.build(sources, "sim", [_HARNESS], _PROGRAM, folder / "simulator")
        for name, text in {
            "csr.h": export.get_csr_header(soc.csr_regions, soc.constants, soc.mem_regions["csr"].origin),
            "mem.h": export.get_mem_header(soc.mem_regions),
            "soc.h": export.get_soc_header(soc.constants),
            "regions.ld": export.get_linker_regions(soc.mem_regions),
        }.items():
            (folder / name).write_text(text)

    @contextmanager
    def run(self, image: bytes, max_cycles: int) -> Iterator[IO[bytes]]:
        """Starts the CPU on `image`, and gives what its UART sends in the first `max_cycles`."""
        word_bytes = self._bus.data_width // 8
        words = np.frombuffer(image + bytes(-len(image) % word_bytes), np.uint8).reshape(-1, word_bytes)
        with tempfile.TemporaryDirectory() as scratch:
            lines = words[:, ::-1].tobytes().hex("\n", word_bytes)
            Path(scratch, "sim_main_ram.init").write_text(f"{lines}\n")
            command = [self.folder / "simulator", str(max_cycles)]
            with subprocess.Popen(command, cwd=scratch, stdout=subprocess.PIPE) as process:
                assert process.stdout
                try:
                    yield process.stdout
                finally:
                    process.kill()
