"""Requests and replies of the link protocol, packed by hand from docs/link.md and not by the driver."""

import struct
import zlib
from collections import namedtuple

READ, WRITE, WAIT = range(3)
MEMORY, CORE, BOARD = range(3)

REQUEST = struct.Struct("<BHBI8sIII")
REPLY = struct.Struct("<BHIBIII")
OPERATION = struct.Struct("<BHI")

Reply = namedtuple("Reply", "kind echo identity wrong_key tag session sequence data")


def sealed(content):
    return content + struct.pack("<I", zlib.crc32(content))


def read(target, address, size_bytes, verb=READ):
    return OPERATION.pack(verb | target << 4, size_bytes, address)


def write(target, address, data):
    data = struct.pack("<I", data) if isinstance(data, int) else data
    return OPERATION.pack(WRITE | target << 4, len(data), address) + data


def request(key, *operations, tag=0, session=0, next_session=None, sequence=0):
    header = REQUEST.pack(0, 0, 0, tag, key, session, next_session or session, sequence)
    return sealed(header + b"".join(operations))


def parse(message):
    assert message == sealed(message[:-4])
    return Reply(*REPLY.unpack_from(message), message[REPLY.size : -4])
