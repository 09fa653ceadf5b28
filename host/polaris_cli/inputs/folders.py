"""Finds the samples in a folder."""

import re
from pathlib import Path
from typing import NamedTuple

from polaris import InvalidError
from polaris_cli.inputs import arrays, pictures


class Listing(NamedTuple):
    files: list[Path]
    """In the order of their names, with numbers by their value: `frame2` comes before `frame10`."""
    classes: list[str]
    """If the samples lie in folders within it: for each of `files`, the name of its folder."""
    others: list[Path]
    """Files that are neither arrays nor pictures. Hidden ones do not count."""


def list_folder(folder: Path) -> Listing:
    known = {*arrays.NUMPY_SUFFIXES, *arrays.RAW_SUFFIXES, *pictures.suffixes()}
    files, others = list[Path](), list[Path]()
    for path in _walk(folder, ()):
        (files if path.suffix.lower() in known else others).append(path)
    if not files:
        raise InvalidError("the folder has no .npy, .npz or .bin file, and no picture")
    loose = [path for path in files if path.parent == folder]
    if 0 < len(loose) < len(files):
        nested = next(path for path in files if path.parent != folder)
        raise InvalidError(
            f"it has samples of its own, such as {loose[0].name}, and others in folders, such as "
            f"{nested.relative_to(folder)}. Name the files or the folders that you mean"
        )
    return Listing(files, [] if loose else [path.relative_to(folder).parts[0] for path in files], others)


def _walk(folder: Path, above: tuple[Path, ...]) -> list[Path]:
    if (real := folder.resolve()) in above:
        raise InvalidError(f"{folder} is a link to a folder that holds it")
    shown = (path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    return [
        file
        for path in sorted(shown, key=_natural)
        for file in (_walk(path, (*above, real)) if path.is_dir() else [path])
    ]


def _natural(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", path.name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
