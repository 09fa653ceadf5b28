"""The SDRAM that boards are sold with: its shape, its commands, and the pauses that it needs.

The parts are Micron's MT48LC16M16, ISSI's IS42S16160, Alliance's AS4C16M16 and Winbond's W9825G6KH. Each time
here is that of the slowest. ISSI's sets tWR and tRFC, and Micron's the rest.
"""

from dataclasses import dataclass

from amaranth.lib import data, enum

SIZE_BYTES = 32 << 20
BANKS = 4

LOCATION = data.StructLayout({"column": 9, "bank": range(BANKS), "row": 13})
"""Of 16 bits. A long transfer goes through the banks in turn, a row of 1 KiB in each."""

PINS = {"clk_en": 1, "cs": 1, "ras": 1, "cas": 1, "we": 1, "ba": 2, "a": 13, "dqm": 2, "dq": 16}
"""The widths of the chip's pins, but for its clock, by their names in amaranth-boards' `SDRAMResource`."""

ALL_BANKS = 1 << 10
"""The address that makes a PRECHARGE close every bank's row."""

_T_RP_NS, _T_RCD_NS, _T_RAS_NS, _T_RC_NS, _T_WR_NS, _T_RFC_NS = 20, 20, 44, 66, 20, 70
_REFRESH_NS = 7800
"""A little under the data sheets' 64 ms for 8192 rows, so that a refresh may wait for a gap."""


class Opcode(enum.Enum, shape=3):
    """RAS#, CAS# and WE#, from the lowest bit. A 1 asserts a pin."""

    NOP = 0b000
    ACTIVATE = 0b001
    READ = 0b010
    REFRESH = 0b011
    PRECHARGE = 0b101
    WRITE = 0b110


@dataclass(frozen=True)
class Pauses:
    """The fewest cycles from one command to another."""

    after_precharge: int
    activate_to_access: int
    activate_to_precharge: int
    write_to_precharge: int
    after_refresh: int
    refresh_interval: int
    """The one figure that is a maximum: of the average from one refresh to the next."""

    @staticmethod
    def at(clock_hz: int) -> "Pauses":
        def cycles(nanoseconds: int) -> int:
            return -(-nanoseconds * clock_hz // 10**9)

        return Pauses(
            after_precharge=cycles(_T_RP_NS),
            activate_to_access=cycles(_T_RCD_NS),
            activate_to_precharge=max(cycles(_T_RAS_NS), cycles(_T_RC_NS) - cycles(_T_RP_NS)),
            write_to_precharge=max(cycles(_T_WR_NS), 2),  # Winbond gives tWR as two cycles of any clock.
            after_refresh=cycles(_T_RFC_NS),
            refresh_interval=_REFRESH_NS * clock_hz // 10**9,
        )
