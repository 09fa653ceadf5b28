"""The catalog's pins, against those of designs that are known to work on each board."""

import re

import pytest

from polaris import Config
from polaris_boards import catalog
from tests.support.toy_boards import use_toys

# From litex-boards' platforms: radiona_ulx3s, icepi_zero and digilent_arty. A bus is listed from bit 0.
ULX3S = {
    "clk25": "G2",
    "uart rx": "M1",
    "uart tx": "L4",
    "sdram clk": "F19",
    "sdram clk_en": "F20",
    "sdram cs": "P20",
    "sdram ras": "R20",
    "sdram cas": "T19",
    "sdram we": "T20",
    "sdram ba": "P19 N20",
    "sdram dqm": "U19 E20",
    "sdram a": "M20 M19 L20 L19 K20 K19 K18 J20 J19 H20 N19 G20 G19",
    "sdram dq": "J16 L18 M18 N18 P18 T18 T17 U20 E19 D20 D19 C20 E18 F18 J18 J17",
    "held_high": "L2 F1",  # Its wifi_gpio0, on each revision.
    "led": "B2 C2 C1 D2",
}
ICEPI_ZERO = {
    "clk50": "M1",
    "uart rx": "K16",
    "uart tx": "K15",
    "sdram clk": "A3",
    "sdram clk_en": "B4",
    "sdram cs": "B12",
    "sdram ras": "A12",
    "sdram cas": "B13",
    "sdram we": "A13",
    "sdram ba": "A11 B11",
    "sdram dqm": "B14 B3",
    "sdram a": "B10 A9 B9 A8 B8 A7 B7 A6 B6 A5 A10 B5 A4",
    "sdram dq": "B16 C14 C16 C15 D16 A15 B15 A14 A2 B2 E2 D1 C2 C1 C3 B1",
    "led": "E13 D14 E12 C13",
}
ARTY = {"clk100": "E3", "led": "H5 J5 T9 T10"}
ARTY_UART = {"uart rx": "A9", "uart tx": "D10"}
ARTY_PHY = {
    "eth_reference": "G18",
    "eth_mii rst": "C16",
    "eth_mii mdc": "F16",
    "eth_mii rx_clk": "F15",
    "eth_mii rx_dv": "G16",
    "eth_mii rx_data": "D18 E17 E18 G17",
    "eth_mii tx_clk": "H16",
    "eth_mii tx_en": "H15",
    "eth_mii tx_data": "H14 J14 J13 H17",
}
# From the RMII example of emard/ulx3s-misc, with the sites of GP and GN in ulx3s_v20.lpf.
LAN8720 = {
    "eth_rmii clk": "F3",
    "eth_rmii rx_crs_dv": "G3",
    "eth_rmii rx_data": "E3 F4",
    "eth_rmii tx_en": "B4",
    "eth_rmii tx_data": "C4 B1",
    "eth_rmii mdc": "H4",
}


def design_of(name, link, monkeypatch):
    use_toys(monkeypatch, with_memory=True)
    board = catalog.find(name).with_link(link)
    return board.design(Config.load("m16"), board.wanted_hz(None))


def sites(design):
    if "top.lpf" in design.files:
        found = re.findall(r'LOCATE COMP "(.*)" SITE "(\w+)"', design.files["top.lpf"])
    else:
        found = [
            pair[::-1] for pair in re.findall(r'LOC (\w+) \[get_ports "(.*)"\]', design.files["top.xdc"])
        ]
    buses = {}
    for port, site in found:
        name = " ".join(filter(None, re.match(r"(\w+?)_\d__(?:(\w+)__)?io", port).groups()))
        buses[name] = f"{buses.get(name, '')} {site}".strip()
    return buses


@pytest.mark.parametrize(
    ("board", "link", "expected"),
    [
        ("ulx3s-25f", "serial", ULX3S),
        ("ulx3s-85f", "ethernet", LAN8720 | {name: ULX3S[name] for name in ("clk25", "held_high", "led")}),
        ("icepi-zero", "serial", ICEPI_ZERO),
        ("arty-a7-100t", "serial", ARTY | ARTY_UART),
        ("arty-a7-100t", "ethernet", ARTY | ARTY_PHY),
    ],
)
def test_a_board_uses_these_pins_and_no_others(board, link, expected, monkeypatch):
    assert sites(design_of(board, link, monkeypatch)) == expected


def test_the_phys_straps_are_pulled_the_right_way(monkeypatch):
    """The LAN8720's MODE is 111 for negotiation. The DP83848 takes MII if RX_DV is low."""
    constraints = design_of("ulx3s-85f", "ethernet", monkeypatch).files["top.lpf"]
    assert len(re.findall(r'IOBUF PORT "eth_rmii_0__rx_.* PULLMODE=UP', constraints)) == 3
    constraints = design_of("arty-a7-100t", "ethernet", monkeypatch).files["top.xdc"]
    assert 'PULLDOWN "TRUE" [get_ports "eth_mii_0__rx_dv__io"]' in constraints
