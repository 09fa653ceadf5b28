"""The driver's verbs, as requests to a board's bridge."""

import struct
import time
from collections.abc import Iterator, Sequence

from polaris._errors import DeviceError
from polaris.isa import Register, link
from polaris.isa.link import BoardRegister, SdramCommand, Target, Verb
from polaris.isa.timing import MemoryTiming
from polaris.transport import MemoryRead, MemoryWrite, RegisterWrite, Transport, Write
from polaris.transports.remote.channel import Channel
from polaris.transports.remote.connection import Connection
from polaris.transports.remote.parcels import Transfer, parcels

TIMEOUT_SECONDS = 3.0

_SDRAM_POWER_UP_SECONDS = 200e-6
_SDRAM_START_UP = (
    # The bridge takes over 20 cycles for each command, which is longer than the chip needs for any of them.
    SdramCommand(ras=True, we=True, address=1 << 10),  # Precharge all banks.
    *[SdramCommand(ras=True, cas=True)] * 8,  # Auto refresh.
    SdramCommand(ras=True, cas=True, we=True, address=link.SDRAM_CAS_LATENCY << 4),  # Mode: bursts of one.
    SdramCommand(start=True),
)


class RemoteTransport(Transport):
    """A board at the far end of `channel`, which it owns. `exchange` and `wait` take one round trip each."""

    notices_restarts = True

    def __init__(self, channel: Channel, timeout_seconds: float, key: bytes = b"") -> None:
        self.channel, self.timeout_seconds = channel, timeout_seconds
        try:
            self.connection = Connection(channel, key, timeout_seconds)
            self._meet_board()
        except BaseException:
            channel.close()
            raise

    def exchange(
        self, writes: Sequence[Write] = (), reads: Sequence[MemoryRead] = (), registers: Sequence[int] = ()
    ) -> list[int]:
        words = memoryview(bytearray(4 * len(registers)))
        self._carry_out(
            *map(self._write, writes),
            *(self._in_memory(Verb.READ, *read) for read in reads),
            *_register_reads(registers, words),
        )
        return _values(words)

    def wait(self, writes: Sequence[Write] = ()) -> int:
        status = memoryview(bytearray(4))
        self._carry_out(*map(self._write, writes), Transfer(Verb.WAIT, Target.CORE, Register.STATUS, status))
        return _values(status)[0]

    def read_register(self, address: int) -> int:
        return self.exchange(registers=[address])[0]

    def read_registers(self, addresses: Sequence[int]) -> list[int]:
        return self.exchange(registers=addresses)

    def write_register(self, address: int, value: int) -> None:
        self.exchange([RegisterWrite(address, value)])

    def read_memory(self, address: int, into: memoryview) -> None:
        self.exchange(reads=[MemoryRead(address, into)])

    def write_memory(self, address: int, data: memoryview) -> None:
        self.exchange([MemoryWrite(address, data)])

    def idle(self) -> None:
        self.wait()

    def close(self) -> None:
        self.channel.close()

    def _meet_board(self) -> None:
        words = memoryview(bytearray(4 * len(BoardRegister)))
        self._carry_out(Transfer(Verb.READ, Target.BOARD, 0, words))
        board = dict(zip(BoardRegister, _values(words), strict=True))
        self.memory = range(board[BoardRegister.MEMORY_BYTES])
        self.clock_hz = board[BoardRegister.CLOCK_HZ]
        self.memory_timing = MemoryTiming(
            board[BoardRegister.MEMORY_LATENCY], board[BoardRegister.MEMORY_RATE] / link.RATE_CYCLES
        )
        if not board[BoardRegister.MEMORY_READY]:
            time.sleep(_SDRAM_POWER_UP_SECONDS)
            commands = (_word(command.pack()) for command in _SDRAM_START_UP)
            self._carry_out(
                *(Transfer(Verb.WRITE, Target.BOARD, BoardRegister.SDRAM_COMMAND, word) for word in commands)
            )

    def _carry_out(self, *transfers: Transfer) -> None:
        self.connection.carry_out(parcels(transfers, self.channel.max_message_bytes))

    def _write(self, write: Write) -> Transfer:
        if isinstance(write, RegisterWrite):
            return Transfer(Verb.WRITE, Target.CORE, write.address, _word(write.value))
        return self._in_memory(Verb.WRITE, *write)

    def _in_memory(self, verb: Verb, address: int, buffer: memoryview) -> Transfer:
        if address < 0 or address + buffer.nbytes > self.memory.stop:
            raise DeviceError(f"{buffer.nbytes} bytes at {address:#x} are outside device memory")
        return Transfer(verb, Target.MEMORY, address, buffer.cast("B"))


def _register_reads(addresses: Sequence[int], words: memoryview) -> Iterator[Transfer]:
    """One read for each run of neighbours."""
    first = 0
    for end in range(1, len(addresses) + 1):
        if end == len(addresses) or addresses[end] != addresses[end - 1] + 4:
            yield Transfer(Verb.READ, Target.CORE, addresses[first], words[4 * first : 4 * end])
            first = end


def _word(value: int) -> memoryview:
    return memoryview(struct.pack("<I", value))


def _values(words: memoryview) -> list[int]:
    return [value for (value,) in struct.iter_unpack("<I", words)]
