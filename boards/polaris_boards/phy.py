"""An Ethernet PHY's pins, clocks and reset.

Nothing talks to a PHY over MDIO: its straps, which it reads as its reset ends, leave it negotiating by
itself. The PHY clocks the domains `eth_rx` and `eth_tx`, and each data pin has one register there.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from amaranth import ClockDomain, ClockSignal, Module, ResetSignal, Signal, Value
from amaranth.lib import io
from amaranth.lib.cdc import ResetSynchronizer

from polaris_boards.pads import drive, sense

DOMAINS = ("eth_rx", "eth_tx")

_RESET_CYCLES = 16
_MII_HZ, _RMII_HZ = 25_000_000, 50_000_000


@dataclass(frozen=True)
class Phy(ABC):
    INTERFACE: ClassVar[Literal["rmii", "mii"]]

    @abstractmethod
    def connect(self, m: Module, platform: Any, line: Any) -> None:
        """Makes `DOMAINS`, and joins an Ethernet endpoint's `line` to the pins."""


@dataclass(frozen=True)
class RmiiModule(Phy):
    """A module with its own 50 MHz oscillator and its own reset, such as those with a LAN8720.

    The platform's `eth_rmii` has `clk`, `rx_crs_dv`, `rx_data`, `tx_en`, `tx_data` and `mdc`.
    """

    INTERFACE = "rmii"

    def connect(self, m: Module, platform: Any, line: Any) -> None:
        pins = platform.request("eth_rmii", dir="-")
        clock = _clock(m, platform, pins.clk, _RMII_HZ)
        _add_domains(m, clock, clock)
        _connect_data(m, pins, pins.rx_crs_dv, line)
        drive(m, pins.mdc, 0)


@dataclass(frozen=True)
class MiiChip(Phy):
    """A chip such as the DP83848, which gets its 25 MHz and its reset from the FPGA.

    The platform has `eth_mii`, a pin `eth_reference`, and a default clock that is a multiple of 50 MHz.
    """

    INTERFACE = "mii"

    def connect(self, m: Module, platform: Any, line: Any) -> None:
        pins = platform.request("eth_mii", dir="-")
        _add_domains(m, _clock(m, platform, pins.rx_clk, _MII_HZ), _clock(m, platform, pins.tx_clk, _MII_HZ))
        _connect_data(m, pins, pins.rx_dv, line)
        drive(m, pins.mdc, 0)

        # Divided from the board's oscillator, so that it does not depend on the core's clock.
        half_period, rest = divmod(round(platform.default_clk_frequency), 2 * _MII_HZ)
        assert half_period and not rest, "the default clock must be a multiple of 50 MHz"
        cycles, clock = Signal(range(half_period)), Signal()
        m.d.reference += cycles.eq(cycles + 1)
        with m.If(cycles == half_period - 1):
            m.d.reference += [cycles.eq(0), clock.eq(~clock)]
        drive(m, platform.request("eth_reference", dir="-"), clock)

        # The chip needs 1 us of reset with its clock running. This is 655 us at 100 MHz.
        timer, in_reset = Signal(16), Signal(init=1)
        m.d.reference += timer.eq(timer + 1)
        with m.If(timer.all()):
            m.d.reference += in_reset.eq(0)
        drive(m, pins.rst, in_reset)


def _clock(m: Module, platform: Any, pin: Any, hz: int) -> Value:
    platform.add_clock_constraint(pin.io, hz)
    return sense(m, pin)


def _add_domains(m: Module, rx_clock: Value, tx_clock: Value) -> None:
    """A PHY's clocks may start late, so each domain stays in reset until its own clock has run."""
    for name, clock in zip(DOMAINS, (rx_clock, tx_clock), strict=True):
        m.domains += ClockDomain(name)
        m.d.comb += ClockSignal(name).eq(clock)
        m.submodules[f"{name}_reset"] = ResetSynchronizer(ResetSignal(), domain=name, stages=_RESET_CYCLES)


def _connect_data(m: Module, pins: Any, rx_valid: Any, line: Any) -> None:
    m.d.eth_rx += [line.rx_valid.eq(sense(m, rx_valid)), line.rx_data.eq(sense(m, pins.rx_data))]
    # Nothing times the way to a pin, and the PHY needs 4 ns of setup. So these registers are the pads'.
    for name in ("tx_en", "tx_data"):
        m.submodules += (pad := io.FFBuffer(io.Direction.Output, getattr(pins, name), o_domain="eth_tx"))
        m.d.comb += pad.o.eq(getattr(line, name))
