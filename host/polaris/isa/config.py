"""Every size of a core, in one object."""

import dataclasses
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from polaris._errors import InvalidError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

BANK_ROWS = 2048
"""Words in a scratchpad bank, so that each byte lane is one 18-kbit block RAM."""

NAME_BYTES = 16

STACKED_ROWS = 3
"""Rows of a depthwise kernel that the line buffers bring to the array at once."""


@dataclass(frozen=True, kw_only=True)
class Config:
    """The sizes of one core. An impossible value raises `InvalidError`, naming the field."""

    name: str
    bus_bytes: int
    """The width of the AXI data bus and of a scratchpad word, and the side of the systolic array."""
    scratchpad_bytes: int
    weight_bytes: int
    """The buffer for weights and channel parameters."""
    accumulator_rows: int
    """How many output pixels the matrix engine works on at once."""
    requantizer_lanes: int
    vector_lanes: int
    float_lanes: int
    """How many of the vector lanes also compute in floating point."""
    arrays: int = 1
    """2 adds an array beside the first, for the next `bus_bytes` output channels, on half the multipliers."""
    line_words: int = 0
    """The longest row that the line buffers for depthwise layers hold, or 0 for none."""
    frugal: bool = False
    """Whether to spend logic in order to save multipliers. The array then needs only one for two MACs."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not re.fullmatch(rf"[\w.-]{{1,{NAME_BYTES}}}", self.name, re.A):
            raise InvalidError(f"name must be 1 to {NAME_BYTES} letters, digits or ._-, not {self.name!r}")
        self._require("bus_bytes", (4, 8, 16))
        self._require("scratchpad_bytes", [self.bank_bytes * banks for banks in range(2, 9)])
        self._require("weight_bytes", [self.bus_bytes << log2_words for log2_words in range(9, 14)])
        self._require("accumulator_rows", (32, 64, 128, 256, 512))
        self._require("requantizer_lanes", [n for n in (1, 2, 4, 8, 16) if n <= self.bus_bytes])
        self._require("vector_lanes", [n for n in (1, 2, 4, 8) if n <= self.bus_bytes // 2])
        self._require("float_lanes", sorted({0, max(self.vector_lanes // 2, 1)}))
        is_wide = self.bus_bytes >= 8
        if type(self.frugal) is not bool or (self.frugal and not is_wide):
            raise InvalidError(f"frugal must be false, or true if bus_bytes is 8 or 16, not {self.frugal!r}")
        can_grow = is_wide and not self.frugal
        self._require("arrays", (1, 2) if can_grow else (1,))
        keeps_up = self.requantizer_lanes == self.bus_bytes
        self._require("line_words", (0, 64, 128, 256, 512) if can_grow and keeps_up else (0,))

    def _require(self, field: str, choices: Sequence[int]) -> None:
        value = getattr(self, field)
        if type(value) is not int or value not in choices:
            raise InvalidError(f"{field} must be one of {', '.join(map(str, choices))}, not {value!r}")

    @property
    def macs(self) -> int:
        """int8 multiply-accumulates a cycle."""
        return self.bus_bytes * self.array_columns

    @property
    def array_columns(self) -> int:
        """The most output channels that a pass computes."""
        return self.arrays * self.bus_bytes

    @property
    def array_rows(self) -> int:
        """The cells of a column. With line buffers, an array of 8 gets a ninth, to hold a 3 x 3 kernel."""
        return max(self.bus_bytes, STACKED_ROWS**2) if self.line_words else self.bus_bytes

    @property
    def filter_taps(self) -> int:
        """The most taps of a depthwise pass: one for each multiplier of a column."""
        return self.bus_bytes // 2 if self.frugal else self.bus_bytes

    @property
    def segment_cells(self) -> int:
        """The widest row of a kernel that is stacked."""
        return self.array_rows // STACKED_ROWS

    @property
    def parameter_lead(self) -> int:
        """Cycles that a group's last pass leaves for weights, before it reads the channel parameters."""
        if self.frugal:  # Its array is slower, so the next group's parameters must come later.
            return self.bus_bytes + 1
        return max(self.array_rows, self.array_columns)

    @property
    def bank_bytes(self) -> int:
        return self.bus_bytes * BANK_ROWS

    @property
    def address_bits(self) -> int:
        """The width of a byte address in any on-chip memory."""
        return (max(self.scratchpad_bytes, self.weight_bytes) - 1).bit_length()

    @staticmethod
    def load(source: str | os.PathLike[str]) -> "Config":
        """The configuration of that name, or the one in that TOML file."""
        if source in CONFIGS:
            return CONFIGS[str(source)]
        path = Path(source)
        if path.suffix.lower() != ".toml":
            raise InvalidError(f"config must be {', '.join(CONFIGS)} or a .toml file, not {str(source)!r}")
        try:
            values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise InvalidError(f"cannot read the configuration {path}: {error}") from error
        names = [field.name for field in dataclasses.fields(Config)]
        if unknown := [name for name in values if name not in names]:
            raise InvalidError(
                f"{path}: unknown field {', '.join(unknown)}; the fields are {', '.join(names)}"
            )
        required = [
            field.name for field in dataclasses.fields(Config) if field.default is dataclasses.MISSING
        ]
        if missing := [name for name in required if name not in values]:
            raise InvalidError(f"{path}: missing field {', '.join(missing)}")
        return Config(**values)


CONFIGS = {
    "m16": Config(
        name="m16",
        bus_bytes=4,
        scratchpad_bytes=24 << 10,
        weight_bytes=8 << 10,
        accumulator_rows=64,
        requantizer_lanes=1,
        vector_lanes=1,
        float_lanes=0,
    ),
    "m64": Config(
        name="m64",
        bus_bytes=8,
        scratchpad_bytes=80 << 10,
        weight_bytes=16 << 10,
        accumulator_rows=64,
        requantizer_lanes=8,
        vector_lanes=4,
        float_lanes=2,
    ),
    "m128": Config(
        name="m128",
        bus_bytes=8,
        scratchpad_bytes=112 << 10,
        weight_bytes=32 << 10,
        accumulator_rows=256,
        requantizer_lanes=8,
        vector_lanes=4,
        float_lanes=2,
        arrays=2,
        line_words=128,
    ),
    "m256": Config(
        name="m256",
        bus_bytes=16,
        scratchpad_bytes=256 << 10,
        weight_bytes=64 << 10,
        accumulator_rows=64,
        requantizer_lanes=16,
        vector_lanes=8,
        float_lanes=4,
        line_words=64,
    ),
    "m256f": Config(
        name="m256f",
        bus_bytes=16,
        scratchpad_bytes=96 << 10,
        weight_bytes=64 << 10,
        accumulator_rows=256,
        requantizer_lanes=8,
        vector_lanes=4,
        float_lanes=2,
        frugal=True,
    ),
}
