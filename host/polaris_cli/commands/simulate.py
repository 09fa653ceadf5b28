"""`polaris simulate`: a board's RTL behind a pseudo-terminal."""

import contextlib
import signal
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import click

from polaris import Config
from polaris_cli.board_options import baud_option, board_option, clock_option, config_option, find_board
from polaris_cli.frame import InputError

if TYPE_CHECKING:
    from polaris_sim.board import SimulatedBoard


@click.command("simulate")
@board_option
@config_option
@clock_option
@baud_option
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
    board: str, config: str | None, clock: float | None, baud: int | None, damage: float, seed: int
) -> None:
    """Simulate a board from its pins inward, until Ctrl-C. The first line printed is the URL to open."""
    from polaris_sim.board import Terminal

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        contextlib.closing(power_up(board, config, clock, baud, seed=seed)) as simulated,
        contextlib.closing(Terminal(simulated, damage=damage, seed=seed)) as terminal,
        contextlib.suppress(KeyboardInterrupt),
    ):
        click.echo(terminal.url)
        terminal.serve()


def power_up(
    board: str,
    config: str | None = None,
    clock: float | None = None,
    baud: int | None = None,
    *,
    seed: int = 0,
) -> "SimulatedBoard":
    """Joins a board's Verilog to the simulator; neither package knows the other."""
    chosen = find_board(board, baud=baud)

    import polaris_boards
    from polaris_boards.standalone import StandaloneBoard
    from polaris_sim import native
    from polaris_sim.board import SimulatedBoard

    if not isinstance(chosen, StandaloneBoard):
        raise InputError(f"{chosen.name} has no serial bridge to simulate: use --device sim:{chosen.config}")
    loaded, clock_hz = Config.load(config or chosen.config), chosen.clock_hz(chosen.wanted_hz(clock))
    sources = native.source_text(Path(polaris_boards.__path__[0]))
    inputs = [loaded, clock_hz, chosen.link, chosen.memory, sources, metadata.version("litedram")]
    verilog = native.cached_verilog(inputs, lambda: chosen.simulation(loaded, clock_hz))
    return SimulatedBoard(chosen.name, verilog, clock_hz, baud=chosen.link.baud, seed=seed)
