"""Verilated models as shared libraries in this process. `harness.h` is the C++ side."""

import ctypes
import functools
import os
import platform
import sys
import threading
import weakref
from collections.abc import Callable, Iterable
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from polaris import DeviceError
from polaris_sim import cache, verilate

_PLAIN = verilate.Flavour(
    # The data-flow optimizer turns branches into masks, which makes every cycle evaluate the idle logic too.
    verilator_flags=("-O3", "-fno-dfg", "--x-assign", "fast", "--no-assert", "--output-split-cfuncs", "2000"),
    optimization=("-O2",),
    defines=("-DVL_USER_FATAL", "-DVM_TRACE=0", "-fvisibility=hidden"),
    runtime=("verilated.cpp", "verilated_threads.cpp"),
    # The process has a C++ library already, which may be older than the compiler.
    link_flags=("-shared", "-static-libstdc++", "-Wl,--exclude-libs,ALL"),
)
_TRACING = replace(
    _PLAIN,
    verilator_flags=(*_PLAIN.verilator_flags, "--trace-vcd", "--timescale", "1ns/1ns"),
    defines=("-DVL_USER_FATAL", "-DVM_TRACE=1", "-fvisibility=hidden"),
    runtime=(*_PLAIN.runtime, "verilated_vcd_c.cpp"),
)


def source_text(*folders: Path, pattern: str = "*.py") -> list[bytes]:
    """The contents of all the sources under `folders`, for a cache key."""
    return [path.read_bytes() for folder in folders for path in sorted(folder.rglob(pattern))]


def cached_verilog(inputs: Iterable[object], generate: Callable[[], str]) -> Path:
    """A file of the Verilog that `generate` makes from `inputs`, the gateware's sources and `polaris.isa`."""
    import polaris.isa
    import polaris_hw

    sources = source_text(*(Path(package.__path__[0]) for package in (polaris_hw, polaris.isa)))

    def write(folder: Path) -> None:
        (folder / "top.v").write_text(generate())

    return cache.cached("verilog", [*inputs, sources, metadata.version("amaranth")], write) / "top.v"


def library(name: str, verilog: Path, top: str, harness: Path, *, tracing: bool = False) -> ctypes.CDLL:
    """The design in `verilog` with its harness. Sources that give the same Verilog share one build."""
    flavour = _TRACING if tracing else _PLAIN

    def build(folder: Path) -> None:
        print(f"Building the simulator of {name}; later runs will find it in the cache.", file=sys.stderr)
        verilate.build([verilog], top, [harness], flavour, folder / "model.so")

    harness_text = [harness.read_bytes(), source_text(Path(__file__).parent, pattern="*.h")]
    inputs = [
        verilog.read_bytes(),
        harness_text,
        flavour,
        platform.machine(),
        os.confstr("CS_GNU_LIBC_VERSION"),
    ]
    return _load(cache.cached("model", inputs, build) / "model.so")


@functools.cache
def _load(path: Path) -> ctypes.CDLL:
    return ctypes.CDLL(str(path))


class Instance:
    """One running model. Its harness exports `open_model`, `close_model` and what `call` names."""

    def __init__(self, library: ctypes.CDLL, *arguments: Any) -> None:
        self._library = library
        self._lock = threading.Lock()
        self._handle = ctypes.c_void_p()
        _call(library, "open_model", ctypes.byref(self._handle), *arguments)
        self._close = weakref.finalize(self, _close, library, self._handle, os.getpid())

    def call(self, name: str, *arguments: Any, results: int = 0) -> list[int]:
        """Calls an exported function, whose last `results` parameters point to integers that it sets."""
        values = [ctypes.c_uint64() for _ in range(results)]
        with self._lock:
            if not self._close.alive:
                raise DeviceError("the simulator is closed")
            _call(self._library, name, self._handle, *arguments, *map(ctypes.byref, values))
        return [value.value for value in values]

    def close(self) -> None:
        with self._lock:
            self._close()


def _close(library: ctypes.CDLL, handle: ctypes.c_void_p, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # A forked child would write the buffered part of the trace a second time.
        _call(library, "close_model", handle)


def _call(library: ctypes.CDLL, name: str, *arguments: Any) -> None:
    function = getattr(library, name)
    function.restype = ctypes.c_char_p
    if message := function(*map(_to_c, arguments)):
        raise DeviceError(message.decode(errors="replace"))


def _to_c(value: Any) -> Any:
    if isinstance(value, int | np.integer):
        return ctypes.c_uint64(int(value))
    if isinstance(value, float):
        return ctypes.c_double(value)
    if isinstance(value, memoryview):
        # Given an array, ctypes would run Python code for this, and turn a Ctrl-C there into `ArgumentError`.
        return ctypes.c_void_p(np.frombuffer(value, np.uint8).ctypes.data)
    return value
