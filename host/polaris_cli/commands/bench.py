"""`polaris bench`: cycle counts, beside their targets, the peers and the limits."""

from collections.abc import Iterator
from pathlib import Path

import click

import polaris
from polaris.runtime.device import Device
from polaris.transport import without_key
from polaris_cli.bench import compiling, host, kernels, networks, peers
from polaris_cli.bench.figure import Figure
from polaris_cli.frame import CheckError, InputError, json_option, opened, print_json

_NETWORKS = {network.name.lower(): network for network in networks.NETWORKS}
_NAMES = [*_NETWORKS, *kernels.suite(polaris.Config.load("m64")), "compile", "host"]
_FILES = {name: network.file for name, network in _NETWORKS.items()} | {"compile": compiling.NETWORK.file}


@click.command("bench")
@click.argument("names", nargs=-1, type=click.Choice(_NAMES, case_sensitive=False), metavar="[NAME]...")
@click.option("--config", "configs", multiple=True, metavar="NAME", help="Simulate this configuration.")
@click.option(
    "--device",
    "devices",
    multiple=True,
    metavar="URL",
    help="Measure this device.  [default: sim:m64, sim:m256]",
)
@click.option(
    "--models",
    envvar="POLARIS_MODELS",
    show_envvar=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder that holds the networks' .tflite files.",
)
@click.option(
    "--corpus",
    envvar="POLARIS_CORPUS",
    show_envvar=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A second such folder. Both are searched with all that is below them.",
)
@click.option("--vela", is_flag=True, help="Also run Arm's compiler for its estimates.")
@json_option
def command(
    names: tuple[str, ...],
    configs: tuple[str, ...],
    devices: tuple[str, ...],
    models: Path | None,
    corpus: Path | None,
    vela: bool,
    as_json: bool,
) -> None:
    """Run the benchmarks, or only those named, and check their results. A missed target is a failed check.

    The names are ad01, resnet-8, kws, vww, mobilenetv2, yolo, encoder, lstm, wake-word and kws-hybrid for the
    networks, then copy, gemm, quantized, float-gemm, float, compile and host.
    """
    if vela:
        peers.find_vela()
    wanted, folders = list(names or _NAMES), [folder for folder in (models, corpus) if folder]
    files = {name: _find(_FILES[name], folders) for name in wanted if name in _FILES}
    if missing := [name for name, path in files.items() if path is None]:
        listed = ", ".join(dict.fromkeys(_FILES[name] for name in missing))
        advice = f"--models or POLARIS_MODELS must name a folder that holds {listed}"
        if names:
            raise InputError(advice)
        click.echo(f"Leaving out {', '.join(missing)}: {advice}", err=True)
        wanted = [name for name in wanted if name not in missing]

    figures: dict[str, list[Figure]] = {}
    for url in [*(f"sim:{config}" for config in configs), *devices] or ["sim:m64", "sim:m256"]:
        click.echo(shown := without_key(url), err=as_json)
        figures[shown] = []
        with opened(url) as (ctx, device):
            for name in wanted:
                for figure in _run(ctx, device, name, files.get(name), vela):
                    figures[shown].append(figure)
                    click.echo(figure, err=as_json)

    if any(figure.beside for found in figures.values() for figure in found):
        click.echo(f"\n{peers.CAVEAT}", err=as_json)
    if as_json:
        print_json({url: [figure.as_json() for figure in found] for url, found in figures.items()})
    if missed := [
        f"{f.name} on {url}" for url, found in figures.items() for f in found if not f.meets_target
    ]:
        raise CheckError(f"targets missed: {'; '.join(missed)}")


def _find(file: str, folders: list[Path]) -> Path | None:
    return next((path for folder in folders for path in folder.rglob(file)), None)


def _run(ctx: polaris.Context, device: Device, name: str, model: Path | None, vela: bool) -> Iterator[Figure]:
    suite, network = kernels.suite(ctx.config), _NETWORKS.get(name)
    if model and name == "compile":
        yield from compiling.compile_cost(model, ctx.config)
    elif model and network and (ctx.config.float_lanes or not network.needs_floats):
        yield from networks.measure(ctx, network, model, vela=vela)
    elif name == "host" and str(ctx.devid).startswith("sim:"):
        yield from host.host_times(ctx, device.transport)
    elif name in suite:
        yield from suite[name](ctx)
    else:
        click.echo(f"  {name} does not apply to this device", err=True)
