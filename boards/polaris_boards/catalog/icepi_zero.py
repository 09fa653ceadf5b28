"""The Icepi Zero, version 1.3: an ECP5-25F with 32 MiB of SDRAM."""

from amaranth_boards.icepi_zero import IcepiZero1_3Platform

from polaris_boards.ecp5.board import Ecp5Board
from polaris_boards.ftdi import FT231X

BOARDS = [
    Ecp5Board(
        name="icepi-zero",
        platform=IcepiZero1_3Platform,
        config="m16",
        clock_mhz=60,
        loader="icepi-zero",
        adapter=FT231X,
    )
]
