"""A board with an ECP5, whose bitstream the open tools build."""

from dataclasses import dataclass
from pathlib import Path

from polaris import InvalidError
from polaris.isa import Config
from polaris_boards.board import Build
from polaris_boards.ecp5 import flow
from polaris_boards.ecp5.multiplier import DspMultipliers
from polaris_boards.ecp5.paths import slowest_paths
from polaris_boards.ecp5.pll import Ecp5Pll
from polaris_boards.memories import litedram_core
from polaris_boards.serial_board import SerialBoard

_BITSTREAM = "polaris.bit"
_PATHS_SHOWN = 10
_DSPS = {"12k": 28, "25k": 28, "45k": 72, "85k": 156}


@dataclass(frozen=True, kw_only=True)
class Ecp5Board(SerialBoard):
    PLL = Ecp5Pll

    tight: bool = False
    """Whether to map and place for speed, which takes more LUTs and makes routing several times slower."""

    @property
    def part(self) -> flow.Part:
        platform = self.platform()
        return flow.Part(
            size=platform._nextpnr_device_options[platform.device].lstrip("-"),
            package=platform._nextpnr_package_options[platform.package].upper(),
            speed=platform.speed,
        )

    def sources(self, config: Config, wanted_hz: int) -> tuple[str, str]:
        """The chip's Verilog, whose top module is `top`, and its pin constraints."""
        platform = self.platform()
        platform.get_multiplier = DspMultipliers().get_multiplier
        files = platform.prepare(self.top(platform, config, wanted_hz), debug_verilog=True).files
        return "".join(files[name] for name in ["top.debug.v", *platform.extra_files]), files["top.lpf"]

    def synthesize(self, config: Config, wanted_hz: int, folder: Path) -> str:
        """Writes the chip's netlist, and returns its pin constraints."""
        verilog, pins = self.sources(config, wanted_hz)
        deep = litedram_core.MODULE if self.tight and not self.block_ram_bytes else None
        flow.synthesize(verilog, "top", folder, deep=deep)
        return pins

    def build(self, config: Config, wanted_hz: int, folder: Path, *, seed: int) -> Build:
        if (dsps := _DSPS[self.part.size[-3:]]) < config.macs:
            raise InvalidError(
                f"{self.name} has {dsps} DSPs, and {config.name} needs at least {config.macs}: "
                "choose a smaller --config"
            )
        # A bitstream from an earlier build must not pass for this one's.
        (folder / _BITSTREAM).unlink(missing_ok=True)
        pins = self.synthesize(config, wanted_hz, folder)
        clock_mhz = self.clock_hz(wanted_hz) / 1e6
        area, fmax_mhz = flow.route(
            self.part, folder, target_mhz=clock_mhz, seed=seed, constraints=pins, tight=self.tight
        )
        bitstream = flow.pack_bitstream(folder, _BITSTREAM) if fmax_mhz >= clock_mhz else None
        paths = tuple(slowest_paths(folder, _PATHS_SHOWN))
        return Build(clock_mhz, area, bitstream=bitstream, fmax_mhz=fmax_mhz, paths=paths)
