"""Digilent's Arty A7-100T. Its DDR3 is not used."""

from amaranth.build import Attrs, Pins, Resource
from amaranth_boards.arty_a7 import ArtyA7_100Platform

from polaris_boards.ftdi import FT2232H
from polaris_boards.phy import MiiChip
from polaris_boards.xilinx.board import Series7Board

BOARDS = [
    Series7Board(
        name="arty-a7-100t",
        platform=ArtyA7_100Platform,
        config="m64",
        clock_mhz=100,
        block_ram_bytes=320 << 10,
        loader="arty_a7_100t",
        adapter=FT2232H,
        phy=MiiChip(),
        # The platform has this pin too, but declares it a clock, which Vivado would take for a source.
        resources=[Resource("eth_reference", 0, Pins("G18", dir="o"), Attrs(IOSTANDARD="LVCMOS33"))],
    )
]
