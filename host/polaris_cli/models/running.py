"""The steps of `polaris run`: check all that can be checked, run, save, and only then print."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np

from polaris import Source, TensorInfo
from polaris.files import write_all
from polaris.frontends.interface import Translation
from polaris.model.model import StateMode
from polaris_cli.frame import InputError, print_json
from polaris_cli.inputs.pixels import PixelOptions
from polaris_cli.inputs.samples import FileSamples, Samples, Zeros
from polaris_cli.models import files, readers, structure, text, truth
from polaris_cli.models.check import check_layers
from polaris_cli.models.options import ChosenModel
from polaris_cli.models.page import render
from polaris_cli.models.readers import Classifier, Detector
from polaris_cli.models.runners import on_golden_models, open_runner
from polaris_cli.models.spool import Spool
from polaris_cli.models.tally import Tally

_MAX_SHOWN = 10
"""Of samples, when only their numbers are printed."""


@dataclass(frozen=True)
class RunOptions:
    model: ChosenModel
    paths: Sequence[Path]
    output: Path | None
    devices: Sequence[str]
    pixel_range: tuple[float, float] | None
    mean: Sequence[float]
    std: Sequence[float]
    dtype: str | None
    state: StateMode | None
    labels: Path | None
    top: int | None
    truth: Path | None
    profile: bool
    page: Path | None
    check: bool
    golden: bool
    jobs: int | None
    dask: str | None
    as_json: bool

    def __post_init__(self) -> None:
        if not self.paths and not (self.profile or self.page):
            raise InputError("give --input. Only --profile and --report work without it")
        needing_input = {"--output": self.output, "--truth": self.truth, "--check": self.check}
        needing_device = {"--device": self.devices, "--jobs": self.jobs, "--dask": self.dask}
        needing_device |= {"--profile": self.profile, "--report": self.page, "--check": self.check}
        for flag, value in needing_input.items():
            if value and not self.paths:
                raise InputError(f"{flag} needs --input")
        for flag, value in needing_device.items():
            if value and self.golden:
                raise InputError(f"{flag} needs a device, and --golden runs without one")

    def note(self, line: str) -> None:
        if line:
            click.echo(text.printable(line), err=self.as_json)


@dataclass
class _Outcome:
    """Of a run whose outputs are in a spool."""

    tally: Tally | None = None
    """None for the golden models."""
    tensors_checked: int | None = None
    accuracy: truth.Accuracy | None = None


def run(options: RunOptions) -> None:
    source = options.model.source
    options.note(text.signatures(source))
    # Unsupported operators matter more than a wrong input, but free axes take their sizes from the inputs.
    fixed = None if source.free_inputs and options.paths else source.translate()
    given = _read_inputs(options) if options.paths else None
    samples = given or Zeros(source.inputs)
    translation = fixed or _translated_for(source, samples)
    read = [options.model.path, options.labels, options.truth, *(given.files if given else [])]
    files.check_targets([options.output, options.page], sources=read)
    if len(samples) > 1 and options.state is None and structure.has_state(translation):
        raise InputError(
            "the model has state, so several samples need --state carry, for frames of one stream, or "
            "--state reset, for samples that stand alone"
        )
    reader = readers.reader_of(source, translation.outputs[0], options.labels)
    right = _truth(options, given, reader) if given else None

    with Spool(options.output and options.output.resolve().parent) as spool:
        outcome = _compute(options, samples, spool)
        if right and isinstance(reader, Classifier):
            outcome.accuracy = truth.Accuracy.of(reader, spool, right)
        # The model's own labels would bury the accuracy under a list of every sample.
        is_read = isinstance(reader, Detector) or options.labels or options.top
        is_read = given and (is_read or (reader.labels.count and not right))
        findings = (reader.findings(outputs, options.top) for outputs in spool) if is_read else None
        saved = _save(options, spool, outcome, is_stack=bool(given and given.is_stack))
        if options.as_json:
            print_json(_facts(options, samples, outcome), (reader.JSON_KEY, findings) if findings else None)
            return
        if given and findings:
            _print_each(given, map(readers.describe, findings))
        elif given and not options.output and not right:
            _print_each(given, itertools.islice((_values(translation.outputs, x) for x in spool), _MAX_SHOWN))
            if len(given) > _MAX_SHOWN:
                click.echo(f"... and {len(given) - _MAX_SHOWN:,} more samples, which --output saves")
    _print_summary(options, len(samples), outcome, saved)


def _read_inputs(options: RunOptions) -> FileSamples:
    pixel_options = PixelOptions(options.pixel_range, options.mean, options.std)
    pixel_options.check()
    given = FileSamples(options.model.source, options.paths, pixel_options, options.dtype)
    if (options.mean or options.std) and not given.pixel_scales:
        raise InputError(
            "--mean and --std are for pictures, and --input names none. Arrays go in as they are"
        )
    for name, scale in given.pixel_scales.items():
        options.note(f"Pixels 0 to 255 are {scale} in {name}, by {scale.origin}")
    if others := [path for path in given.left_out if path not in (options.labels, options.truth)]:
        options.note(
            f"Leaving out what is no array or picture: {others[0]} ({text.counted(len(others), 'file')})"
        )
    return given


def _translated_for(source: Source, samples: Samples) -> Translation:
    first = zip(source.inputs, next(iter(samples)).arrays, strict=True)
    return source.choose(shapes={info.name: x.shape for info, x in first if None in info.shape}).translate()


def _truth(options: RunOptions, given: FileSamples, reader: Classifier | Detector) -> list[int] | None:
    if isinstance(reader, Classifier) and reader.picks_one:
        if options.truth:
            return truth.from_file(options.truth, given, reader)
        return truth.from_folders(given, reader)
    if options.truth:
        what = reader.description if isinstance(reader, Classifier) else "the model gives boxes"
        raise InputError(f"--truth needs a model that chooses one class among several, but {what}")
    return None


def _compute(options: RunOptions, samples: Samples, spool: Spool) -> _Outcome:
    model = options.model
    if options.golden:
        for outputs in on_golden_models(model.source, samples, options.state):
            spool.append(outputs)
        return _Outcome()
    tally = Tally()
    with open_runner(options.devices or ["0"], options.jobs, options.dask) as run_on_devices:
        for outputs, report in run_on_devices(model.loadable, samples, options.state):
            spool.append(outputs)
            tally.add(report)
        if not options.check:
            return _Outcome(tally)
        return _Outcome(tally, check_layers(run_on_devices, model.source, samples, spool, options.state))


def _save(options: RunOptions, spool: Spool, outcome: _Outcome, *, is_stack: bool) -> list[Path]:
    contents: dict[Path, Any] = {}
    if options.output:
        contents[options.output] = functools.partial(spool.write_npz, is_stack=is_stack)
    if options.page and outcome.tally:
        contents[options.page] = render(options.model.path.name, outcome.tally.last).encode(errors="replace")
    write_all(contents)
    return list(contents)


def _facts(options: RunOptions, samples: Samples, outcome: _Outcome) -> dict[str, Any]:
    tally, source = outcome.tally, options.model.source
    facts = tally.as_json() if tally else {"golden": True, "samples": len(samples)}
    scales = samples.pixel_scales if isinstance(samples, FileSamples) else {}
    extras = {
        "signature": source.signature or next(iter(source.signatures), None),
        "signatures": source.signatures,
        "pixel_ranges": {name: scale.as_json() for name, scale in scales.items()},
        "tensors_checked": outcome.tensors_checked,
        "layers": options.profile and tally and list(map(dataclasses.asdict, tally.last.layers)),
    }
    accuracy = outcome.accuracy.as_json() if outcome.accuracy else {}
    return facts | accuracy | {key: value for key, value in extras.items() if value}


def _print_each(given: FileSamples, descriptions: Iterator[str]) -> None:
    for name, description in zip(given.names(), descriptions, strict=False):
        click.echo(f"{text.printable(name)}\n{description}")


def _values(infos: Sequence[TensorInfo], outputs: readers.Outputs) -> str:
    return "\n".join(
        f"  {text.signature(dataclasses.replace(info, shape=output.shape))}\n  "
        + np.array2string(output.ravel(), 100, threshold=40, edgeitems=6, prefix="  ")
        for info, output in zip(infos, outputs, strict=True)
    )


def _print_summary(options: RunOptions, count: int, outcome: _Outcome, saved: Sequence[Path]) -> None:
    if not options.paths:
        click.echo("Without --input, every input is 0")
    if outcome.tally and options.profile:
        click.echo(outcome.tally.profile())
    click.echo(outcome.tally or f"{text.counted(count, 'sample')} on the golden models, and on no device")
    if outcome.accuracy:
        click.echo(outcome.accuracy)
    if outcome.tensors_checked is not None:
        click.echo(f"All {outcome.tensors_checked:,} tensors match the golden models")
    for path in saved:
        click.echo(f"Wrote {text.printable(str(path))}")
