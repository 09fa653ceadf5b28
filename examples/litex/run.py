#!/usr/bin/env python3
"""Builds C firmware for a model, runs it on a simulated RISC-V system, and saves what the firmware computed.

    python examples/litex/run.py kws.tflite --input features.npy --output scores.npz --config m16

`docs/litex.md` explains the parts.
"""

import functools
from pathlib import Path
from typing import Any

import click

import polaris
from polaris import extras
from polaris.files import write_all
from polaris_cli.frame import InputError, failure_of
from polaris_cli.inputs.pixels import PixelOptions
from polaris_cli.inputs.samples import FileSamples
from polaris_cli.models.files import check_targets
from polaris_cli.models.options import ChosenModel, model_options
from polaris_cli.models.spool import Spool


class _Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (polaris.PolarisError, OSError) as error:
            raise failure_of(error) from None


@click.command(cls=_Command, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@model_options
@click.option("-i", "--input", "paths", type=Path, multiple=True, required=True, help="As for polaris run.")
@click.option("-o", "--output", type=Path, required=True, help="The .npz file for output_0, output_1, ...")
@click.option("--config", metavar="NAME", help="m16, m64, m128, m256, m256f or a TOML file.  [default: m64]")
@click.option("--state", type=click.Choice(["carry", "reset"]), help="Of a model, from sample to sample.")
@click.option("--bus", type=click.Choice(["wishbone", "axi-lite", "axi"]), default="wishbone")
@click.option("--bus-width", type=click.Choice([32, 64, 128]), default=32, help="In bits.")
def main(
    model: ChosenModel,
    paths: list[Path],
    output: Path,
    config: str | None,
    state: str | None,
    bus: str,
    bus_width: int,
) -> None:
    """Run a model from C, on a simulated VexRiscv with 64 MiB of RAM and a Polaris core."""
    extras.require("boards")  # The example's other files import LiteX.
    from cross import require_compiler
    from inference import ROOM_BYTES, infer
    from system import Bus

    if bus != "wishbone" and bus_width > 32:
        raise InputError(
            f"--bus {bus} needs --bus-width 32: on a wider one, LiteX hangs on its own registers"
        )
    require_compiler()
    compiled = polaris.compile(model.loadable, config or model.default_config, memory_bytes=ROOM_BYTES)
    samples = FileSamples(model.source, paths, PixelOptions(), None)
    check_targets([output], sources=[model.path, *samples.files])
    if compiled.state_bytes and len(samples) > 1 and not state:
        raise InputError(
            "the model has state, so several samples need --state carry, for frames of one stream, or "
            "--state reset, for samples that stand alone"
        )

    with Spool() as spool:
        for report in infer(compiled, samples, Bus(bus, bus_width), resets_state=state == "reset"):
            core, cpu = report.core_cycles, report.cpu_cycles
            click.echo(f"{core:,} cycles in the core, {cpu:,} in the CPU ({cpu / core:.1%})")
            spool.append(report.outputs)
        write_all({output: functools.partial(spool.write_npz, is_stack=samples.is_stack)})
    click.echo(f"Wrote {output}")


if __name__ == "__main__":
    main()
