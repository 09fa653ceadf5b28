"""`polaris inspect`: what is in a model, whether it runs, and about how fast."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import click

from polaris import Config, Source, TensorInfo
from polaris.frontends.interface import OperatorEntry, TensorEntry
from polaris_cli.frame import json_option, print_json
from polaris_cli.models import structure, text
from polaris_cli.models.options import ChosenModel, model_options
from polaris_cli.models.survey import TRIAL_SIZE, Survey, survey

_QUANTIZING = {
    "tflite": "convert it with full-integer quantization and a representative data set, as in docs/keras.md",
    "onnx": "quantize it with onnxruntime.quantization.quantize_static",
}


@click.command("inspect")
@click.option(
    "--config",
    "configs",
    multiple=True,
    metavar="NAME",
    help="m16, m64, m128, m256, m256f or a TOML file. Repeat it to compare.  "
    "[default: m64, or a .polaris file's own]",
)
@json_option
@model_options
def command(model: ChosenModel, configs: Sequence[str], as_json: bool) -> None:
    """List a model's layers, whether each is supported, and its estimated cycles. No device is opened."""
    source = model.source
    cores = [x if isinstance(x, Config) else Config.load(x) for x in configs or [model.default_config]]
    surveys = [survey(model.loadable, source, core) for core in cores]
    ready = next((found.executable for found in surveys if found.executable), None)
    outputs = ready.outputs if ready else list(source.file.outputs(source.signature, source.cut))
    operators = _with_shapes(source.operators(), surveys)
    if as_json:
        input_keys, output_keys = structure.edge_keys(source)
        edges = {
            "signatures": source.signatures,
            "inputs": list(map(_edge, input_keys, source.inputs)),
            "outputs": list(map(_edge, output_keys, outputs)),
        }
        layers = [_operator(op, surveys[0]) for op in operators]
        print_json(
            surveys[0].as_json() | edges | {"layers": layers, "configs": [x.as_json() for x in surveys]}
        )
        return
    if others := text.signatures(source):
        click.echo(others)
    for role, infos in (("input ", source.inputs), ("output", outputs)):
        for info in infos:
            click.echo(f"{role} {text.signature(info)}")
    click.echo(f"\n{_table(operators, surveys)}\n")
    for found in surveys:
        click.echo("\n".join(text.printable(line) for line in _verdict(source, found)))


def _with_shapes(operators: list[OperatorEntry], surveys: Sequence[Survey]) -> list[OperatorEntry]:
    """The file leaves open what depends on a free axis, and a compiled layer knows its output's shape."""
    layers = (layer.label for found in surveys if found.executable for layer in found.executable.layers)
    shapes = {label.name: label.shape for label in layers}

    def known(entry: TensorEntry) -> TensorEntry:
        info = entry.info
        return (
            replace(entry, info=replace(info, shape=shapes.get(info.name, info.shape)))
            if None in info.shape
            else entry
        )

    return [replace(op, outputs=tuple(map(known, op.outputs))) for op in operators]


def _table(operators: Sequence[OperatorEntry], surveys: Sequence[Survey]) -> str:
    estimating = [found for found in surveys if found.executable]
    support = ["support"] if len(surveys) == 1 else [f"on {found.config.name}" for found in surveys]
    estimates = [f"estimated cycles, {found.config.name}" for found in estimating]
    rows = [["#", "operator", "output", "type", "MACs", *support, *estimates, "tensor", "name"]]
    for op in operators:
        counts = [max(found.macs[op.index] for found in surveys)]
        counts += [found.estimated_cycles[op.index] for found in estimating]
        macs, *cycles = (f"{count:,}" if count else "" for count in counts)
        own = [str(op.index), op.operator, macs, *(found.support[op.index] for found in surveys), *cycles]
        for out in op.outputs:
            kind = text.dimensions(out.info.shape), out.type_name
            rows.append([*own[:2], *kind, *own[2:], str(out.index), text.short(out.info.name)])
            own = [""] * len(own)
        if not op.outputs:
            rows.append([*own[:2], "", "", *own[2:], "", ""])
    return text.table(f"><<<>{'<' * len(support)}{'>' * len(estimates)}><", rows)


def _verdict(source: Source, found: Survey) -> Iterator[str]:
    name, executable = found.config.name, found.executable
    if found.supported is False:
        yield from f"Not supported on {name}: {found.refusal}".splitlines()
    elif executable is None:
        tried = f"with every free axis at {TRIAL_SIZE}"
        yield f"Supported on {name}, {tried}" if found.supported else f"On {name}, {tried}: {found.refusal}"
        shapes = (f"--shape {info.name}={text.dimensions(info.shape)}" for info in source.free_inputs)
        yield f"For estimates, give each ? a size: {' '.join(shapes)}"
    else:
        yield (
            f"Supported on {name}: {executable.macs:,} MACs, {executable.device_bytes:,} bytes of device "
            f"memory, an estimated {executable.estimated_cycles:,} cycles"
        )
        if speedup := found.int8_speedup():
            yield (
                f"  Its products are in float, which the array cannot do. In int8 it would be an estimated "
                f"{float(f'{speedup:.2g}'):g} times as quick: {_QUANTIZING[source.format]}"
            )


def _edge(key: structure.Key, info: TensorInfo) -> dict[str, Any]:
    return _tensor(key if isinstance(key, int) else None, info, info.dtype.name)


def _tensor(index: int | None, info: TensorInfo, type_name: str) -> dict[str, Any]:
    facts = {"index": index, "name": info.name, "shape": info.shape, "dtype": type_name}
    return facts | ({"scale": info.quant.scale, "zero_point": info.quant.zero_point} if info.quant else {})


def _operator(op: OperatorEntry, found: Survey) -> dict[str, Any]:
    return {
        "index": op.index,
        "operator": op.operator,
        "support": found.support[op.index],
        "macs": found.macs[op.index],
        "estimated_cycles": found.executable and found.estimated_cycles[op.index],
        "outputs": [_tensor(out.index, out.info, out.type_name) for out in op.outputs],
    }
