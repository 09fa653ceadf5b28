"""`polaris demo`: handwritten digits through a small CNN, which `examples/train_digits.py` trained."""

from collections.abc import Sequence
from importlib import resources

import click
import numpy as np
from numpy.typing import NDArray

import polaris
from polaris.model import stored_form
from polaris_cli.frame import device_option, json_option, print_json
from polaris_cli.models import text

_INK = " .:+*#@"
_DIGITS_A_ROW = 5


@click.command("demo")
@device_option
@json_option
def command(device: int | str, as_json: bool) -> None:
    """Classify handwritten digits on the core, check every layer, and show where the cycles went."""
    from polaris_cli.inputs.samples import Sample
    from polaris_cli.models.check import check_layers
    from polaris_cli.models.runners import open_runner

    folder = resources.files("polaris_cli.models")
    model = polaris.read_model((folder / "digits.tflite").read_bytes())
    with (folder / "digits.npz").open("rb") as file, np.load(file) as stored:
        images, labels = stored["input_0"], stored["labels"].tolist()
    samples = [
        Sample(f"digit {label}", (stored_form(model.inputs[0], image),))
        for image, label in zip(images, labels, strict=True)
    ]
    with open_runner([str(device)], None, None) as run:
        results = list(run(model, samples, None))
        checked = check_layers(run, model, samples, [outputs for outputs, _ in results])
    guesses, report = [int(outputs[0].argmax()) for outputs, _ in results], results[-1][1]

    if as_json:
        figures = {key: getattr(report, key) for key in ("cycles", "macs", "utilization", "host_ops")}
        print_json({"labels": labels, "predictions": guesses, "tensors_checked": checked, **figures})
        return
    for at in range(0, len(images), _DIGITS_A_ROW):
        click.echo(_gallery(images[at : at + _DIGITS_A_ROW], guesses[at : at + _DIGITS_A_ROW]) + "\n")
    click.echo(f"{text.profile(report)}\n\n{text.summary(report)}")
    right = sum(guess == label for guess, label in zip(guesses, labels, strict=True))
    click.echo(f"{right} of {len(labels)} digits read right, none of them seen in training")
    click.echo(f"All {checked} tensors of each inference match the golden models to the bit")


def _gallery(images: NDArray, guesses: Sequence[int]) -> str:
    """The pictures side by side, each over what the core read in it."""
    shades = np.rint(images[..., 0] * (len(_INK) - 1)).astype(int).swapaxes(0, 1)
    lines = ["".join(2 * _INK[shade] for shade in line.flat) for line in shades]
    return "\n".join(line.rstrip() for line in [*lines, "".join(f"read as {n}".center(16) for n in guesses)])
