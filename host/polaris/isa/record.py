"""Bit-packed records, declared once for the gateware, the driver and the documentation."""

import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar

from typing_extensions import Self, dataclass_transform


@dataclass(frozen=True)
class Field:
    """A run of bits in a record, holding an integer from `low` to `high`."""

    name: str
    offset: int
    width: int
    low: int
    high: int
    doc: str

    @property
    def signed(self) -> bool:
        return self.low < 0


def bits(
    width: int, doc: str, *, low: int = 0, high: int | None = None, default: Any = dataclasses.MISSING
) -> Any:
    """Declares an unsigned field of a `Record`."""
    high = (1 << width) - 1 if high is None else high
    return dataclasses.field(default=default, metadata={"width": width, "low": low, "high": high, "doc": doc})


def signed_bits(width: int, doc: str, *, default: Any = dataclasses.MISSING) -> Any:
    """Declares a two's complement field of a `Record`."""
    return bits(width, doc, low=-(1 << width - 1), high=(1 << width - 1) - 1, default=default)


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(bits, signed_bits))
class Record:
    """A frozen dataclass whose fields lie end to end, the first in the lowest bits."""

    FIELDS: ClassVar[tuple[Field, ...]]
    WIDTH: ClassVar[int]

    def __init_subclass__(cls) -> None:
        fields, offset = [], 0
        for declared in dataclasses.fields(dataclass(frozen=True, kw_only=True)(cls)):  # pyright: ignore
            fields.append(Field(declared.name, offset, **declared.metadata))
            offset += fields[-1].width
        cls.FIELDS, cls.WIDTH = tuple(fields), offset

    def pack(self) -> int:
        """The record's bits. A value that its field cannot hold raises `OverflowError`."""
        packed = 0
        for field in self.FIELDS:
            value = int(getattr(self, field.name))
            if not field.low <= value <= field.high:
                raise OverflowError(
                    f"{type(self).__name__}.{field.name} is {value}, outside {field.low} to {field.high}"
                )
            packed |= (value & (1 << field.width) - 1) << field.offset
        return packed

    @classmethod
    def unpack(cls, packed: int) -> Self:
        values = {}
        for field in cls.FIELDS:
            value = packed >> field.offset & (1 << field.width) - 1
            values[field.name] = value - (1 << field.width) if field.signed and value > field.high else value
        return cls(**values)

    @classmethod
    def highest(cls, name: str) -> int:
        """The largest value of the field `name`."""
        return next(field.high for field in cls.FIELDS if field.name == name)
