"""Area on a Xilinx 7-series part, as Yosys's `synth_xilinx` estimates it. Nothing is placed or routed."""

import json
import re
from pathlib import Path

from polaris import InvalidError
from polaris_boards import tools
from polaris_boards.area import Area

# How much of each resource a cell takes, after the 7 Series CLB User Guide (UG474).
_LUTS = {
    r"LUT\d|INV|SRLC?\d+E|RAM(32|64)X1S": 1,
    r"RAM(32|64)X1D|RAM128X1S": 2,
    r"RAM\d+M|RAM128X1D|RAM256X1S": 4,
}

# DSPs and block RAMs of 18 kbit, after the overviews of the 7 series (DS180) and the Zynq-7000 (DS190).
_ROOM = {
    "xc7a35t": (90, 100),
    "xc7a100t": (240, 270),
    "xc7a200t": (740, 730),
    "xc7z010": (80, 120),
    "xc7z020": (220, 280),
}

_RAM = re.compile(r"(?m)^( *reg \[\d+:0\] \S+ +)\[(\d+):0\];")


def estimate_area(verilog: str, top: str, folder: Path) -> Area:
    """Yosys would pack a RAM of any depth, but Vivado rounds it up to a power of two. So this does, first."""
    rounded = _RAM.sub(lambda ram: f"{ram[1]}[{(1 << int(ram[2]).bit_length()) - 1}:0];", verilog)
    (folder / "yosys.v").write_text(rounded)
    script = ["read_verilog yosys.v", f"synth_xilinx -flatten -top {top}", "tee -q -o area.json stat -json"]
    tools.yosys(script, folder, "Synthesizing for Xilinx")
    cells = json.loads((folder / "area.json").read_text())["design"]["num_cells_by_type"]

    def count(weights: dict[str, int]) -> int:
        return sum(
            n * weight
            for cell, n in cells.items()
            for name, weight in weights.items()
            if re.fullmatch(name, cell)
        )

    return Area(
        count(_LUTS), count({"FD.E": 1}), count({"DSP48E1": 1}), count({"RAMB18E1": 1, "RAMB36E1": 2})
    )


def check_room(part: str, area: Area) -> None:
    """Raises `InvalidError` if `part` is known to be too small."""
    for device, (dsps, brams) in _ROOM.items():
        if part.startswith(device) and (area.dsps > dsps or area.brams > brams):
            raise InvalidError(
                f"the design needs about {area.dsps} DSPs and {area.brams} block RAMs, and the {device} has "
                f"{dsps} and {brams}: choose a smaller --config, or lower block_ram_bytes"
            )
