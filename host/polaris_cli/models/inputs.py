"""Reads the files that `--input` names into samples."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from polaris import InvalidError, TensorInfo
from polaris._model.arguments import describe
from polaris._model.graph import Graph
from polaris.model import stored_form
from polaris_cli.models.images import PixelRange, default_range, read_image

_DAMAGE = (
    OSError,
    ValueError,
    EOFError,
    SyntaxError,
    MemoryError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
    Image.DecompressionBombError,
)


class Sample(NamedTuple):
    name: str
    arrays: tuple[NDArray[Any], ...]
    """One for each of the model's inputs, in its shape and type."""


class _Column(NamedTuple):
    """What a file holds for one input."""

    path: Path
    arrays: list[NDArray[Any]]
    is_stack: bool


class Inputs:
    """The samples in some files. Each feeds the model's next input, or an `.npz` all of them."""

    def __init__(self, graph: Graph, paths: Sequence[Path], pixel_range: PixelRange | None) -> None:
        self.samples: list[Sample] = []
        self.is_stack = False
        """Whether the outputs get a first axis that counts samples."""
        self.pixel_ranges: dict[str, PixelRange] = {}
        """For each input that was given a picture."""
        self._graph, self._pixel_range = graph, pixel_range
        self._infos = [describe(tensor) for tensor in graph.inputs]
        if not self._infos:
            raise InvalidError("the model has no inputs")
        columns: list[_Column] = []
        for path in paths:
            try:
                columns += self._read(path, len(columns))
            except InvalidError as error:
                raise InvalidError(f"{path}: {error}") from None
            except UnidentifiedImageError:
                raise InvalidError(f"{path} is no .npy, .npz or .bin file, and no picture") from None
            except _DAMAGE as error:
                raise InvalidError(
                    f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
                ) from None
            if len(columns) == len(self._infos):
                self._add(columns)
                columns = []
        if columns:
            raise InvalidError(f"no file is left for the input {self._infos[len(columns)].name!r}")

    def _add(self, columns: Sequence[_Column]) -> None:
        if len({len(column.arrays) for column in columns}) > 1:
            counts = " and ".join(f"{len(column.arrays)} in {column.path}" for column in columns)
            raise InvalidError(f"the inputs must have equally many samples, not {counts}")
        path, _, is_stack = columns[0]
        self.is_stack |= is_stack or bool(self.samples)
        for index, arrays in enumerate(zip(*(column.arrays for column in columns), strict=True)):
            self.samples.append(Sample(f"{path}[{index}]" if is_stack else str(path), arrays))

    def _read(self, path: Path, position: int) -> list[_Column]:
        infos = self._infos[position:]
        match path.suffix.lower():
            case ".npy" | ".npz":
                arrays = _read_numpy(path, infos, position)
            case ".bin" | ".raw":
                arrays = [_read_raw(path, infos[0])]
            case _:
                chosen = self._pixel_range or default_range(self._graph, self._graph.inputs[position])
                self.pixel_ranges[infos[0].name] = chosen
                arrays = [read_image(path, infos[0], chosen)]
        return [_column(path, info, array) for info, array in zip(infos, arrays, strict=False)]


def _read_numpy(path: Path, infos: Sequence[TensorInfo], position: int) -> list[NDArray[Any]]:
    with path.open("rb") as file:
        if not file.read(6).startswith((b"\x93NUMPY", b"PK")):
            raise InvalidError("it is not a file that numpy.save or numpy.savez wrote")
        file.seek(0)
        loaded = np.load(file)
        return _members(loaded, infos, position) if isinstance(loaded, Mapping) else [loaded]


def _members(archive: Mapping[str, Any], infos: Sequence[TensorInfo], position: int) -> list[NDArray[Any]]:
    if len(archive) == 1:
        return [np.asarray(member) for member in archive.values()]
    numbers = range(position, position + len(infos))
    choices = [
        [info.name for info in infos],
        *([f"{stem}_{n}" for n in numbers] for stem in ("input", "arr")),
    ]
    for keys in choices:
        if all(key in archive for key in keys):
            return [np.asarray(archive[key]) for key in keys]
    raise InvalidError(
        f"it must hold one array, or {choices[0]}, or {choices[1]}, but has {list(archive)[:10]}"
    )


def _read_raw(path: Path, info: TensorInfo) -> NDArray[Any]:
    data, sample_bytes = path.read_bytes(), math.prod(info.shape) * info.dtype.itemsize
    if not data or len(data) % sample_bytes:
        raise InvalidError(
            f"the input {info.name!r}, {info.dtype} of shape {info.shape}, takes {sample_bytes:,} bytes or a "
            f"multiple of that, not {len(data):,}"
        )
    stack = np.frombuffer(data, info.dtype.newbyteorder("<")).reshape(-1, *info.shape)
    return stack if len(stack) > 1 else stack[0]


def _column(path: Path, info: TensorInfo, array: NDArray[Any]) -> _Column:
    shapes = [info.shape, info.shape[1:]] if info.shape[:1] == (1,) else [info.shape]
    if array.shape in shapes:
        return _Column(path, [stored_form(info, array)], False)
    if array.size and array.shape[1:] in shapes:
        return _Column(path, [stored_form(info, sample) for sample in array], True)
    raise InvalidError(
        f"the input {info.name!r} must have the shape {' or '.join(map(str, shapes))}, or be a stack of "
        f"such, not {array.shape}"
    )
