"""A model of the bridge, from docs/link.md, to give the driver more trouble than RTL has time for."""

import random
import struct

from polaris.isa import link
from polaris.transports.remote import Channel
from tests.support.requests import BOARD, CORE, MEMORY, OPERATION, REPLY, REQUEST, WRITE, sealed

MEMORY_BYTES = 1 << 16


class ModelBridge:
    """Its core's registers are plain storage. `writes` lists each write that was carried out."""

    def __init__(self, key=bytes(8), version=link.VERSION):
        self.key, self.version, self.rng = key, version, random.Random(0)
        self.restart()

    def restart(self):
        self.session, self.sequence, self.writes = self.rng.randrange(1, 1 << 31), 0, []
        facts = struct.pack("<6I", MEMORY_BYTES, 1, 75_000_000, 20, 1500, 0)
        self.spaces = {MEMORY: bytearray(MEMORY_BYTES), CORE: bytearray(1 << 16), BOARD: facts}

    def answer(self, message):
        """The reply, if there is one."""
        if len(message) < REQUEST.size + 4 or message != sealed(message[:-4]) or message[0] != 0:
            return None
        _, echo, _, tag, key, session, next_session, sequence = REQUEST.unpack_from(message)
        opening = (0x80, echo, 0x504C << 16 | self.version)
        if key != self.key:
            return sealed(REPLY.pack(*opening, 1, tag, 0, 0))
        before, data = self.sequence, b""
        if session == self.session:
            self.session = next_session
            data = self.carry_out(message[REQUEST.size : -4], in_turn=sequence == before)
        return sealed(REPLY.pack(*opening, 0, tag, self.session, before) + data)

    def carry_out(self, operations, in_turn):
        data, earlier_writes = b"", len(self.writes)
        while operations:
            kind, size, address = OPERATION.unpack_from(operations)
            operations, space = operations[OPERATION.size :], self.spaces[kind >> 4]
            if kind & 15 != WRITE:
                data += space[address : address + size]
                continue
            written, operations = operations[:size], operations[size:]
            if in_turn:
                space[address : address + size] = written
                self.writes.append((kind >> 4, address, written))
        if len(self.writes) > earlier_writes:
            self.sequence = (self.sequence + 1) % (1 << 32)
        return data


class Wire(Channel):
    """A faultless channel to a model bridge. `round_trips` counts the waits that follow a send."""

    name, max_message_bytes = "the model", link.MAX_MESSAGE_BYTES

    def __init__(self, bridge):
        self.bridge, self.outward, self.round_trips, self.closed = bridge, [], 0, False

    def send(self, message):
        assert len(message) <= self.max_message_bytes
        self.outward.append(message)

    def receive(self, seconds):
        messages, self.outward = self.outward, []
        self.round_trips += bool(messages)
        replies = [*filter(None, map(self.bridge.answer, messages))]
        assert all(len(reply) <= self.max_message_bytes for reply in replies)
        return replies

    def explain_silence(self, seconds):
        return "never a word"

    def close(self):
        self.closed = True
