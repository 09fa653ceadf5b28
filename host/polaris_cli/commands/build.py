"""`polaris build`: a board's bitstream, or the script from which Vivado makes it."""

import shlex
from dataclasses import asdict
from ipaddress import IPv4Address
from pathlib import Path
from typing import TYPE_CHECKING

import click

from polaris import Config
from polaris_cli import board_options
from polaris_cli.frame import InputError, json_option, print_json

if TYPE_CHECKING:
    from polaris_boards.board import Board, Build
    from polaris_boards.loader import Loader


@click.command("build")
@board_options.board_option
@board_options.config_option
@board_options.clock_option
@board_options.link_option
@board_options.baud_option
@board_options.ip_option
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the results and the logs.  [default: build/BOARD]",
)
@click.option(
    "--seed", type=click.IntRange(1, 2**31 - 1), help="The placer's first seed.  [default: the board's]"
)
@click.option("--program", is_flag=True, help="Then load the bitstream into the FPGA, with openFPGALoader.")
@json_option
def command(
    board: str,
    config: str | None,
    clock: float | None,
    link: str | None,
    baud: int | None,
    ip: IPv4Address | None,
    output: Path | None,
    seed: int | None,
    program: bool,
    as_json: bool,
) -> None:
    """Build a bitstream for a board. It fails if it misses timing."""
    chosen = board_options.find_board(board, link, baud, ip)
    loaded, wanted_hz = Config.load(config or chosen.config), chosen.wanted_hz(clock)
    loader = _loader(chosen) if program else None
    folder = output or Path("build", chosen.name)
    folder.mkdir(parents=True, exist_ok=True)

    click.echo(f"Generating {loaded.name} for {chosen.name}", err=True)
    build = chosen.build(loaded, wanted_hz, folder, seed=seed or chosen.seed)
    if not as_json:  # Before loading, which may fail.
        _describe(build)
    if loader and build.bitstream:
        loader.load(build.bitstream)
    if as_json:
        report = asdict(build) | asdict(build.area)
        del report["area"]
        print_json({name: str(value) if isinstance(value, Path) else value for name, value in report.items()})


def _loader(board: "Board") -> "Loader":
    from polaris_boards.loader import Loader
    from polaris_boards.standalone import StandaloneBoard

    if isinstance(board, StandaloneBoard) and not board.family.ROUTES:
        raise InputError(
            f"--program cannot load {board.name}, whose bitstream the vendor's tool makes: build without it, "
            "and then use polaris program"
        )
    return Loader(board)


def _describe(build: "Build") -> None:
    if build.bitstream:
        click.echo(f"{build.bitstream}: clocked at {build.clock_mhz:g} MHz, routed for {build.fmax_mhz}.")
        click.echo(f"It uses {build.area}.")
    else:
        click.echo(f"Yosys estimates {build.area}.")
        click.echo(f"For the bitstream, run: vivado -mode batch -source {shlex.quote(str(build.script))}")
    click.echo(f"Once it is loaded, the device is:\n{build.url}")
