"""Commands back from their bytes, and as text."""

import dataclasses
from collections.abc import Iterator
from enum import Enum

from polaris.isa.commands import Command, Engine, Header, Load, Matrix, Store
from polaris.isa.record import Record
from polaris.isa.vector import Stream, Vector

_RECORDS: dict[int, type[Command]] = {record.ENGINE: record for record in (Load, Matrix, Vector, Store)}


def decode(job: bytes) -> Iterator[tuple[Header, Command]]:
    """The commands of a sound job."""
    at = 0
    while at < len(job):
        record = _RECORDS[job[at]]
        bits = int.from_bytes(job[at : at + record.size_bytes()], "little")
        yield Header.unpack(bits), record.unpack(bits >> Header.WIDTH)
        at += record.size_bytes()


def command_text(header: Header, command: Command) -> str:
    """The engine, each field that is not at its default, and the commands that it waits for."""
    names = [engine.name.lower() for engine in Engine]
    waits = [f"{name} {count}" for name in names if (count := getattr(header, f"after_{name}"))]
    after = f"; after {', '.join(waits)}" if waits else ""
    return f"{command.ENGINE.name.lower()} {_fields(command)}{after}"


def _fields(record: Record) -> str:
    shown = []
    for field in dataclasses.fields(record):  # pyright: ignore[reportArgumentType]
        value = getattr(record, field.name)
        if value == field.default:
            continue
        if field.name.startswith("stream"):
            value = f"({_fields(Stream.unpack(value))})"
        elif isinstance(field.type, type) and issubclass(field.type, Enum):
            value = field.type(value).name
        shown.append(f"{field.name}={value}")
    return " ".join(shown)
