"""`polaris compile`: a model as a `.polaris` file, or as C."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import click

import polaris
from polaris import Config
from polaris.compiler.pipeline import STAGES
from polaris_cli.board_options import catalog_board
from polaris_cli.frame import InputError, json_option, print_json
from polaris_cli.models import files, text
from polaris_cli.models.options import ChosenModel, model_options


@click.command("compile")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.polaris",
    help="Save the compiled model here.",
)
@click.option(
    "--config",
    metavar="NAME",
    help="m16, m64, m128, m256, m256f or a TOML file.  [default: the board's, or m64]",
)
@click.option("--board", "board_name", metavar="NAME", help="Plan for this board's core and memory.")
@click.option(
    "--c",
    "c_folder",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write the model and the runtime here, as C that needs nothing else.",
)
@click.option(
    "--name", help="What the C files and their names are called after.  [default: the model's file]"
)
@click.option(
    "--dump",
    "stages",
    type=click.Choice([*STAGES, "all"]),
    is_flag=False,
    flag_value="all",
    multiple=True,
    help="Print that stage, or every one. May be repeated.",
)
@json_option
@model_options
def command(
    model: ChosenModel,
    output: Path | None,
    config: str | None,
    board_name: str | None,
    c_folder: Path | None,
    name: str | None,
    stages: Sequence[str],
    as_json: bool,
) -> None:
    """Compile a .tflite, .onnx or .polaris model. No device is opened."""
    if not (output or c_folder or stages):
        raise InputError("give -o FILE.polaris, --c DIR or --dump STAGE")
    files.check_targets([output], sources=[model.path, Path(config) if config else None])
    dumps: dict[str, list[str]] = {}

    def dump(stage: str, lines: Iterable[str]) -> None:
        if stage in stages or "all" in stages:
            dumps[stage] = list(map(text.printable, lines))

    if board_name:
        board = catalog_board(board_name)
        core = Config.load(config or board.config)
        executable = polaris.compile(
            model.source,
            core,
            memory_timing=board.memory_timing(core),
            memory_bytes=board.memory_bytes(),
            dump=dump,
        )
    else:
        executable = polaris.compile(model.source, config or model.default_config, dump=dump)
    written = executable.save_c(c_folder, name or model.path.stem) if c_folder else []
    if output:
        executable.save(output)
        written.append(output)

    if as_json:
        keys = "estimated_cycles", "macs", "constant_bytes", "arena_bytes", "state_bytes", "host_ops"
        facts = {"config": executable.config.name, "board": board_name, "files": list(map(str, written))}
        print_json(
            facts | {key: getattr(executable, key) for key in keys} | ({"dump": dumps} if dumps else {})
        )
        return
    for stage, lines in dumps.items():
        click.echo("\n".join([f"== {stage}", *lines] if len(dumps) > 1 else lines))
    host = f"; on the host: {', '.join(executable.host_ops)}" if executable.host_ops else ""
    summary = [
        text.signatures(model.source),
        f"Compiled for {executable.config.name}{f' on {board_name}' if board_name else ''}: an estimated "
        f"{executable.estimated_cycles:,} cycles, {executable.constant_bytes:,} bytes of constants and an "
        f"arena of {executable.arena_bytes:,}{host}",
        *(f"Wrote {path}" for path in written),
    ]
    for line in filter(None, summary):
        click.echo(text.printable(line), err=bool(dumps))
