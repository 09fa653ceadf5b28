"""How large and how fast a component is on its own, on an ECP5-85F of speed grade 6."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from amaranth import Cat, ClockDomain, Module, Signal, Value
from amaranth.back import rtlil  # pyright: ignore[reportAttributeAccessIssue]
from amaranth.lib import wiring

from polaris_boards.area import Area
from polaris_boards.ecp5 import flow
from polaris_boards.ecp5.multiplier import DspMultipliers
from polaris_boards.ecp5.paths import SlowPath, slowest_paths
from polaris_boards.xilinx.estimate import estimate_area
from polaris_hw import verilog

TARGET_MHZ = 100


@dataclass(frozen=True)
class Report:
    area: Area
    fmax_mhz: float | None = None
    paths: tuple[SlowPath, ...] = ()

    def as_json(self) -> dict[str, Any]:
        return {
            "fmax_mhz": self.fmax_mhz,
            **asdict(self.area),
            "paths": [asdict(path) for path in self.paths],
        }

    def __str__(self) -> str:
        speed = f"{self.fmax_mhz} MHz, " if self.fmax_mhz else ""
        return "\n".join([*map(str, self.paths), f"{speed}{self.area}"])


def measure(
    component: wiring.Component, folder: Path, *, route: bool = True, seed: int = 1, paths: int = 10
) -> Report:
    """Synthesizes `component`, and routes it unless only its area is wanted. Logs stay in `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    flow.synthesize(_surround(component, DspMultipliers()), "top", folder)
    if not route:
        return Report(flow.measure_area(flow.Part(), folder))
    area, (clock,) = flow.route(flow.Part(), folder, target_mhz=TARGET_MHZ, seed=seed)
    return Report(area, clock.fmax_mhz, tuple(slowest_paths(folder, paths, clock.name)))


def measure_xilinx(component: wiring.Component, folder: Path) -> Report:
    folder.mkdir(parents=True, exist_ok=True)
    return Report(estimate_area(_surround(component, None), "top", folder))


def _surround(component: Any, platform: Any) -> str:
    """Verilog with a register on every port of `component`, as a larger design would have, and four pins.

    The registers add flip-flops but no LUTs.
    """
    m = Module()
    domain: Any = ClockDomain("sync")
    m.domains.sync = domain
    m.submodules.dut = component
    serial, shift, reset = Signal(), Signal(), Signal()
    reset_register = Signal(reset_less=True)
    m.d.sync += reset_register.eq(reset)
    m.d.comb += domain.rst.eq(reset_register)

    previous: Value = serial
    for path, member, port in component.signature.flatten(component):
        port = Value.cast(port)
        if not isinstance(port, Signal) or not len(port):
            continue
        name = "_".join(map(str, (member.flow.name.lower(), *path)))
        register = Signal(len(port), name=name, reset_less=True, attrs={"keep": 1})
        if member.flow == wiring.Out:
            m.d.sync += register.eq(port)
        else:
            # The enable keeps synthesis from merging the next bit with a register of the component.
            with m.If(shift):
                m.d.sync += register.eq(Cat(previous, register))
            m.d.comb += port.eq(register)
            previous = register[-1]
    pins = [domain.clk, serial, shift, reset]
    return verilog.from_rtlil(rtlil.convert(m, platform=platform, ports=pins, emit_src=False))
