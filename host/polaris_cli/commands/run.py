"""`polaris run`: a model on some inputs."""

import dataclasses
import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

from polaris import TensorInfo
from polaris._model.arguments import describe
from polaris._model.lowering import lower
from polaris._model.reader import load, read
from polaris_cli.frame import InputError, json_option, print_json
from polaris_cli.models import files, text
from polaris_cli.models.labels import Guess, Labels
from polaris_cli.models.options import cut_option, model_argument

_FILE = click.Path(dir_okay=False, path_type=Path)
_MAX_SHOWN = 10
"""Of samples, when only their numbers are printed."""


class _Run(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Lets `--input` take several files, as from a shell's wildcard. Click gives an option only one."""
        spread, listing = list[str](), False
        for arg in args:
            if arg.startswith("-") or arg.lower().endswith(".tflite"):
                listing = arg.partition("=")[0] in ("--input", "-i")
            elif listing and spread[-1] not in ("--input", "-i"):
                spread.append("--input")
            spread.append(arg)
        return super().parse_args(ctx, spread)


@click.command("run", cls=_Run)
@model_argument
@click.option(
    "-i",
    "--input",
    "paths",
    type=_FILE,
    multiple=True,
    required=True,
    metavar="FILE...",
    help="Arrays (.npy, .npz), raw values (.bin) or pictures. A file may hold a stack of samples.",
)
@click.option("-o", "--output", type=_FILE, metavar="OUT.npz", help="Save output_0, output_1, ... here.")
@click.option(
    "--device",
    "devices",
    multiple=True,
    default=["0"],
    metavar="URL",
    help="A device URL, or an index into POLARIS_DEVICES. Repeat it to spread the samples over several.  "
    "[default: the first of those, or sim:m64]",
)
@click.option(
    "--range",
    "pixel_range",
    type=(float, float),
    metavar="LOW HIGH",
    help="The real values of pixels 0 and 255.  [default: all that a quantized input stores, or 0 1]",
)
@click.option("--labels", type=_FILE, help="Print the top classes, named by the lines of this file.")
@click.option(
    "--top", type=click.IntRange(1), default=5, show_default=True, metavar="N", help="How many classes."
)
@cut_option
@click.option("--profile", is_flag=True, help="Print each layer's cycles, utilization and traffic.")
@click.option("--report", "page", type=_FILE, metavar="FILE.html", help="Write a timeline and a roofline.")
@click.option("--check", is_flag=True, help="Compare every layer with the golden models.")
@click.option("--jobs", type=click.IntRange(1, 1024), metavar="N", help="Run this many simulators at once.")
@click.option("--dask", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
@json_option
def command(
    model: Path,
    paths: Sequence[Path],
    output: Path | None,
    devices: Sequence[str],
    pixel_range: tuple[float, float] | None,
    labels: Path | None,
    top: int,
    cut: list[str | int] | None,
    profile: bool,
    page: Path | None,
    check: bool,
    jobs: int | None,
    dask: str | None,
    as_json: bool,
) -> None:
    """Run a .tflite model on a device."""
    from polaris_cli.models.check import check_layers
    from polaris_cli.models.inputs import Inputs
    from polaris_cli.models.page import render
    from polaris_cli.models.runners import open_runner

    if pixel_range and not all(map(math.isfinite, pixel_range)):
        raise InputError(f"--range takes two finite numbers, not {pixel_range}")
    files.check_targets([output, page], sources=[model, *paths, labels])
    lowered = lower(read(model), cut)
    lowered.require_support()
    contents, infos = load(model), [describe(tensor) for tensor in lowered.graph.outputs]
    inputs, names = Inputs(lowered.graph, paths, pixel_range), labels and Labels(labels, infos[0])
    samples = inputs.samples
    for name, (low, high) in inputs.pixel_ranges.items():
        click.echo(f"Pixels 0 to 255 are {low:.6g} to {high:.6g} in {text.printable(name)}", err=as_json)

    with open_runner(devices, jobs, dask) as run:
        results = list(run(contents, samples, cut))
        checked = check and check_layers(run, contents, lowered.graph, samples, results)

    report, saved = results[-1][1], dict[Path, bytes]()
    if output:
        saved[output] = _archive([outputs for outputs, _ in results], is_stack=inputs.is_stack)
    if page:
        saved[page] = render(model.name, report).encode(errors="replace")
    files.write_all(saved)
    guesses = [names.top(outputs[0], top) for outputs, _ in results] if names else []

    if as_json:
        keys = "cycles", "macs", "utilization", "bytes_read", "bytes_written", "host_ops"
        facts = {key: getattr(report, key) for key in keys} | {"config": report.config.name}
        facts |= {"samples": len(samples), "total_cycles": sum(each.cycles for _, each in results)}
        extras = {
            "pixel_ranges": inputs.pixel_ranges,
            "top": guesses,
            "tensors_checked": checked,
            "layers": profile and list(map(dataclasses.asdict, report.layers)),
        }
        print_json(facts | {key: value for key, value in extras.items() if value})
        return
    for index, sample in enumerate(samples if guesses else [] if output else samples[:_MAX_SHOWN]):
        click.echo(text.printable(sample.name))
        click.echo(_classes(guesses[index]) if guesses else _values(infos, results[index][0]))
    if not guesses and not output and len(samples) > _MAX_SHOWN:
        click.echo(f"... and {len(samples) - _MAX_SHOWN:,} more samples, which --output saves")
    if profile:
        click.echo(text.profile(report))
    click.echo((f"{len(samples):,} samples, " if len(samples) > 1 else "") + text.summary(report))
    if check:
        click.echo(f"All {checked:,} tensors match the golden models")
    for path in saved:
        click.echo(f"Wrote {text.printable(str(path))}")


def _archive(results: Sequence[Sequence[NDArray[Any]]], *, is_stack: bool) -> bytes:
    arrays, file = map(np.stack, zip(*results, strict=True)) if is_stack else results[0], io.BytesIO()
    members: dict[str, Any] = {f"output_{index}": array for index, array in enumerate(arrays)}
    np.savez(file, **members)
    return file.getvalue()


def _classes(guesses: Sequence[Guess]) -> str:
    scores = ["" if guess["score"] is None else f"{guess['score']:.4f}" for guess in guesses]
    return text.table(
        "<><", [["", score, guess["label"]] for score, guess in zip(scores, guesses, strict=True)]
    )


def _values(infos: Sequence[TensorInfo], outputs: Sequence[NDArray[Any]]) -> str:
    return "\n".join(
        f"  {text.signature(info)}\n  "
        + np.array2string(output.ravel(), 100, threshold=40, edgeitems=6, prefix="  ")
        for info, output in zip(infos, outputs, strict=True)
    )
