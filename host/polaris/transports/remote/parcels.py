"""Cuts reads and writes into as few requests as will hold them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from polaris.isa import link
from polaris.isa.link import Operation, Target, Verb

REQUEST_BYTES, REPLY_BYTES, _OPERATION_BYTES = (
    record.WIDTH // 8 for record in (link.Request, link.Reply, Operation)
)
_GRAIN_BYTES = 8
"""A transfer is cut at multiples of this from its start, so no register is cut in two."""


class Transfer(NamedTuple):
    verb: Verb
    target: Target
    address: int
    buffer: memoryview
    """The bytes to write, or the place for those that are read."""


@dataclass(eq=False)
class Parcel:
    """The operations of one request."""

    body: bytearray = field(default_factory=bytearray)
    destinations: list[memoryview] = field(default_factory=list)
    reply_bytes: int = 0
    writes: bool = False
    waits: bool = False

    def add(self, verb: Verb, target: Target, address: int, buffer: memoryview) -> None:
        operation = Operation(verb=verb, target=target, size_bytes=len(buffer), address=address)
        self.body += operation.pack().to_bytes(_OPERATION_BYTES, "little")
        if verb == Verb.WRITE:
            self.body += buffer
        else:
            self.destinations.append(buffer)
            self.reply_bytes += len(buffer)
        self.writes |= verb == Verb.WRITE
        self.waits |= verb == Verb.WAIT

    def room(self, verb: Verb, max_message_bytes: int) -> int:
        """How many bytes one more operation may move."""
        outward = max_message_bytes - link.CRC_BYTES - REQUEST_BYTES - len(self.body) - _OPERATION_BYTES
        inward = max_message_bytes - link.CRC_BYTES - REPLY_BYTES - self.reply_bytes
        if outward < 0:
            return 0
        return (outward if verb == Verb.WRITE else inward) // _GRAIN_BYTES * _GRAIN_BYTES

    def deliver(self, data: memoryview) -> None:
        """Hands out the data of the reply."""
        for destination in self.destinations:
            destination[:] = data[: len(destination)]
            data = data[len(destination) :]


def parcels(transfers: Iterable[Transfer], max_message_bytes: int) -> Iterator[Parcel]:
    """Each parcel is made only when it is asked for, so a large copy is never held twice."""
    parcel = Parcel()
    for verb, target, address, buffer in transfers:
        while buffer:
            if size := min(len(buffer), parcel.room(verb, max_message_bytes)):
                parcel.add(verb, target, address, buffer[:size])
                address += size
                buffer = buffer[size:]
            else:
                yield parcel
                parcel = Parcel()
    if parcel.body:
        yield parcel
