"""Loads a bitstream into a board, with openFPGALoader."""

import shutil
import subprocess
from pathlib import Path

from polaris import DeviceError, InvalidError
from polaris_boards.board import Board
from polaris_boards.standalone import StandaloneBoard

_TIMEOUT_SECONDS = 900
"""The ULX3S's adapter has no JTAG of its own, so writing its flash takes minutes."""


class Loader:
    """Raises `InvalidError` at once if it could not load `board`, which spares a build."""

    def __init__(self, board: Board) -> None:
        if not isinstance(board, StandaloneBoard):
            raise InvalidError(
                f"{board.name} loads its own overlay: on the board, use --device pynq:FILE.bit"
            )
        if board.loader is None:
            raise InvalidError(
                f"{board.name} has no `loader`: give it its name in openFPGALoader --list-boards"
            )
        program = shutil.which("openFPGALoader")
        if program is None:
            raise InvalidError(
                "loading a bitstream needs openFPGALoader on PATH. Install it with "
                "`sudo apt install openfpgaloader`, or with `brew install openfpgaloader`."
            )
        self._board, self._command = board, [program, "--board", board.loader]

    def load(self, bitstream: Path, *, flash: bool = False) -> None:
        """Into the FPGA, which forgets it at power-off, or else into the flash that the FPGA starts from."""
        board = self._board
        with bitstream.open("rb") as file:
            header = file.read(1024)
        if not header:
            raise InvalidError(f"{bitstream} is empty")
        # The loader checks the die at most, and a bitstream for another package drives the wrong pins.
        if chip := board.family.other_chip(board.platform(), header):
            raise InvalidError(f"{bitstream} was built for an {chip}, which {board.name} does not have")

        command = [*self._command, *(["--write-flash", "--verify"] if flash else []), bitstream.absolute()]
        try:
            # What it prints goes to standard error, which leaves standard output to --json.
            status = subprocess.run(command, stdout=2, timeout=_TIMEOUT_SECONDS).returncode
        except subprocess.TimeoutExpired:
            raise DeviceError(f"openFPGALoader did not load {bitstream} in {_TIMEOUT_SECONDS} s") from None
        if status:
            raise DeviceError(
                f"openFPGALoader did not load {bitstream}. Check the cable, that you have its udev rule "
                f"(docs/boards.md), and that it is new enough to list {board.loader} under --list-boards."
            )
