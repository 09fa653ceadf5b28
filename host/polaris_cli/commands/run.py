"""`polaris run`: a model on some inputs."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from polaris_cli.frame import json_option
from polaris_cli.models.options import model_options

_FILE = click.Path(dir_okay=False, path_type=Path)
_RAW_TYPES = ["int8", "uint8", "int16", "uint16", "int32", "int64", "float16", "float32", "float64", "bool"]
_NUMBERS = re.compile(r"-?\.?[0-9][-+0-9.,eE]*")


class _Run(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Lets `--input`, `--mean` and `--std` take several values. Click gives an option only one."""
        spread, flag = list[str](), ""
        for arg in args:
            if flag in ("--mean", "--std"):
                is_more = bool(_NUMBERS.fullmatch(arg))
            else:
                is_model = arg.lower().endswith((".tflite", ".onnx", ".polaris"))
                is_more = flag in ("--input", "-i") and not (arg.startswith("-") or is_model)
            if not is_more:
                flag = arg.partition("=")[0]
            elif spread[-1] != flag:
                spread.append(flag)
            spread.append(arg)
        return super().parse_args(ctx, spread)


def _numbers(_: click.Context, __: click.Parameter, texts: Sequence[str]) -> list[float]:
    try:
        return [float(word) for text in texts for word in text.replace(",", " ").split()]
    except ValueError:
        raise click.BadParameter(
            f"give one number, or one for each channel, not {' '.join(texts)!r}"
        ) from None


@click.command("run", cls=_Run)
@click.option(
    "-i",
    "--input",
    "paths",
    type=click.Path(path_type=Path),
    multiple=True,
    metavar="PATH...",
    help="Arrays (.npy, .npz), raw values (.bin), pictures, or folders of them.",
)
@click.option("-o", "--output", type=_FILE, metavar="OUT.npz", help="Save output_0, output_1, ... here.")
@click.option(
    "--device",
    "devices",
    multiple=True,
    metavar="URL",
    help="A device URL, or an index into POLARIS_DEVICES. Repeat it to spread the samples over several.  "
    "[default: the first of those, or sim:m64]",
)
@click.option(
    "--range",
    "pixel_range",
    type=(float, float),
    metavar="LOW HIGH",
    help="The real values of pixels 0 and 255.  [default: what the model says]",
)
@click.option(
    "--mean",
    multiple=True,
    callback=_numbers,
    metavar="M...",
    help="Take this from each pixel: one number, or one for each channel.",
)
@click.option(
    "--std",
    multiple=True,
    callback=_numbers,
    metavar="S...",
    help="Then divide by this. Both may be fractions of 1, as in torchvision, or count from 0 to 255.",
)
@click.option("--dtype", type=click.Choice(_RAW_TYPES), metavar="TYPE", help="What the raw files hold.")
@click.option(
    "--state",
    type=click.Choice(["carry", "reset"]),
    help="For a model with state: the samples are frames of one stream, or each stands alone.",
)
@click.option(
    "--labels", type=_FILE, help="Name the classes by the lines of this file.  [default: the model's]"
)
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="N",
    help="How many to print.  [default: 5 classes, or all boxes]",
)
@click.option("--truth", type=_FILE, help="Print the accuracy, given each sample's class in this file.")
@click.option("--profile", is_flag=True, help="Print each layer's cycles, utilization and traffic.")
@click.option("--report", "page", type=_FILE, metavar="FILE.html", help="Draw where the cycles went.")
@click.option("--check", is_flag=True, help="Compare every layer with the golden models.")
@click.option("--golden", is_flag=True, help="Run the golden models in place of a device. No cycles.")
@click.option("--jobs", type=click.IntRange(1, 1024), metavar="N", help="Run this many simulators at once.")
@click.option("--dask", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
@json_option
@model_options
def command(**options: Any) -> None:
    """Run a .tflite, .onnx or .polaris model on a device."""
    from polaris_cli.models.running import RunOptions, run

    run(RunOptions(**options))
