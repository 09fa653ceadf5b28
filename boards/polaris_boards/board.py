"""What `polaris build` and `polaris program` need to know about a board."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from ipaddress import IPv4Address
from pathlib import Path

from polaris import InvalidError
from polaris.isa import Config
from polaris.isa.timing import MemoryTiming
from polaris_boards.area import Area

CLOCK_MHZ = (25, 133)
"""The UART needs eight cycles a bit, and the SDRAM goes no faster."""


@dataclass(frozen=True)
class Build:
    """What a build left in its folder: a bitstream, or else a script from which Vivado makes one."""

    clock_mhz: float
    area: Area
    bitstream: Path | None = None
    script: Path | None = None
    fmax_mhz: float | None = None
    """What the core's clock could reach."""
    url: str | None = None


@dataclass(frozen=True, kw_only=True)
class Board(ABC):
    name: str
    config: str
    """The configuration that it gets by default."""
    clock_mhz: float
    """Its default clock."""
    seed: int = 1
    """The first that its placer tries by default."""
    loader: str | None = None
    """Its name to openFPGALoader."""

    def wanted_hz(self, clock_mhz: float | None) -> int:
        clock_mhz = self.clock_mhz if clock_mhz is None else clock_mhz
        if not CLOCK_MHZ[0] <= clock_mhz <= CLOCK_MHZ[1]:
            raise InvalidError(
                f"the clock must be from {CLOCK_MHZ[0]} to {CLOCK_MHZ[1]} MHz, not {clock_mhz:g}"
            )
        return round(clock_mhz * 1e6)

    def memory_bytes(self) -> int | None:
        """The size of device memory, if that is known before the board is opened."""
        return None

    def memory_timing(self, config: Config) -> MemoryTiming:
        """What the compiler plans for. It equals the `Device.memory_timing` of this board, once opened."""
        return MemoryTiming.benchmark(config)

    @abstractmethod
    def with_link(
        self, link: str | None, *, baud: int | None = None, ip: IPv4Address | None = None
    ) -> "Board":
        """This board with the options of the command line. Raises `InvalidError` if it lacks anything."""

    @abstractmethod
    def build(self, config: Config, wanted_hz: int, folder: Path, *, seed: int) -> Build:
        """Builds in `folder`, which exists. Raises `DeviceError` if the design misses timing."""
