"""Which commands a core refuses."""

from typing import Any

from amaranth import Array, Module, Mux, Value

from polaris.isa import Command, Config, Header, Load, Matrix, Record, Result, Vector
from polaris.isa.commands import indexed_rows
from polaris.isa.vector import STREAMS, Stream
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.ports import layout_of


def violations(m: Module, config: Config, record: type[Command], command: Any) -> list[Value]:
    """Conditions, any of which makes `command` one that its engine must not see."""
    found = _out_of_range(record, command)
    if record is Load:
        found.append(command.indexed & (command.rows > indexed_rows(config)))
    if record is Matrix:
        found += _matrix_violations(m, config, command)
    if record is Vector:
        found += [count > config.vector_lanes for count in (command.lanes, command.last_lanes)]
        found += [] if config.float_lanes else [command.floating]
        for index in range(STREAMS):
            found += _out_of_range(Stream, layout_of(Stream)(command[f"stream{index}"]))
    return found


def _matrix_violations(m: Module, config: Config, command: Any) -> list[Value]:
    # A command is put together a word at a time, and `rows` is not in its last, so this register is in time.
    assert Header.WIDTH + layout_of(Matrix)["columns"].offset <= 8 * (Matrix.size_bytes() - config.bus_bytes)
    pixels = config.accumulator_rows
    most_columns = Array(pixels // (rows or pixels) for rows in range(pixels))
    p = Pipeline(m)
    p.stage(most_columns=Value.cast(most_columns[command.rows[: pixels.bit_length() - 1]]))

    one_pass = (command.kernel_rows == 1) & (command.kernel_columns == 1)
    streams = command.stacked & one_pass & (command.result != Result.WORDS) if config.line_words else 0
    cannot_stack = ~command.depthwise | (command.depth > config.segment_cells) | (command.hop > 2)
    return [
        Mux(streams, 0, command.rows > pixels),
        Mux(streams, 0, command.columns > p.most_columns),
        command.depthwise & (command.depth > config.filter_taps),
        *([command.depthwise & command.transposed] if config.frugal else []),
        command.paired & (command.depthwise if config.arrays > 1 else 1),
        Mux(command.stacked, cannot_stack if config.line_words else 1, command.row_hop > 1),
    ]


def _out_of_range(record: type[Record], view: Any) -> list[Value]:
    unsigned = [field for field in record.FIELDS if not field.signed]
    assert all(field.low <= 1 for field in unsigned)
    return [view[field.name] == 0 for field in unsigned if field.low] + [
        view[field.name] > field.high for field in unsigned if field.high < (1 << field.width) - 1
    ]
