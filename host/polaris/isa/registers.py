"""The register map: 32-bit words behind the AXI4-Lite port.

To run a job: open the window once, write `JOB_ADDRESS`, write the job's size to `DOORBELL`, wait for `done`
in `STATUS` (or for the interrupt), look at `fault`, and write `ACKNOWLEDGE`.
"""

from enum import IntEnum

from typing_extensions import Self

from polaris.isa.commands import BASES
from polaris.isa.config import Config
from polaris.isa.record import Record, bits

IDENTITY = int.from_bytes(b"PLRS", "big")

ADDRESS_BITS = 14
"""The width of a register's byte address."""

PAGE_BYTES = 4096
"""The grain of the address window."""


class Register(IntEnum):
    """Byte addresses. A register of several words has its low word first. Any other address reads as zero."""

    access: str
    words: int
    doc: str

    def __new__(cls, address: int, access: str = "", doc: str = "", words: int = 1) -> Self:
        register = int.__new__(cls, address)
        register._value_, register.access, register.doc, register.words = address, access, doc, words
        return register

    IDENTITY = 0x000, "r", "0x504C5253, which spells PLRS."
    VERSION = 0x004, "r", "The versions of the register map and of the command format."
    SCRATCH = 0x008, "rw", "Holds any value, to test a link with."

    STATUS = 0x010, "r", "What the core is doing, and how the last job ended."
    FAULT_ADDRESS = 0x014, "r", "The start of the burst that met a bus or window fault."
    JOB_ADDRESS = 0x018, "rw", "The first command of the next job: a multiple of 16."
    DOORBELL = 0x01C, "w", "Starts a job of this many bytes, a multiple of 16, unless `busy` or `done`."
    ACKNOWLEDGE = 0x020, "w", "1 clears `done`, the fault and the interrupt."
    SOFT_RESET = 0x024, "w", "1 drops the job, finishes the bursts under way, then sets `done`."
    INTERRUPT_ENABLE = 0x028, "rw", "1 makes `irq` follow `done`."
    WINDOW_FIRST = 0x02C, "rw", "An address in the first 4 KiB page that the core may touch."
    WINDOW_LAST = 0x030, "rw", "An address in the last such page."

    RETIRED_LOAD = 0x040, "r", "Load commands retired in this job."
    RETIRED_MATRIX = 0x044, "r", "Matrix commands retired in this job."
    RETIRED_VECTOR = 0x048, "r", "Vector commands retired in this job."
    RETIRED_STORE = 0x04C, "r", "Store commands retired in this job."

    BASES = 0x060, "w", "The addresses that loads and stores count from. Each is 0 after `rst`.", BASES

    CYCLES = 0x080, "r", "Cycles from each doorbell until its job's last command retired.", 2
    BYTES_READ = 0x088, "r", "Bytes read from device memory in whole beats, commands included.", 2
    BYTES_WRITTEN = 0x090, "r", "Bytes written to device memory.", 2
    LOAD_CYCLES = 0x098, "r", "Cycles in which the load engine had a command.", 2
    MATRIX_CYCLES = 0x0A0, "r", "Cycles in which the matrix engine had a command.", 2
    VECTOR_CYCLES = 0x0A8, "r", "Cycles in which the vector engine had a command.", 2
    STORE_CYCLES = 0x0B0, "r", "Cycles in which the store engine had a command.", 2

    NAME = 0x100, "r", "The configuration's name in ASCII, padded with zeros.", 4
    BUS_BYTES = 0x110, "r", "The configuration's `bus_bytes`."
    SCRATCHPAD_BYTES = 0x114, "r", "The configuration's `scratchpad_bytes`."
    WEIGHT_BYTES = 0x118, "r", "The configuration's `weight_bytes`."
    ACCUMULATOR_ROWS = 0x11C, "r", "The configuration's `accumulator_rows`."
    REQUANTIZER_LANES = 0x120, "r", "The configuration's `requantizer_lanes`."
    VECTOR_LANES = 0x124, "r", "The configuration's `vector_lanes`."
    FLOAT_LANES = 0x128, "r", "The configuration's `float_lanes`."
    ARRAYS = 0x12C, "r", "The configuration's `arrays`."
    LINE_WORDS = 0x130, "r", "The configuration's `line_words`."
    FRUGAL = 0x134, "r", "The configuration's `frugal`, as 0 or 1."

    TRACE = 0x2000, "r", "Eight words an entry: its share of each counter's rise, then a zero.", 2048


COUNTERS = tuple(register for register in Register if Register.CYCLES <= register <= Register.STORE_CYCLES)
"""The running totals, in the order of a trace entry's words. Only `rst` clears them."""

RETIRED = tuple(register for register in Register if register.name.startswith("RETIRED_"))

CONFIG_REGISTERS = tuple(register for register in Register if Register.NAME < register < Register.TRACE)
"""Each holds the field of `Config` that has its name."""

STAMP_WORDS = len(COUNTERS) + 1


def config_words(config: Config) -> dict[Register, int]:
    """What each of `CONFIG_REGISTERS` holds."""
    return {register: int(getattr(config, register.name.lower())) for register in CONFIG_REGISTERS}


def trace_entries(config: Config) -> int:
    """The entries of `TRACE`, and so the highest `Header.stamp` that the core accepts."""
    return 8 * min(config.bus_bytes, 8)


def trace_bytes(config: Config) -> int:
    return 4 * STAMP_WORDS * trace_entries(config)


class Version(Record):
    """The `VERSION` register."""

    register_map: int = bits(16, "The version of the register map.")
    command_format: int = bits(16, "The version of the command format.")


VERSION = Version(register_map=4, command_format=3)


class Fault(IntEnum):
    """Why a job ended early."""

    doc: str

    def __new__(cls, code: int, doc: str = "") -> Self:
        fault = int.__new__(cls, code)
        fault._value_, fault.doc = code, doc
        return fault

    NONE = 0, "no fault"
    OPCODE = 1, "an unknown opcode"
    FIELD = 2, "a field out of range"
    DEADLOCK = 3, "a wait that can never end, or a job that stops inside a command"
    WINDOW = 4, "an address outside the window"
    SLVERR = 5, "an AXI SLVERR response"
    DECERR = 6, "an AXI DECERR response"
    SOFT_RESET = 7, "a soft reset"
    INDEX = 8, "an index out of range"


class CoreStatus(Record):
    """The `STATUS` register."""

    busy: bool = bits(1, "A job is running or being stopped. The window and bases ignore writes.")
    done: bool = bits(1, "A job has ended, and has not been acknowledged.")
    reading: bool = bits(1, "A read is waiting for device memory.")
    writing: bool = bits(1, "A write is waiting for device memory.")
    engines: int = bits(4, "A bit for each engine that has a command, the load engine's lowest.")
    fault: Fault = bits(4, "The first fault of the job.", high=max(Fault))
    culprit: int = bits(4, "The engine that met the fault, or 0 for the sequencer.")
