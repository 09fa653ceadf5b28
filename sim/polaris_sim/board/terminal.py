"""A pseudo-terminal that stands for a board's USB serial adapter."""

import contextlib
import os
import tty

from polaris.isa import link
from polaris_sim.board.server import TIMEOUT_SECONDS, Server
from polaris_sim.board.simulator import BoardOnSerial


class Terminal(Server):
    def __init__(self, board: BoardOnSerial, *, damage: float = 0.0, seed: int = 0) -> None:
        super().__init__(damage, seed)
        self.board = self._board = board
        # Holding the driver's end open as well keeps ours readable between one driver and the next.
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        os.set_blocking(self._ours, False)
        self.path = os.ttyname(self._theirs)
        baud = "" if board.baud == link.BAUD else f"&baud={board.baud}"
        self.url = f"serial:{self.path}?timeout={TIMEOUT_SECONDS}{baud}"

    def fileno(self) -> int:
        return self._ours

    def close(self) -> None:
        os.close(self._ours)
        os.close(self._theirs)

    def _relay(self) -> None:
        sent = b""
        with contextlib.suppress(BlockingIOError):
            sent = os.read(self._ours, 1 << 16)
        received = self._board.exchange(self._spoil(sent))
        with contextlib.suppress(BlockingIOError):  # Like an adapter, it drops what nobody reads.
            os.write(self._ours, self._spoil(received))
