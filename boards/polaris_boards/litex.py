"""Polaris as a core of a LiteX system. All of this file is Migen, which LiteX is written in."""

import os
import re
from pathlib import Path
from typing import Any

from litex.gen import LiteXModule
from litex.soc.integration.soc import SoCRegion
from litex.soc.interconnect import axi, wishbone
from litex.soc.interconnect.csr_eventmanager import EventManager, EventSourceLevel
from migen import ClockSignal, Instance, ResetSignal

from polaris import InvalidError
from polaris.isa import Config, registers
from polaris_boards.ecp5.multiplier import DspMultipliers
from polaris_hw import verilog
from polaris_hw.core import Core

_REGION_BYTES = 1 << registers.ADDRESS_BITS


class Polaris(LiteXModule):
    """The core in the domain `sys`: `registers` is its AXI-Lite port, `dma` its AXI port, and `ev` its event.

    `name` keeps its Verilog modules apart from those of another core in the same system.
    """

    def __init__(self, platform: Any, config: Config, name: str, address_width: int = 32) -> None:
        self.registers = axi.AXILiteInterface(data_width=32, address_width=address_width)
        self.dma = axi.AXIInterface(data_width=8 * config.bus_bytes, address_width=address_width)
        self.ev: Any = EventManager()
        self.ev.done = EventSourceLevel(name="done", description="A job has ended.")
        self.ev.finalize()
        self._platform, self._config, self._module = platform, config, f"{name}_core"

    def do_finalize(self: Any) -> None:
        """By now, LiteX's builder has said where its files go."""
        core, platform = Core(self._config), self._platform
        # As for our own boards, since Yosys would leave the registers of an ECP5's DSPs unused.
        text = verilog.convert(core, platform=DspMultipliers() if platform.device[:4] == "LFE5" else None)
        source = Path(platform.output_dir or "build", "gateware", f"{self._module}.v")
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(text.replace(verilog.TOP, self._module))
        platform.add_source(str(source))

        ports = {
            f"{'i' if is_input else 'o'}_{port}": self._signal(port)[: len(value)]
            for port, (value, is_input) in verilog.ports(core).items()
        }
        self.specials += Instance(self._module, i_clk=ClockSignal(), i_rst=ResetSignal(), **ports)

    def _signal(self, port: str) -> Any:
        if named := re.fullmatch(r"(s_axil|m_axi)_(aw|ar|w|r|b)(\w+)", port):
            bus = self.registers if named[1] == "s_axil" else self.dma
            return getattr(getattr(bus, named[2]), named[3])
        return {"irq": self.ev.done.trigger}[port]


def add_polaris(
    soc: Any,
    config: str | os.PathLike[str] | Config = "m64",
    *,
    name: str = "polaris",
    origin: int | None = None,
) -> Polaris:
    """Gives `soc` a core, with its registers at `origin` or wherever there is room, and its interrupt."""
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise InvalidError(f"name must be an identifier of C and Verilog, in lower case, not {name!r}")
    loaded = config if isinstance(config, Config) else Config.load(config)
    core = Polaris(soc.platform, loaded, name, soc.bus.address_width)
    soc.add_module(name=name, module=core)
    origin = soc.mem_map.get(name) if origin is None else origin
    region = _free_region(soc, name) if origin is None else SoCRegion(origin, _REGION_BYTES, cached=False)
    soc.bus.add_slave(name=name, slave=core.registers, region=region)

    bus = getattr(soc, "dma_bus", soc.bus)  # A CPU that has one keeps its caches coherent with it.
    bus.add_master(name=name, master=_manager_for(bus, core))
    if soc.irq.enabled:
        soc.irq.add(name, use_loc_if_exists=True)
    return core


def _free_region(soc: Any, name: str) -> Any:
    """LiteX claims the region of its own registers last of all, and until then would give it away."""
    soc.bus.regions["reserved"] = SoCRegion(soc.mem_map["csr"], 4 << soc.csr.address_width, cached=False)
    try:
        return soc.bus.alloc_region(name, _REGION_BYTES, cached=False)
    finally:
        del soc.bus.regions["reserved"]


def _manager_for(bus: Any, core: Any) -> Any:
    """LiteX widens AXI wrongly unless each burst fills whole wide words, and the core's need not.

    Its converters for Wishbone take any access, and there they are faster too.
    """
    dma = core.dma
    if bus.standard == "axi" and bus.data_width <= dma.data_width:
        return dma
    manager = wishbone.Interface(
        data_width=dma.data_width, address_width=dma.address_width, addressing="word"
    )
    core.bridge = axi.AXI2Wishbone(dma, manager)
    return manager
