"""Boards with a 7-series part. Only Vivado can route those, so a build ends in a script for it."""

from dataclasses import dataclass, field
from ipaddress import IPv4Address
from pathlib import Path

from polaris import InvalidError
from polaris.isa import Config
from polaris_boards.board import Board, Build
from polaris_boards.family import Family
from polaris_boards.standalone import StandaloneBoard
from polaris_boards.xilinx.estimate import check_room, estimate_area
from polaris_boards.xilinx.series7 import Series7, write_script
from polaris_hw import verilog


@dataclass(frozen=True, kw_only=True)
class Series7Board(StandaloneBoard):
    family: Family = field(default_factory=Series7)


@dataclass(frozen=True, kw_only=True)
class ZynqBoard(Board):
    """An overlay for PYNQ: the core between the processor's GP0 and HP0 ports."""

    part: str
    board_part: str
    """The name of its board files, which tell Vivado about its DDR memory and its clock."""

    def with_link(self, link: str | None, *, baud: int | None = None, ip: IPv4Address | None = None) -> Board:
        if link or baud or ip:
            raise InvalidError(
                f"{self.name} has no serial bridge or Ethernet link, since the driver runs on its own "
                "processor: leave out --link, --baud and --ip"
            )
        return self

    def build(self, config: Config, wanted_hz: int, folder: Path, *, seed: int) -> Build:
        source, clock_mhz = verilog.generate(config), wanted_hz / 1e6
        area = estimate_area(source, verilog.TOP, folder)
        check_room(self.part, area)
        (folder / f"{verilog.TOP}.v").write_text(source)
        script = write_script(
            "overlay.tcl", folder, part=self.part, board=self.board_part, clock_mhz=clock_mhz
        )
        return Build(clock_mhz, area, script=script, url="pynq:polaris.bit")
