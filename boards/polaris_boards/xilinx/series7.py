"""The 7 series as a board's family."""

import re
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

from amaranth import Cat, ClockSignal, Const, Instance, Module, Signal, Value

from polaris.isa import Config
from polaris_boards.board import Build
from polaris_boards.family import Design, Family
from polaris_boards.key import write_secret
from polaris_boards.xilinx.estimate import check_room, estimate_area
from polaris_boards.xilinx.pll import Series7Pll

KEY_FILE = "key.hex"
"""Where `bitstream.tcl` looks for the key."""


class _Script(Template):
    delimiter = "@"  # Tcl has its own use for the dollar sign.


def write_script(name: str, folder: Path, **values: object) -> Path:
    script = folder / "build.tcl"
    script.write_text(_Script(Path(__file__).with_name(name).read_text()).substitute(values))
    return script


@dataclass(frozen=True)
class Series7(Family):
    PLL = Series7Pll
    ROUTES = False

    def adapt(self, platform: Any, config: Config) -> None:
        """Vivado moves registers into its DSP blocks by itself."""

    def key_rom(self, m: Module, address: Value) -> Value:
        """One bit wide, so that the first 256 addresses are the bits of `INIT_00`."""
        word = Signal(16)
        m.submodules.key_rom = Instance(
            "RAMB18E1",
            a_DONT_TOUCH="TRUE",
            p_RAM_MODE="TDP",
            p_READ_WIDTH_A=1,
            p_WRITE_WIDTH_A=1,
            i_CLKARDCLK=ClockSignal(),
            i_ENARDEN=1,
            i_ENBWREN=0,
            i_RSTRAMARSTRAM=0,
            i_WEA=Const(0, 2),
            i_ADDRARDADDR=Cat(address, Const(0, 14 - len(address))),
            o_DOADO=word,
        )
        return word[0]

    def build(self, design: Design, folder: Path, *, seed: int, rom: bytes) -> Build:
        # Those of an earlier build must not pass for this one's.
        for name in ("build.tcl", "polaris.bit", KEY_FILE):
            (folder / name).unlink(missing_ok=True)
        area = estimate_area(design.verilog, "top", folder)
        check_room(design.platform._part, area)

        constraints = design.files["top.xdc"]
        clocks = re.findall(r"create_clock -name (\S+)", constraints)
        if len(clocks) > 1:  # Only synchronizers cross between the PHY's clocks and ours.
            groups = (f"-group [get_clocks -include_generated_clocks {clock}]" for clock in clocks)
            constraints += f"\nset_clock_groups -asynchronous {' '.join(groups)}\n"
        (folder / "top.xdc").write_text(constraints)
        (folder / "top.v").write_text(design.verilog)
        if rom:
            write_secret(folder / KEY_FILE, f"{int.from_bytes(rom, 'little'):064x}\n".encode())
        script = write_script("bitstream.tcl", folder, part=design.platform._part)
        return Build(design.dividers.clock_hz / 1e6, area, script=script)

    def other_chip(self, platform: Any, bitstream: bytes) -> str | None:
        # The header's field `b`, after two bytes of length, is the part without "xc" and the speed grade.
        named = re.search(rb"\0b\0.(7[a-z]\d+t?)i?(\w+)\0", bitstream[:1024], re.DOTALL)
        if named and not re.match(f"xc{named[1].decode()}i?{named[2].decode()}", platform._part):
            return f"xc{named[1].decode()}{named[2].decode()}"
        return None
