"""`polaris.isa` for a C program."""

import re
import textwrap
from collections.abc import Iterator

from polaris.isa import Command, Config, Header, Record, Register, catalog, vector
from polaris.isa.commands import COMMAND_ALIGN_BYTES, PARAMETER_WORDS
from polaris.isa.registers import (
    ADDRESS_BITS,
    IDENTITY,
    PAGE_BYTES,
    STAMP_WORDS,
    VERSION,
    config_words,
    trace_entries,
)

_OPENING = """\
/* The registers and commands of the Polaris core. Written by `polaris verilog`.
 *
 * A field is a macro that expands to its first bit and its width. To build a command, start from zeros:
 *
 *     uint8_t command[POLARIS_LOAD_BYTES] = {0};
 *     polaris_set(command, POLARIS_HEADER_OPCODE, POLARIS_ENGINE_LOAD);
 *     polaris_set(command, POLARIS_LOAD_ROWS, 1);
 *
 * A command's fields count from the start of its header.
 */
#ifndef POLARIS_CORE_H
#define POLARIS_CORE_H

#include <stdint.h>

/* Sets a field of up to 64 bits in a record. A negative value is stored in two's complement. */
static inline void polaris_set(uint8_t *record, unsigned first, unsigned width, uint64_t value) {
    for (unsigned bit = first; bit < first + width; ++bit, value >>= 1)
        record[bit / 8] = (uint8_t)((record[bit / 8] & ~(1u << bit % 8)) | (value & 1u) << bit % 8);
}

/* A field of a register's value. */
static inline uint32_t polaris_get(uint32_t value, unsigned first, unsigned width) {
    return value >> first & UINT32_MAX >> (32 - width);
}
"""


def c_header(config: Config) -> str:
    return "\n".join([_OPENING, *_lines(config), "", "#endif", ""])


def _lines(config: Config) -> Iterator[str]:
    yield "/* This configuration. */"
    yield _define("CONFIG_NAME", f'"{config.name}"')
    for register, word in config_words(config).items():
        yield _define(f"CONFIG_{register.name}", word)
    yield _define("CONFIG_TRACE_ENTRIES", trace_entries(config))

    yield "\n/* Constants of every configuration. */"
    constants = {
        "IDENTITY": f"0x{IDENTITY:08X}u",
        "VERSION": f"0x{VERSION.pack():08X}u",
        "REGISTER_BYTES": 1 << ADDRESS_BITS,
        "PAGE_BYTES": PAGE_BYTES,
        "STAMP_WORDS": STAMP_WORDS,
        "COMMAND_ALIGN_BYTES": COMMAND_ALIGN_BYTES,
        "PARAMETER_WORDS": PARAMETER_WORDS,
        "STEP_BYTES": vector.STEP_BYTES,
        "PROGRAM_STEPS": vector.PROGRAM_STEPS,
    }
    yield from (_define(name, value) for name, value in constants.items())

    yield "\n/* Byte addresses of the registers. */"
    for register in Register:
        yield _define(f"REG_{register.name}", f"0x{register:04X}u", f"({register.access}) {register.doc}")
    for record in catalog.RECORDS:
        yield from _record(record)
    for enum in catalog.ENUMS:
        yield f"\n{_comment(enum.__doc__ or '')}"
        for name, member in enum.__members__.items():
            yield _define(f"{_upper(enum.__name__)}_{name}", int(member))


def _record(record: type[Record]) -> Iterator[str]:
    prefix, start = _upper(record.__name__), 0
    yield f"\n{_comment(record.__doc__ or '')}"
    if issubclass(record, Command):
        start = Header.WIDTH
        yield _define(f"{prefix}_BYTES", record.size_bytes())
    for field in record.FIELDS:
        name, first = f"{prefix}_{field.name.upper()}", start + field.offset
        if field.width > 64:
            yield _define(name, first, f"{field.doc} Write this, a plus sign, and a field of that record.")
        else:
            yield _define(name, f"{first}, {field.width}", field.doc)


def _upper(name: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", name).upper()


def _define(name: str, value: object, doc: str = "") -> str:
    return f"#define POLARIS_{name} {value}" + (f" {_comment(doc)}" if doc else "")


def _comment(text: str) -> str:
    first, _, rest = text.replace("*/", "* /").partition("\n")
    lines = [first, *textwrap.dedent(rest).rstrip().splitlines()]
    return "/* " + "\n".join([lines[0], *(f" * {line}".rstrip() for line in lines[1:])]) + " */"
