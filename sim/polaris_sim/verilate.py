"""Compiles Verilog and a C++ harness into a program or a shared library, with Verilator.

Verilator's own makefile compiles its run-time library and its headers anew for every design, which takes
longer than a small design does. Here they are compiled once and cached.
"""

import os
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from polaris_sim import cache, toolchain

WAIVERS = ("CASEINCOMPLETE", "WIDTHEXPAND", "WIDTHTRUNC")
"""The warnings that any Verilog from Amaranth draws."""

_CXX_FLAGS = ("-std=gnu++17", "-fPIC", "-pipe", "-w", "-DVERILATOR=1")
_HEADERS = Path(__file__).parent
_BYTES_PER_JOB = 400_000
"""With less C++ than this, a second compiler costs more than it saves."""


@dataclass(frozen=True)
class Flavour:
    """How one kind of simulation is built."""

    verilator_flags: tuple[str, ...]
    optimization: tuple[str, ...]
    """For the code that runs every cycle. The rest is never optimized."""
    defines: tuple[str, ...]
    runtime: tuple[str, ...]
    """The sources of Verilator's run-time library that it needs."""
    link_flags: tuple[str, ...]


def build(
    sources: Sequence[Path],
    top: str,
    harness: Sequence[Path],
    flavour: Flavour,
    output: Path,
) -> None:
    """Builds `output` from Verilog `sources` and a `harness`, which knows the model as the class `Vtop`."""
    tool = toolchain.verilator()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(_cores()) as pool:
        work = Path(folder)
        building_runtime = pool.submit(_runtime, flavour)
        options = ["--cc", "--prefix", "Vtop", "--top-module", top, "--Mdir", work, "--quiet", "-Wno-fatal"]
        waivers = [f"-Wno-{name}" for name in WAIVERS]
        toolchain.run([tool.program, *options, *waivers, *flavour.verilator_flags, *sources])
        runtime = building_runtime.result()

        model = sorted(work.glob("*.cpp"))
        hot = [path for path in model if flavour.optimization and not path.stem.endswith("__Slow")]
        cold = [path for path in model if path not in hot]
        common = [*_compiler(flavour), f"-I{work}", f"-I{_HEADERS}", "-include", runtime / "prelude.h", "-c"]
        if flavour.optimization:
            units = [(files, flavour.optimization) for files in _share(hot, harness)]
            units += [(files, ()) for files in _share(cold, [])]
        else:
            units = [(files, ()) for files in _share(cold, harness)]

        def compile_unit(index: int) -> Path:
            files, flags = units[index]
            source = work / f"unit{index}.cc"
            source.write_text("".join(f'#include "{path}"\n' for path in files))
            toolchain.run([*common, *flags, source], cwd=work)
            return source.with_suffix(".o")

        objects = [*pool.map(compile_unit, range(len(units))), runtime / "runtime.o"]
        toolchain.run([tool.compiler, *objects, *flavour.link_flags, "-pthread", "-latomic", "-o", output])


def _cores() -> int:
    return len(os.sched_getaffinity(0))


def _share(files: Sequence[Path], first: Sequence[Path]) -> list[list[Path]]:
    """Deals `files` into groups of about equal size, at most one a core. `first` stays together."""
    total_bytes = sum(path.stat().st_size for path in files)
    groups = [list(first)] + [[] for _ in range(min(_cores() - 1, total_bytes // _BYTES_PER_JOB))]
    for path in sorted(files, key=lambda path: -path.stat().st_size):
        min(groups, key=lambda group: sum(member.stat().st_size for member in group)).append(path)
    return groups


def _compiler(flavour: Flavour) -> list[str | Path]:
    tool = toolchain.verilator()
    return [tool.compiler, *_CXX_FLAGS, *flavour.defines, f"-I{tool.include}", f"-I{tool.include}/vltstd"]


def _runtime(flavour: Flavour) -> Path:
    """A folder with the run-time library, `runtime.o`, and the header of every unit, `prelude.h`."""

    def compile_runtime(folder: Path) -> None:
        (folder / "runtime.cc").write_text("".join(f'#include "{name}"\n' for name in flavour.runtime))
        (folder / "prelude.h").write_text('#include "verilated.h"\n')
        toolchain.run([*_compiler(flavour), "-c", "runtime.cc"], cwd=folder)
        if not flavour.optimization:  # A precompiled header serves one optimization level only.
            toolchain.run([*_compiler(flavour), "-x", "c++-header", "prelude.h"], cwd=folder)

    inputs = [toolchain.verilator(), _CXX_FLAGS, flavour.defines, flavour.runtime, not flavour.optimization]
    return cache.cached("runtime", inputs, compile_runtime)
