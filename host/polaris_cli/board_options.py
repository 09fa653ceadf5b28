"""What `polaris build`, `program` and `simulate` share."""

from ipaddress import IPv4Address
from typing import TYPE_CHECKING

import click

from polaris import extras
from polaris.isa import link

if TYPE_CHECKING:
    from polaris_boards.board import Board

board_option = click.option(
    "--board", required=True, metavar="NAME", help="Such as ulx3s-85f. Any unknown name lists them all."
)
config_option = click.option(
    "--config", metavar="NAME", help="m16, m64, m128, m256, m256f or a TOML file.  [default: the board's]"
)
clock_option = click.option(
    "--clock", type=float, metavar="MHZ", help="The core's clock.  [default: the board's]"
)
baud_option = click.option(
    "--baud",
    type=click.IntRange(link.SLOWEST_BAUD, link.BAUD),
    metavar="RATE",
    help=f"The serial bridge's rate, if not {link.BAUD}. The device URL then needs ?baud=RATE.",
)
link_option = click.option(
    "--link", type=click.Choice(["serial", "ethernet"]), help="The way to the host.  [default: serial]"
)


def _host_address(_: click.Context, __: click.Parameter, text: str | None) -> IPv4Address | None:
    if text is None:
        return None
    try:
        address = IPv4Address(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not an IPv4 address, such as 192.168.1.50") from None
    if address.is_multicast or address.is_loopback or address.is_reserved or address.packed[0] == 0:
        raise click.BadParameter(f"{address} cannot be a board's address: take a free one of your network")
    return address


ip_option = click.option(
    "--ip", metavar="ADDRESS", callback=_host_address, help="The board's address on Ethernet."
)


def catalog_board(name: str) -> "Board":
    extras.require("boards")
    from polaris_boards import catalog

    return catalog.find(name)


def find_board(
    name: str, link: str | None = None, baud: int | None = None, ip: IPv4Address | None = None
) -> "Board":
    return catalog_board(name).with_link(link, baud=baud, ip=ip)
