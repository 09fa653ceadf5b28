"""What puts a simulated board where the unchanged driver can open it."""

import random
import select
import threading
from abc import ABC, abstractmethod

from polaris_sim.board.simulator import SimulatedBoard

TIMEOUT_SECONDS = 60
"""For the driver: a simulated board is hundreds of times slower than a real one."""

_IDLE_SECONDS = 0.1


class Server(ABC):
    """`damage` is the share of the bytes on the line, each way, that are lost, doubled or changed."""

    board: SimulatedBoard
    url: str

    def __init__(self, damage: float, seed: int) -> None:
        self.damage = damage
        self.damaged_bytes = 0
        self._random = random.Random(seed)
        self._stopping = threading.Event()

    def serve(self) -> None:
        """Runs the board until `stop`. A breach of the SDRAM's or the PHY's rules raises `DeviceError`."""
        while not self._stopping.is_set():
            readable, _, _ = select.select([self], [], [], _IDLE_SECONDS if self.board.quiet else 0)
            if readable or not self.board.quiet:
                self._relay()

    def stop(self) -> None:
        self._stopping.set()

    @abstractmethod
    def fileno(self) -> int:
        """Is readable when the driver has sent something."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _relay(self) -> None:
        """Gives the board what the driver has sent, runs it for a moment, and hands its answers back."""

    def _spoil(self, data: bytes) -> bytes:
        if not self.damage:
            return data
        spoiled = bytearray()
        for byte in data:
            if self._random.random() < self.damage:
                self.damaged_bytes += 1
                spoiled.extend(
                    self._random.choice([[], [byte, byte], [byte ^ self._random.randrange(1, 256)]])
                )
            else:
                spoiled.append(byte)
        return bytes(spoiled)
