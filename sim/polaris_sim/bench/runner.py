"""Builds a design for a simulator, and runs one testbench on it."""

import os
import pickle
import re
import sys
import tempfile
import weakref
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import cocotb
import find_libpython
from amaranth import ClockDomain, Module, Signal, Value
from amaranth.back import rtlil  # pyright: ignore[reportAttributeAccessIssue]
from amaranth.lib import wiring
from cocotb_tools import config

from polaris_hw import verilog
from polaris_sim import cache, native, toolchain, verilate

SIMULATORS = ("verilator", "icarus")
WAVES_VARIABLE = "POLARIS_WAVES"
JOB_FILE = "job.pickle"

_COCOTB = verilate.Flavour(
    verilator_flags=("--vpi", "--output-split", "5000"),
    optimization=(),
    defines=("-DVM_VPI=1",),
    runtime=("verilated.cpp", "verilated_threads.cpp", "verilated_dpi.cpp", "verilated_vpi.cpp"),
    link_flags=(f"-Wl,-rpath,{config.libs_dir}", f"-L{config.libs_dir}", "-lcocotbvpi_verilator", "-s"),
)


@dataclass(frozen=True)
class PortSpec:
    name: str
    shape: Any
    is_input: bool


@dataclass(frozen=True)
class Job:
    """What the runner hands to the simulator's process."""

    testbench: Callable[..., Coroutine[Any, Any, None]]
    arguments: dict[str, Any]
    ports: dict[str, Any] | None
    timeout_cycles: int


def run(
    design: wiring.Component | str,
    testbench: Callable[..., Coroutine[Any, Any, None]],
    simulator: str,
    /,
    *,
    top: str = "top",
    platform: Any = None,
    seed: int = 1,
    timeout_cycles: int = 100_000,
    timeout_seconds: float = 300,
    **arguments: Any,
) -> None:
    """Runs `await testbench(dut, **arguments)`, and raises `AssertionError` if it fails.

    `design` is a component, or Verilog whose module `top` has a `clk` and an `rst`; `dut` is then cocotb's
    own handle. The testbench and its arguments are pickled. `seed` seeds Python's `random`. Under Icarus, the
    variable `POLARIS_WAVES` names a VCD file to write.
    """
    text, ports = (design, None) if isinstance(design, str) else _convert(design, platform)
    text = "`timescale 1ns / 1ps\n" + text
    command = {"verilator": _verilator, "icarus": _icarus}[simulator](text, top)
    environment = {
        "COCOTB_TOPLEVEL": top,
        "COCOTB_TEST_MODULES": "polaris_sim.bench.job",
        "COCOTB_RANDOM_SEED": str(seed),
        "COCOTB_REWRITE_ASSERTION_FILES": "test_*.py",
        "COCOTB_TRUST_INERTIAL_WRITES": str(int(simulator == "verilator")),
        "TOPLEVEL_LANG": "verilog",
        "GPI_USERS": f"{find_libpython.find_libpython()};{config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
    }
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        (work / JOB_FILE).write_bytes(pickle.dumps(Job(testbench, arguments, ports, timeout_cycles)))
        log = toolchain.run(command, cwd=work, env=environment, timeout_seconds=timeout_seconds)
        results = work / "results.xml"
        case = ElementTree.parse(results).find(".//testcase") if results.exists() else None
    if case is None or any(outcome.tag in ("failure", "error", "skipped") for outcome in case):
        raise AssertionError(f"{testbench.__name__} failed on {simulator}:\n{log}")
    print(log)


_converted: weakref.WeakKeyDictionary[Any, tuple[str, dict[str, Any]]] = weakref.WeakKeyDictionary()


def _convert(component: Any, platform: Any) -> tuple[str, dict[str, Any]]:
    """The Verilog of `component`, and its ports. A component is elaborated once, however often it is run."""
    if component not in _converted:
        m = Module()
        domain: Any = ClockDomain("sync")
        m.domains.sync = domain
        m.submodules.dut = component
        signals: dict[str, Any] = {"clk": (domain.clk, None), "rst": (domain.rst, None)}
        ports = _describe(m, component.signature, component, "", signals)
        netlist = rtlil.convert(m, platform=platform, ports=signals, emit_src=False)  # pyright: ignore
        source = native.cached_verilog([netlist], lambda: verilog.from_rtlil(netlist))
        _converted[component] = source.read_text(), ports
    return _converted[component]


def _describe(
    m: Module, signature: Any, interface: Any, prefix: str, signals: dict[str, Any]
) -> dict[str, Any]:
    """Gives each port of `interface` a signal at the top level, and returns a tree of `PortSpec`s."""

    def describe(member: Any, value: Any, name: str) -> Any:
        if isinstance(value, list):
            return [describe(member, item, f"{name}_{index}") for index, item in enumerate(value)]
        if member.is_signature:
            return _describe(m, member.signature, value, f"{name}_", signals)
        inner = Value.cast(value)
        if not isinstance(inner, Signal) or not len(inner):
            return True  # The constant `ready` or `valid` of a stream that cannot stall.
        is_input, outer = member.flow == wiring.In, Signal(len(inner), name=f"port_{name}")
        m.d.comb += inner.eq(outer) if is_input else outer.eq(inner)
        signals[name] = (outer, None)
        return PortSpec(name, member.shape, is_input)

    members = signature.members.items()
    return {name: describe(member, getattr(interface, name), prefix + name) for name, member in members}


def _verilator(text: str, top: str) -> list[str | Path]:
    def build(folder: Path) -> None:
        header = re.findall(rf"module\s+{top}\s*\((.*?)\);", text, re.DOTALL)[0]
        public = [f'public_flat_rw -module "{top}" -var "{port}"\n' for port in re.findall(r"\w+", header)]
        (folder / "top.v").write_text(text)
        (folder / "ports.vlt").write_text("`verilator_config\n" + "".join(public))
        main = config.share_dir / "lib" / "verilator" / "verilator.cpp"
        verilate.build([folder / "ports.vlt", folder / "top.v"], top, [main], _COCOTB, folder / "bench")

    inputs = [text, top, _COCOTB, toolchain.verilator(), cocotb.__version__]
    return [cache.cached("bench", inputs, build) / "bench"]


def _icarus(text: str, top: str) -> list[str | Path]:
    tool, waves = toolchain.icarus(), os.environ.get(WAVES_VARIABLE)
    text += f"""
module waves;
  reg [32767:0] file;
  initial if ($value$plusargs("waves=%s", file)) begin $dumpfile(file); $dumpvars(0, {top}); end
endmodule
"""

    def build(folder: Path) -> None:
        (folder / "top.v").write_text(text)
        # Under any later standard, Icarus leaves the outputs of `always @*` undefined at first.
        toolchain.run([tool.compiler, "-g2005", "-s", top, "-s", "waves", "-o", "bench", "top.v"], cwd=folder)

    program = cache.cached("bench", [text, top, tool], build) / "bench"
    plusargs = [f"+waves={Path(waves).absolute()}"] if waves else []
    return [tool.runtime, "-m", config.lib_entry("vpi", "icarus"), program, *plusargs]
