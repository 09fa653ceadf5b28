"""The arguments that `run`, `inspect` and `compile` share."""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from polaris import Executable, Source
from polaris.executable.compiling import open_model, source_of

_SHAPE = re.compile(r"(?s)(.*)=[(\[]?([0-9]+(?: *[xX,] *[0-9]+)*),?[)\]]?")


class ChosenModel(NamedTuple):
    path: Path
    loadable: Source | Executable
    """An executable if that is what the file holds, and the options change nothing in it."""

    @property
    def source(self) -> Source:
        return source_of(self.loadable)

    @property
    def default_config(self) -> Any:
        return self.loadable.config if isinstance(self.loadable, Executable) else "m64"


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives `command` a `ChosenModel` as `model`."""

    @click.argument("path", metavar="MODEL", type=click.Path(path_type=Path))
    @click.option(
        "--cut",
        multiple=True,
        metavar="TENSOR",
        help="End the graph at this tensor, given by name or index. May be repeated.",
    )
    @click.option(
        "--shape",
        "shapes",
        multiple=True,
        metavar="NAME=1x16",
        callback=_shapes,
        help="The shape of an input that has free axes. May be repeated.",
    )
    @click.option(
        "--signature", metavar="NAME", help="Which of the model's signatures.  [default: the first]"
    )
    @functools.wraps(command)
    def chosen(
        path: Path, cut: Sequence[str], shapes: dict[str, list[int]], signature: str | None, **options: Any
    ) -> None:
        outputs = [int(text) if text.isdecimal() else text for text in cut]
        command(
            model=ChosenModel(path, open_model(path, outputs or None, shapes or None, signature)), **options
        )

    return chosen


def _shapes(_: click.Context, __: click.Parameter, texts: Sequence[str]) -> dict[str, list[int]]:
    shapes: dict[str, list[int]] = {}
    for text in texts:
        if not (found := _SHAPE.fullmatch(text)):
            raise click.BadParameter(f"{text!r} is not an input's name and its shape, as in tokens=1x16")
        if found[1] in shapes:
            raise click.BadParameter(f"{found[1]!r} is given two shapes")
        shapes[found[1]] = list(map(int, re.findall("[0-9]+", found[2])))
    return shapes
