"""Frames on the wire, as `polaris.isa.link` defines them."""

import zlib

from cobs import cobs

_CRC_BYTES = 4
_LONGEST_BYTES = 4096
"""Past any real frame: noise without zeros must not pile up."""


def frame(message: bytes) -> bytes:
    """The leading zero ends whatever noise, or half a frame, came before."""
    return b"\0" + cobs.encode(message + zlib.crc32(message).to_bytes(_CRC_BYTES, "little")) + b"\0"


class Deframer:
    """Finds the undamaged messages in a stream of bytes."""

    def __init__(self) -> None:
        self._partial = b""

    def feed(self, received: bytes) -> list[bytes]:
        *frames, partial = (self._partial + received).split(b"\0")
        self._partial = partial[:_LONGEST_BYTES]
        return [message for message in map(_check, frames) if message]


def _check(encoded: bytes) -> bytes | None:
    try:
        decoded = cobs.decode(encoded)
    except cobs.DecodeError:
        return None
    message, crc = decoded[:-_CRC_BYTES], decoded[-_CRC_BYTES:]
    return message if zlib.crc32(message).to_bytes(_CRC_BYTES, "little") == crc else None
