"""The ECP5 as a board's family."""

import json
import re
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from amaranth import Module, Value

from polaris import DeviceError, InvalidError
from polaris.isa import Config
from polaris_boards.area import Area
from polaris_boards.board import Build
from polaris_boards.ecp5 import bitstream, flow
from polaris_boards.ecp5.multiplier import DspMultipliers
from polaris_boards.ecp5.paths import slowest_paths
from polaris_boards.ecp5.pll import Ecp5Pll
from polaris_boards.family import Design, Family
from polaris_boards.tools import HopelessError
from polaris_hw.matrix.array import multiplier_count

_PATHS_SHOWN = 10
_SEEDS, _NEAR_MISS = 3, 0.85
"""How many to try, while each reaches this share of every clock. On a full 85F they differ by over 10%."""
_DSPS = {"12k": 28, "25k": 28, "45k": 72, "85k": 156}
_BLOCK_RAMS = {"12k": 56, "25k": 56, "45k": 108, "85k": 208}
"""As nextpnr has them. It takes a 12F for the 25F, whose die it shares."""


def part_of(platform: Any) -> flow.Part:
    return flow.Part(
        size=platform._nextpnr_device_options[platform.device].lstrip("-"),
        package=platform._nextpnr_package_options[platform.package].upper(),
        speed=platform.speed,
    )


def _names_of_core_clock(top: dict[str, Any]) -> set[str]:
    """A net has a name in every module that it passes through, and nextpnr may report any of them."""
    (pll,) = (cell for cell in top["cells"].values() if cell["type"] == "EHXPLLL")
    return {name for name, net in top["netnames"].items() if net["bits"] == pll["connections"]["CLKOS"]}


@dataclass(frozen=True)
class Ecp5(Family):
    PLL = Ecp5Pll
    ROUTES = True

    tight: bool = False
    """Whether to map and place for speed, which takes more LUTs and makes routing several times slower."""

    def adapt(self, platform: Any, config: Config) -> None:
        if (dsps := _DSPS[part_of(platform).size[-3:]]) < (needed := multiplier_count(config)):
            raise InvalidError(
                f"the {platform.device} has {dsps} DSPs, and {config.name} needs at least {needed}: "
                "choose a smaller --config"
            )
        platform.get_multiplier = DspMultipliers().get_multiplier

    def key_rom(self, m: Module, address: Value) -> Value:
        return bitstream.key_rom(m, address)

    def synthesize(self, design: Design, folder: Path) -> dict[str, Any]:
        """Writes the netlist and returns its top module. Raises `InvalidError` if the chip has no room."""
        # The module that comes as Verilog is LiteEth's, which has the deepest logic.
        deep = [Path(name).stem for name in design.platform.extra_files] if self.tight else []
        flow.synthesize(design.verilog, "top", folder, tight=self.tight, deep=deep)

        top = json.loads((folder / flow.NETLIST).read_text())["modules"]["top"]
        used = Counter(cell["type"] for cell in top["cells"].values())
        size = part_of(design.platform).size[-3:]
        for cell, room, what, remedy in [
            ("MULT18X18D", _DSPS[size], "DSPs", "choose a smaller --config"),
            (
                "DP16KD",
                _BLOCK_RAMS[size],
                "block RAMs of 2 KiB",
                "lower block_ram_bytes, or choose a smaller --config",
            ),
        ]:
            if used[cell] > room:
                raise InvalidError(
                    f"the design needs {used[cell]} {what}, and the {design.platform.device} has {room}: "
                    + remedy
                )
        return top

    def build(self, design: Design, folder: Path, *, seed: int, rom: bytes) -> Build:
        # A bitstream from an earlier build must not pass for this one's.
        (folder / bitstream.NAME).unlink(missing_ok=True)
        core_clock_names = _names_of_core_clock(self.synthesize(design, folder))
        clock_mhz = design.dividers.clock_hz / 1e6
        area, clocks = self._route(design, folder, seed)
        (core,) = (clock for clock in clocks if clock.name in core_clock_names)
        for clock in sorted(clocks, key=lambda clock: clock is not core):
            if clock.fmax_mhz < clock.wanted_mhz:
                paths = "\n".join(map(str, slowest_paths(folder, _PATHS_SHOWN, clock.name)))
                subject, remedy = ("the design", "a lower --clock or ") if clock is core else ("Ethernet", "")
                raise DeviceError(
                    f"{subject} reaches {clock.fmax_mhz} MHz, not {clock.wanted_mhz:g}: try {remedy}another "
                    f"--seed. The logs are in {folder}, and the slowest paths are:\n{paths}"
                )
        packed = bitstream.pack(folder, design.dividers, rom)
        return Build(clock_mhz, area, bitstream=packed, fmax_mhz=core.fmax_mhz)

    def _route(self, design: Design, folder: Path, first_seed: int) -> tuple[Area, list[flow.Clock]]:
        """After a stall or a near miss it starts from the netlist again, as with the next `--seed`."""
        netlist, last_seed = (folder / flow.NETLIST).read_bytes(), first_seed + _SEEDS - 1

        def attempt(seed: int) -> tuple[Area, list[flow.Clock]]:
            return flow.route(
                part_of(design.platform),
                folder,
                target_mhz=design.dividers.clock_hz / 1e6,
                seed=seed,
                constraints=design.files["top.lpf"],
                tight=self.tight,
            )

        for seed in range(first_seed, last_seed):
            try:
                area, clocks = attempt(seed)
            except HopelessError:
                outcome = "did not route"
            else:
                share = min(clock.fmax_mhz / clock.wanted_mhz for clock in clocks)
                if not _NEAR_MISS <= share < 1:
                    return area, clocks
                outcome = f"reached {share:.1%} of a clock"
            print(f"Seed {seed} {outcome}. Trying seed {seed + 1}.", file=sys.stderr)
            flow.keep_log(folder, f"seed{seed}")
            (folder / flow.NETLIST).write_bytes(netlist)
        return attempt(last_seed)

    def other_chip(self, platform: Any, bitstream: bytes) -> str | None:
        named = re.search(rb"Part: ((LFE5\w+-\d+F)-\d(\w+))", bitstream[:1024])
        if named and (named[2].decode(), named[3].decode().upper()) != (
            platform.device,
            part_of(platform).package,
        ):
            return named[1].decode()
        return None
