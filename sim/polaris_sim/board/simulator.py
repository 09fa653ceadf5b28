"""The Python side of `board.h`, for each kind of line."""

import struct
from collections.abc import Iterable
from ipaddress import IPv4Address
from pathlib import Path

from polaris.isa import link
from polaris_sim import native

_SLICE_SECONDS = 0.005
_RECEIVE_BYTES = 8192
_LENGTH = struct.Struct("<I")


class SimulatedBoard:
    """Runs the module `board` of `verilog` at `clock_hz`. Its clock stops while no reply is due."""

    def __init__(
        self, name: str, verilog: Path, clock_hz: float, harness: str, seed: int, *settings: float
    ) -> None:
        self.verilog, self.clock_hz = verilog, clock_hz
        self._library = native.library(name, verilog, "board", Path(__file__).with_name(harness))
        self._arguments = (seed, float(clock_hz), *settings)
        self._board = native.Instance(self._library, *self._arguments)
        self.quiet = False
        """Whether the line has been idle, so that nothing will come until more is sent."""
        self.backlog_bytes = 0
        """What has been queued for the board, and is not yet on the line."""

    @property
    def cycles(self) -> int:
        return self._board.call("count_cycles", results=1)[0]

    @property
    def sdram_use(self) -> list[int]:
        """The bytes that have crossed the SDRAM's pins, and the cycles in which a request waited for it."""
        return self._board.call("count_sdram_use", results=2)

    def restart(self) -> None:
        """Switches the power off and on."""
        self._board = native.Instance(self._library, *self._arguments)

    def read_memory(self, address: int, into: memoryview) -> None:
        """Reads the SDRAM model directly, in no simulated time."""
        self._board.call("read_memory", address, into, into.nbytes)

    def write_memory(self, address: int, data: memoryview) -> None:
        """Writes the SDRAM model directly, in no simulated time."""
        self._board.call("write_memory", address, data, data.nbytes)

    def close(self) -> None:
        self._board.close()

    def _run(self, sent: bytes) -> bytes:
        received = memoryview(bytearray(_RECEIVE_BYTES))
        size, self.backlog_bytes, quiet = self._board.call(
            "exchange", _SLICE_SECONDS, sent, len(sent), received, len(received), results=3
        )
        self.quiet = bool(quiet)
        return bytes(received[:size])


class BoardOnSerial(SimulatedBoard):
    def __init__(
        self, name: str, verilog: Path, clock_hz: float, *, baud: int = link.BAUD, seed: int = 0
    ) -> None:
        super().__init__(name, verilog, clock_hz, "serial.cpp", seed, float(baud))
        self.baud = baud

    def exchange(self, sent: bytes) -> bytes:
        """Queues bytes for the board's RX pin, runs for a moment, and returns what its TX pin sent."""
        return self._run(sent)


class BoardOnEthernet(SimulatedBoard):
    """`phy_bits` is 2 for RMII and 4 for MII. `ip` must be the address that `verilog` was made for."""

    def __init__(
        self,
        name: str,
        verilog: Path,
        clock_hz: float,
        *,
        phy_bits: int,
        ip: IPv4Address,
        key: bytes,
        seed: int = 0,
    ) -> None:
        super().__init__(
            name, verilog, clock_hz, "ethernet.cpp", seed, phy_bits, int.from_bytes(key, "little")
        )
        self.ip, self.key = ip, key

    def exchange(self, frames: Iterable[bytes] = ()) -> list[bytes]:
        """Queues frames for the board's RX pins, runs for a moment, and returns those that its TX pins ended.

        A frame includes its check sequence.
        """
        rest, received = self._run(b"".join(_LENGTH.pack(len(frame)) + frame for frame in frames)), []
        while rest:
            end = _LENGTH.size + _LENGTH.unpack_from(rest)[0]
            received.append(rest[_LENGTH.size : end])
            rest = rest[end:]
        return received
