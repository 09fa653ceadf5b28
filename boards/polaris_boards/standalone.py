"""A board whose FPGA has no processor beside it: a family, a link and a memory.

         +- family: the PLL, the key's ROM, the tools -+
host --- |  link ---- core ---- memory                 | --- SDRAM, if any
         +---------------------------------------------+
"""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

from amaranth import Cat, ClockDomain, ClockSignal, DomainRenamer, Module, ResetSignal, Value
from amaranth.back import rtlil  # pyright: ignore[reportAttributeAccessIssue]
from amaranth.build import Resource, ResourceError  # pyright: ignore[reportAttributeAccessIssue]
from amaranth.lib.cdc import FFSynchronizer

from polaris import InvalidError
from polaris.isa import Config
from polaris.isa.timing import MemoryTiming
from polaris_boards.board import Board, Build
from polaris_boards.family import Design, Family
from polaris_boards.ftdi import Ftdi
from polaris_boards.key import KeyLoader, write_secret
from polaris_boards.links.ethernet import EthernetLink
from polaris_boards.links.link import Link
from polaris_boards.links.serial import SerialLink
from polaris_boards.memories.block_ram import BlockRam
from polaris_boards.memories.port import Memory
from polaris_boards.memories.sdram import Sdram
from polaris_boards.pads import drive, sense
from polaris_boards.phy import Phy
from polaris_boards.pll import Dividers
from polaris_boards.simulation import SimulatedPlatform
from polaris_boards.system import System
from polaris_hw import verilog
from polaris_hw.core import Core

URL_FILE = "polaris.url"

_RESET_CYCLES = 16


