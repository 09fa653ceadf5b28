"""`polaris simulate`: a board's RTL behind a pseudo-terminal or a UDP port."""

import contextlib
import secrets
import signal
from importlib import metadata
from ipaddress import IPv4Address
from pathlib import Path
from typing import TYPE_CHECKING

import click

from polaris import Config
from polaris.isa.link import KEY_BYTES
from polaris_cli import board_options
from polaris_cli.frame import InputError

if TYPE_CHECKING:
    from polaris_sim.board import BoardOnEthernet, BoardOnSerial


@click.command("simulate")
@board_options.board_option
@board_options.config_option
@board_options.clock_option
@board_options.link_option
@board_options.baud_option
@board_options.ip_option
@click.option(
    "--damage",
    default=0.0,
    type=click.FloatRange(0, 1),
    metavar="SHARE",
    help="Lose, double or change this share of the bytes on the line, such as 0.0001.",
)
@click.option(
    "--seed", default=0, type=click.IntRange(0, 2**63), help="Picks the damage, and what RAMs hold at first."
)
def command(
    board: str,
    config: str | None,
    clock: float | None,
    link: str | None,
    baud: int | None,
    ip: IPv4Address | None,
    damage: float,
    seed: int,
) -> None:
    """Simulate a board from its pins inward, until Ctrl-C. The first line printed is the URL to open."""
    from polaris_sim.board import server_for

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    simulated = power_up(board, config, clock, link=link, baud=baud, ip=ip, seed=seed)
    with (
        contextlib.closing(simulated),
        contextlib.closing(server_for(simulated, damage=damage, seed=seed)) as server,
        contextlib.suppress(KeyboardInterrupt),
    ):
        click.echo(server.url)
        server.serve()


def power_up(
    board: str,
    config: str | None = None,
    clock: float | None = None,
    *,
    link: str | None = None,
    baud: int | None = None,
    ip: IPv4Address | None = None,
    seed: int = 0,
) -> "BoardOnSerial | BoardOnEthernet":
    """Joins a board's Verilog to the simulator; neither package knows the other."""
    chosen = board_options.find_board(board, link, baud, ip)

    import polaris_boards
    from polaris_boards.links.ethernet import EthernetLink
    from polaris_boards.links.liteeth_core import PHY_BITS
    from polaris_boards.links.serial import SerialLink
    from polaris_boards.standalone import StandaloneBoard
    from polaris_sim import native
    from polaris_sim.board import BoardOnEthernet, BoardOnSerial

    if not isinstance(chosen, StandaloneBoard):
        raise InputError(f"{chosen.name} has no link to simulate: use --device sim:{chosen.config}")
    loaded, clock_hz = Config.load(config or chosen.config), chosen.clock_hz(chosen.wanted_hz(clock))
    sources = native.source_text(Path(polaris_boards.__path__[0]))
    inputs = [loaded, clock_hz, chosen.link, chosen.memory, sources, metadata.version("liteeth")]
    verilog = native.cached_verilog(inputs, lambda: chosen.simulation(loaded, clock_hz))
    match chosen.link:
        case SerialLink(rate):
            return BoardOnSerial(chosen.name, verilog, clock_hz, baud=rate, seed=seed)
        case EthernetLink(address, phy):
            key = secrets.token_bytes(KEY_BYTES)
            return BoardOnEthernet(
                chosen.name, verilog, clock_hz, phy_bits=PHY_BITS[phy], ip=address, key=key, seed=seed
            )
        case _:
            raise InputError(f"the simulator has no model of the link of {chosen.name}")
