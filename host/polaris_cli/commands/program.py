"""`polaris program`: loads a bitstream that is already built."""

from pathlib import Path

import click

from polaris_cli.board_options import board_option, catalog_board
from polaris_cli.frame import json_option, print_json


@click.command("program")
@board_option
@click.argument("bitstream", metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--flash", is_flag=True, help="Replace what the board's flash holds, so that it lasts over power-off."
)
@json_option
def command(board: str, bitstream: Path, flash: bool, as_json: bool) -> None:
    """Load a bitstream into a board, with openFPGALoader."""
    chosen = catalog_board(board)
    from polaris_boards.loader import Loader

    Loader(chosen).load(bitstream, flash=flash)
    if as_json:
        print_json({"board": chosen.name, "bitstream": str(bitstream), "flash": flash})
    else:
        click.echo(f"{bitstream} is in the {'flash' if flash else 'FPGA'} of {chosen.name}.")