@dataclass(frozen=True, kw_only=True)
class StandaloneBoard(Board):
    family: Family
    link: Link = field(default_factory=SerialLink)
    memory: Memory = field(default_factory=Sdram)

    platform: Any
    """A class of amaranth-boards."""
    resources: Sequence[Resource] = ()
    """Pins that `platform` lacks. Those named `held_high` are driven high."""
    adapter: Ftdi | None = None
    """What joins its `uart` to USB, if that is known."""
    phy: Phy | None = None
    """What it has for Ethernet."""
    ethernet_seed: int = 1
    """Its `seed` on that link, where the design is another."""

    baud: int | None = None
    """Short for `link=SerialLink(baud)`."""
    block_ram_bytes: int | None = None
    """Short for `memory=BlockRam(block_ram_bytes)`."""

    def __post_init__(self) -> None:
        if self.baud:
            object.__setattr__(self, "link", SerialLink(self.baud))
        if self.block_ram_bytes:
            object.__setattr__(self, "memory", BlockRam(self.block_ram_bytes))

    def with_link(
        self, link: str | None, *, baud: int | None = None, ip: IPv4Address | None = None
    ) -> "StandaloneBoard":
        try:
            chosen = self._ethernet(baud, ip) if link == "ethernet" else self._serial(baud, ip)
            self.memory.check(self.new_platform())
            self.dividers(self.wanted_hz(None))
        except InvalidError as error:
            raise InvalidError(f"{self.name}: {error}") from None
        seed = self.ethernet_seed if link == "ethernet" else self.seed
        return replace(self, link=chosen, baud=None, seed=seed)

    def _serial(self, baud: int | None, ip: IPv4Address | None) -> Link:
        if ip:
            raise InvalidError("--ip needs --link ethernet")
        if ("uart", 0) not in self.new_platform().resources:
            raise InvalidError(
                "its platform has no `uart`: wire a USB serial adapter to two pins, and name them with "
                'resources=[UARTResource(0, rx="PIN", tx="PIN", attrs=Attrs(IO_TYPE="LVCMOS33"))]'
            )
        link = SerialLink(baud) if baud else self.link
        if self.adapter and isinstance(link, SerialLink):
            self.adapter.check(link.baud)
        return link

    def _ethernet(self, baud: int | None, ip: IPv4Address | None) -> Link:
        if self.phy is None:
            raise InvalidError("it has no Ethernet PHY: use --link serial, or give the board a `phy`")
        if baud:
            raise InvalidError("--baud is for --link serial")
        link = EthernetLink(phy=self.phy.INTERFACE)
        return replace(link, ip=ip) if ip else link

    def memory_bytes(self) -> int | None:
        return self.memory.capacity_bytes()

    def memory_timing(self, config: Config) -> MemoryTiming:
        return self.memory.timing(config.bus_bytes)

    def new_platform(self) -> Any:
        platform = self.platform()
        platform.add_resources(self.resources)
        return platform

    def dividers(self, wanted_hz: int) -> Dividers:
        return self.family.PLL.solve(round(self.platform().default_clk_frequency), wanted_hz)

    def clock_hz(self, wanted_hz: int) -> int:
        """The clock that the PLL comes to."""
        return self.dividers(wanted_hz).clock_hz

    def build(self, config: Config, wanted_hz: int, folder: Path, *, seed: int) -> Build:
        design = self.design(config, wanted_hz)
        (folder / URL_FILE).unlink(missing_ok=True)
        key = secrets.token_bytes(design.key_bytes)
        build = self.family.build(design, folder, seed=seed, rom=self.link.rom(key))
        url = self.link.url(key)
        if key:  # Without this, a closed terminal would cost the user another build.
            write_secret(folder / URL_FILE, f"{url}\n".encode())
        return replace(build, url=url)

    def design(self, config: Config, wanted_hz: int) -> Design:
        platform, dividers = self.new_platform(), self.dividers(wanted_hz)
        self.family.adapt(platform, config)
        system = self._system(platform, config, dividers.clock_hz)
        files = platform.prepare(self._top(platform, system, dividers)).files
        top = verilog.from_rtlil(rtlil.convert_fragment(platform._design, name="top", emit_src=False)[0])
        source = "".join([top, *platform.extra_files.values()])
        return Design(platform, source, files, dividers, len(getattr(system.line, "key", ())) // 8)

    def simulation(self, config: Config, clock_hz: int) -> str:
        """Verilog of the `System`, with portable pads and multipliers. Its top module is `board`."""
        platform = SimulatedPlatform()
        system = self._system(platform, config, clock_hz)
        return platform.convert(system, ip=self.link.ip if isinstance(self.link, EthernetLink) else None)

    def _system(self, platform: Any, config: Config, clock_hz: int) -> System:
        memory = self.memory.controller(platform, bus_bytes=config.bus_bytes, clock_hz=clock_hz)
        return System(Core(config), memory, self.link.endpoint(memory, clock_hz), clock_hz)

    def _top(self, platform: Any, system: System, dividers: Dividers) -> Module:
        m = Module()
        m.submodules.system = system
        m.submodules.pll = pll = self.family.PLL(dividers)
        m.d.comb += pll.reference.eq(sense(m, platform.request(platform.default_clk, dir="-")))
        for name, clock in {"sync": pll.clock, "sdram": pll.sdram_clock, "reference": pll.reference}.items():
            m.domains += ClockDomain(name, reset_less=name != "sync")
            m.d.comb += ClockSignal(name).eq(clock)

        ready: Value = pll.locked
        if isinstance(self.link, SerialLink):
            uart = platform.request("uart", dir="-")
            m.d.comb += system.line.rx.eq(sense(m, uart.rx))
            drive(m, uart.tx, system.line.tx)
        else:
            assert self.phy
            self.phy.connect(m, platform, system.line)
            ready = self._load_rom(m, Cat(system.line.key, system.line.ip), pll.locked)
        m.submodules.reset = FFSynchronizer(~ready, ResetSignal(), init=1, stages=_RESET_CYCLES)

        for name, number in platform.resources:
            if name == "held_high":
                drive(m, platform.request(name, number, dir="-"), -1)
        for index, lit in enumerate(system.leds):
            with suppress(ResourceError):  # The board lacks this LED, or its pin has another use.
                drive(m, platform.request("led", index, dir="-"), lit)
        return m

    def _load_rom(self, m: Module, target: Value, locked: Value) -> Value:
        """Fills `target` once the PLL has locked, while the system is in reset. Returns whether it has."""
        m.domains.boot = ClockDomain()
        m.d.comb += ClockSignal("boot").eq(ClockSignal())
        m.submodules.boot_reset = FFSynchronizer(~locked, ResetSignal("boot"), init=1, stages=_RESET_CYCLES)
        loader = KeyLoader(self.family, len(target))
        m.submodules.key = DomainRenamer("boot")(loader)
        m.d.comb += target.eq(loader.contents)
        return loader.loaded
