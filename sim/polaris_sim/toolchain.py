"""Finds Verilator and Icarus Verilog on `PATH`, or fetches conda-forge's builds into the cache."""

import functools
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from polaris import DeviceError
from polaris_sim import cache

NO_FETCH_VARIABLE = "POLARIS_NO_FETCH"
FETCH_TIMEOUT_SECONDS = 1800
BUILD_TIMEOUT_SECONDS = 1800

T = TypeVar("T")


@dataclass(frozen=True)
class Verilator:
    program: Path
    version: str
    include: Path
    compiler: Path


@dataclass(frozen=True)
class Icarus:
    compiler: Path
    version: str
    runtime: Path


def run(
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout_seconds: float = BUILD_TIMEOUT_SECONDS,
) -> str:
    """Runs a tool and returns all that it printed. A failure or a time-out raises `DeviceError`."""
    program = Path(command[0])
    # A conda prefix's Perl goes last, so that its Python never takes the place of ours.
    path = os.pathsep.join([*os.get_exec_path(), str(program.parent)])
    with subprocess.Popen(
        command,
        cwd=cwd,
        env={**os.environ, "PATH": path, **(env or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate(timeout=timeout_seconds)
        except subprocess.TimeoutExpired:
            raise DeviceError(f"{program.name} did not finish in {timeout_seconds:g} seconds") from None
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise DeviceError(f"{program.name} failed with status {process.returncode}:\n{output[-6000:]}")
    return output


@functools.cache
def verilator() -> Verilator:
    return _find("Verilator 5.036 or later, with a C++ compiler,", "verilator=5.052", _probe_verilator)


@functools.cache
def icarus() -> Icarus:
    return _find("Icarus Verilog 11 or later", "iverilog=13.0", _probe_icarus)


def _probe_verilator(path: str) -> Verilator | None:
    program = _which("verilator", path)
    version = program and re.match(r"Verilator (\d+)\.(\d+).*", run([program, "--version"]))
    if not program or not version or (int(version[1]), int(version[2])) < (5, 36):
        return None
    include = Path(run([program, "--getenv", "VERILATOR_ROOT"]).strip(), "include")
    name = re.findall(r"^CXX \??= *(\S+)", (include / "verilated.mk").read_text(), re.MULTILINE)[0]
    compiler = _which(name, os.pathsep.join([str(program.resolve().parent), path]))
    return compiler and Verilator(program, version[0], include, compiler)


def _probe_icarus(path: str) -> Icarus | None:
    compiler, runtime = _which("iverilog", path), _which("vvp", path)
    version = compiler and re.search(r"Icarus Verilog version (\d+).*", run([compiler, "-V"]))
    if not compiler or not runtime or not version or int(version[1]) < 11:
        return None
    return Icarus(compiler, version[0], runtime)


def _which(name: str, path: str) -> Path | None:
    found = shutil.which(name, path=path)
    return Path(found).absolute() if found else None


def _find(title: str, package: str, probe: Callable[[str], T | None]) -> T:
    def working(path: str) -> T | None:
        try:
            return probe(path)
        except (DeviceError, OSError):
            return None

    if tool := working(os.pathsep.join(os.get_exec_path())):
        return tool
    prefix = cache.root() / "tools" / package.replace("=", "-")
    complete = prefix / "complete"
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with cache.lock(prefix):
            if complete.exists() and (tool := working(str(prefix / "bin"))):
                return tool
            if os.environ.get(NO_FETCH_VARIABLE):
                raise DeviceError(f"{title} is not on PATH, and {NO_FETCH_VARIABLE} forbids fetching it")
            shutil.rmtree(prefix, ignore_errors=True)
            _fetch(title, package, prefix)
            complete.touch()
    except OSError as error:
        raise DeviceError(f"cannot install into {prefix} (XDG_CACHE_HOME moves it): {error}") from error
    if tool := probe(str(prefix / "bin")):
        return tool
    raise DeviceError(f"conda-forge's {package} in {prefix} does not work on this machine")


def _fetch(title: str, package: str, prefix: Path) -> None:
    import asyncio

    import rattler

    downloads = prefix.with_name(f"{prefix.name}.downloads")

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [package],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        megabytes = sum(record.size or 0 for record in records) / 1e6
        print(
            f"{title} is not on PATH. Fetching {package} from conda-forge into {prefix}: "
            f"{len(records)} packages, {megabytes:.0f} MB to download and about five times that on disk. "
            f"{NO_FETCH_VARIABLE}=1 forbids this.",
            file=sys.stderr,
        )
        await rattler.install(records, target_prefix=prefix, cache_dir=downloads, show_progress=False)

    try:
        # A thread of its own, since the caller's may be running an event loop already, as a notebook's is.
        ThreadPoolExecutor(1).submit(asyncio.run, asyncio.wait_for(install(), FETCH_TIMEOUT_SECONDS)).result()
    except Exception as error:
        raise DeviceError(
            f"{title} is not on PATH, and fetching it from conda-forge failed: {error or 'timed out'}"
        ) from error
    shutil.rmtree(downloads, ignore_errors=True)
