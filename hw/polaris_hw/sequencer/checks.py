"""Which commands a core refuses."""

from typing import Any

from amaranth import Array, Value

from polaris.isa import Command, Config, Load, Matrix, Record, Vector
from polaris.isa.commands import indexed_rows
from polaris.isa.vector import STREAMS, Stream
from polaris_hw.ports import layout_of


def violations(config: Config, record: type[Command], command: Any) -> list[Value]:
    """Conditions, any of which makes `command` one that its engine must not see."""
    found = _out_of_range(record, command)
    if record is Load:
        found.append(command.indexed & (command.rows > indexed_rows(config)))
    if record is Matrix:
        pixels = config.accumulator_rows
        most_columns = Array(pixels // (rows or pixels) for rows in range(pixels))
        found += [
            command.rows > pixels,
            command.columns > most_columns[command.rows[: pixels.bit_length() - 1]],
        ]
        found.append(command.depthwise & (command.depth > config.bus_bytes))
    if record is Vector:
        found += [count > config.vector_lanes for count in (command.lanes, command.last_lanes)]
        found += [] if config.float_lanes else [command.floating]
        for index in range(STREAMS):
            found += _out_of_range(Stream, layout_of(Stream)(command[f"stream{index}"]))
    return found


def _out_of_range(record: type[Record], view: Any) -> list[Value]:
    unsigned = [field for field in record.FIELDS if not field.signed]
    assert all(field.low <= 1 for field in unsigned)
    return [view[field.name] == 0 for field in unsigned if field.low] + [
        view[field.name] > field.high for field in unsigned if field.high < (1 << field.width) - 1
    ]
