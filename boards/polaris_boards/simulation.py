"""A board's `System` as Verilog for the simulator: no PLL, portable pads, and the same ports on any board."""

from ipaddress import IPv4Address
from types import SimpleNamespace
from typing import Any

from amaranth import ClockDomain, Module
from amaranth.back import rtlil  # pyright: ignore[reportAttributeAccessIssue]
from amaranth.lib import io

from polaris_boards import phy
from polaris_boards.memories import sdram_chip
from polaris_boards.system import System
from polaris_hw import verilog

_ACTIVE_LOW = ("cs", "ras", "cas", "we")


class SimulatedPlatform:
    """Stands in for a platform of amaranth-boards that has an `sdram`."""

    def __init__(self) -> None:
        self._files: dict[str, str] = {}
        self._has_sdram = False
        self._sdram = {
            name: io.SimulationPort(
                "io" if name == "dq" else "o", width, invert=name in _ACTIVE_LOW, name=name
            )
            for name, width in sdram_chip.PINS.items()
        }

    def add_file(self, name: str, text: str) -> None:
        self._files[name] = text

    def request(self, name: str, dir: str) -> Any:
        assert name == "sdram", f"the simulator has no model of {name}"
        self._has_sdram = True
        return SimpleNamespace(clk=None, **self._sdram)

    def convert(self, system: System, *, ip: IPv4Address | None) -> str:
        """The module `board`. Its ports are `leds`, `sdram_*`, the members of `line`, clocks and resets.

        `memory_asked` has no pad: it tells the simulator when a request waits for memory. A board on
        Ethernet has an `ip`, which is a constant here.
        """
        m = Module()
        m.submodules.system = system
        dq = self._sdram["dq"]
        signals = {name: getattr(system.line, name) for name in system.line.signature.members}
        signals |= {f"sdram_{name}": pin.o for name, pin in self._sdram.items() if pin is not dq}
        signals |= {"sdram_dq_i": dq.i, "sdram_dq_o": dq.o, "sdram_dq_oe": dq.oe, "leds": system.leds}
        signals["memory_asked"] = system.memory.port.request.valid
        if not self._has_sdram:
            m.d.comb += [pin.o.eq(0) for pin in self._sdram.values()] + [dq.oe.eq(0)]
        if ip:
            m.d.comb += signals.pop("ip").eq(int(ip))
        for name in phy.DOMAINS if ip else ():
            domain: Any = ClockDomain(name)
            m.domains += domain
            signals |= {f"{name}_clk": domain.clk, f"{name}_rst": domain.rst}
        ports = {name: (signal, None) for name, signal in signals.items()}
        top = verilog.from_rtlil(rtlil.convert(m, "board", self, ports=ports, emit_src=False))
        return "".join([top, *self._files.values()])
