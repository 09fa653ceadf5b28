"""Radiona's ULX3S, in its four sizes. Each has 32 MiB of SDRAM."""

from functools import partial

from amaranth.build import Attrs, Pins, Resource, Subsignal
from amaranth_boards import ulx3s

from polaris_boards.ecp5.board import Ecp5Board
from polaris_boards.ftdi import FT231X
from polaris_boards.phy import RmiiModule

_HEADER = ("gpio", 0)

# The ESP32's stock firmware replaces the bitstream unless its GPIO0 is high. That is L2 on boards of version
# 3.0, where F1 is the ESP32's enable, and F1 on version 3.1, where L2 is its GPIO22.
_ESP32 = Resource("held_high", 0, Pins("L2 F1", dir="o"), Attrs(IO_TYPE="LVCMOS33", DRIVE="4"))

# A LAN8720 module, plugged into GP and GN 9 to 13 as in the RMII example of emard/ulx3s-misc. The receiving
# pins double as the straps of its mode, where high means to negotiate, and the ECP5 would pull them down.
_LAN8720 = Resource(
    "eth_rmii",
    0,
    Subsignal("clk", Pins("12-", dir="i", conn=_HEADER)),
    Subsignal("rx_crs_dv", Pins("12+", dir="i", conn=_HEADER)),
    Subsignal("rx_data", Pins("11- 11+", dir="i", conn=_HEADER)),
    Subsignal("tx_en", Pins("10-", dir="o", conn=_HEADER)),
    Subsignal("tx_data", Pins("10+ 9-", dir="o", conn=_HEADER)),
    Subsignal("mdc", Pins("13+", dir="o", conn=_HEADER)),
    Attrs(IO_TYPE="LVCMOS33", PULLMODE="UP", DRIVE="4"),
)

_ulx3s = partial(Ecp5Board, loader="ulx3s", adapter=FT231X, phy=RmiiModule(), resources=[_ESP32, _LAN8720])

BOARDS = [
    _ulx3s(name="ulx3s-12f", platform=ulx3s.ULX3S_12F_Platform, config="m16", clock_mhz=60),
    _ulx3s(name="ulx3s-25f", platform=ulx3s.ULX3S_25F_Platform, config="m16", clock_mhz=60),
    _ulx3s(name="ulx3s-45f", platform=ulx3s.ULX3S_45F_Platform, config="m16", clock_mhz=60),
    _ulx3s(
        name="ulx3s-85f",
        platform=ulx3s.ULX3S_85F_Platform,
        config="m256f",
        clock_mhz=90,
        tight=True,
        ethernet_seed=2,
    ),
]
