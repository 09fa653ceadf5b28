"""The protocol between the driver and a board's bridge, on any link. docs/link.md explains it.

A request is a `Request` header, any number of operations, and a CRC-32. Each operation is an `Operation`
header, followed by its data if it writes. The bridge answers every sound request, in order, with a `Reply`
header, the data of all the reads, and a CRC-32.

The network may lose, double, delay and reorder requests. Two numbers in the bridge make that harmless:

- The *session* names the connection that owns the board. A request of any other session does nothing.
- The *sequence* counts the requests that have written. A request writes only if it carries the current count,
  so writes happen once each, and in order. Reads change nothing, and are always carried out.
"""

from enum import IntEnum

from polaris.isa.record import Record, bits

MAGIC = int.from_bytes(b"PL", "big")
VERSION = 2
IDENTITY = (MAGIC << 16) | VERSION

BAUD = 3_000_000
"""The default, and the fastest."""
SLOWEST_BAUD = 115_200
UDP_PORT = MAGIC

KEY_BYTES = 8
CRC_BYTES = 4
MAX_MESSAGE_BYTES = 1472
"""With its CRC. It is what one Ethernet frame holds after the headers of IP and UDP."""

ASK, ANSWER = 0x00, 0x80
"""The first byte of a request and of a reply, so that an echo is never taken for the other."""

CLAIMED = 1 << 31
"""Set in every session that a host picks, and clear in the one that a board starts with."""


class Request(Record):
    """To a bridge of version 1, the first four bytes ask for its identity."""

    kind: int = bits(8, "`ASK`.", default=ASK)
    echo: int = bits(16, "Any number. The reply repeats it.", default=0)
    zero: int = bits(8, "0.", default=0)
    tag: int = bits(32, "Any number. The reply repeats it.")
    key: int = bits(8 * KEY_BYTES, "The board's key. A serial link has none.", default=0)
    session: int = bits(32, "Unless it is the board's, the request does nothing.")
    next_session: int = bits(32, "Becomes the board's. It differs from `session` only to take a board over.")
    sequence: int = bits(32, "Unless it is the board's, the request's writes are skipped.", default=0)


class Reply(Record):
    """Every version of the protocol starts its replies with `kind`, `echo` and `identity`."""

    kind: int = bits(8, "`ANSWER`.", default=ANSWER)
    echo: int = bits(16, "The request's.", default=0)
    identity: int = bits(32, "`MAGIC` in the high half, and `VERSION` in the low.", default=IDENTITY)
    wrong_key: bool = bits(8, "1 if the key was wrong. The session and the sequence are then 0.", high=1)
    tag: int = bits(32, "The request's.")
    session: int = bits(32, "The board's, after the request.")
    sequence: int = bits(32, "The board's, before the request.")


class Verb(IntEnum):
    READ = 0
    WRITE = 1
    WAIT = 2
    """Reads a register again and again, until its lowest bit is clear or the next request has come. It must
    be the last operation of its request."""


class Target(IntEnum):
    """What an operation's address is in."""

    MEMORY = 0
    CORE = 1
    """The core's registers."""
    BOARD = 2
    """The `BoardRegister`s."""


class Operation(Record):
    verb: Verb = bits(4, "A `Verb`.", high=max(Verb))
    target: Target = bits(4, "A `Target`.", high=max(Target))
    size_bytes: int = bits(16, "How many bytes to move. For registers, a multiple of 4.")
    address: int = bits(32, "Of the first byte.")


class BoardRegister(IntEnum):
    MEMORY_BYTES = 0x00
    MEMORY_READY = 0x04
    """0 until the SDRAM has been started. Until then, writes to memory are skipped, and reads give noise."""
    CLOCK_HZ = 0x08
    MEMORY_LATENCY = 0x0C
    """The cycles from a read to its first data."""
    MEMORY_RATE = 0x10
    """The bytes that memory moves in `RATE_CYCLES`."""
    SDRAM_COMMAND = 0x14
    """Takes an `SdramCommand`."""


RATE_CYCLES = 1000


class SdramCommand(Record):
    """One command on the SDRAM's pins. A 1 asserts a pin."""

    address: int = bits(13, "A12 to A0.", default=0)
    ras: bool = bits(1, "RAS#.", default=False)
    cas: bool = bits(1, "CAS#.", default=False)
    we: bool = bits(1, "WE#.", default=False)
    start: bool = bits(1, "Hands the pins to the controller for good.", default=False)


SDRAM_CAS_LATENCY = 3
