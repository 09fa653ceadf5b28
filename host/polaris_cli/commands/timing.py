"""`polaris timing`: the clock and the area of the core or of one engine."""

import pkgutil
import shutil
import tempfile
from pathlib import Path

import click

from polaris import Config, extras
from polaris_cli.frame import config_option, json_option, print_json

_CORE = "polaris_hw.core:Core"
_ENGINES = {
    "load": "polaris_hw.dma:LoadEngine",
    "store": "polaris_hw.dma:StoreEngine",
    "matrix": "polaris_hw.matrix:MatrixEngine",
    "vector": "polaris_hw.vector:VectorEngine",
    "scratchpad": "polaris_hw.scratchpad:Scratchpad",
    "sequencer": "polaris_hw.sequencer:Sequencer",
    "registers": "polaris_hw.control.registers:Registers",
    "reader": "polaris_hw.bus:Reader",
    "writer": "polaris_hw.bus:Writer",
}


@click.command("timing")
@config_option
@click.option("--engine", type=click.Choice(list(_ENGINES)), help="Measure this block alone.")
@click.option("--area", is_flag=True, help="Stop before placing: quicker, but gives no clock.")
@click.option("--xilinx", is_flag=True, help="Give the area on a Xilinx 7-series part, from synthesis.")
@click.option(
    "--seed", default=1, show_default=True, type=click.IntRange(1, 2**31 - 1), help="The placer's seed."
)
@click.option("--paths", default=10, show_default=True, type=click.IntRange(0), help="Slow paths to show.")
@click.option("-o", "--output", type=click.Path(file_okay=False, path_type=Path), help="Keep the logs here.")
@json_option
def command(
    config: str,
    engine: str | None,
    area: bool,
    xilinx: bool,
    seed: int,
    paths: int,
    output: Path | None,
    as_json: bool,
) -> None:
    """Route the core alone on an ECP5-85F of speed grade 6."""
    extras.require("boards")
    from polaris_boards import timing

    loaded = Config.load(config)
    component = pkgutil.resolve_name(_ENGINES[engine] if engine else _CORE)(loaded)
    folder = output or Path(tempfile.mkdtemp(prefix="polaris-timing-"))
    if xilinx:
        report = timing.measure_xilinx(component, folder)
    else:
        report = timing.measure(component, folder, route=not area, seed=seed, paths=paths)
    if output is None:
        shutil.rmtree(folder)  # After a failure, the logs stay.
    if as_json:
        print_json(report.as_json())
    else:
        click.echo(report)
