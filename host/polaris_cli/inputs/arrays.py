"""Reads `.npy`, `.npz` and raw files."""

import math
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from polaris import InvalidError, TensorInfo
from polaris.frontends.source import fits
from polaris_cli.inputs.stack import Stack

NUMPY_SUFFIXES = (".npy", ".npz")
RAW_SUFFIXES = (".bin", ".raw")

_MAX_SAMPLE_ELEMENTS = 1 << 30


class StoredArray(NamedTuple):
    """An array that is still in its file."""

    path: Path
    member: str | None
    """Its name in a ZIP archive."""
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype
    is_fortran: bool = False

    def whole(self) -> NDArray[Any]:
        with self._opened() as file:
            return self._take(file, self.shape)

    def rows(self) -> Iterator[NDArray[Any]]:
        if self.is_fortran:  # Each row is spread over the whole file.
            yield from self.whole()
            return
        with self._opened() as file:
            for _ in range(self.shape[0]):
                yield self._take(file, self.shape[1:])

    def stack_for(self, info: TensorInfo) -> Stack:
        shapes = [info.shape, info.shape[1:]] if info.shape[:1] == (1,) else [info.shape]
        rows = [*shapes, (None, *info.shape[1:])] if info.free_batch else shapes
        if any(fits(self.shape, shape) for shape in shapes):
            stack = Stack(self.path, None, lambda: iter([self.whole()]))
        elif math.prod(self.shape) and any(fits(self.shape[1:], shape) for shape in rows):
            stack = Stack(self.path, self.shape[0], self.rows)
        else:
            raise InvalidError(
                f"the input {info.name!r} must have the shape {' or '.join(map(str, shapes))}, or be a stack "
                f"of such, not {self.shape}"
            )
        if math.prod(self.shape) > _MAX_SAMPLE_ELEMENTS * (stack.length or 1):
            raise InvalidError(f"its shape is {self.shape}, and a sample may have up to 2^30 elements")
        return stack

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        if self.member is None:
            with self.path.open("rb") as file:
                file.seek(self.offset)
                yield file
        else:
            with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as file:
                file.read(self.offset)
                yield file

    def _take(self, file: IO[bytes], shape: tuple[int, ...]) -> NDArray[Any]:
        data = file.read(math.prod(shape) * self.dtype.itemsize)
        return np.frombuffer(data, self.dtype).reshape(shape, order="F" if self.is_fortran else "C")


def numpy_keys(path: Path) -> Sequence[str | None]:
    """The keys of an archive's arrays, or None for the one of a `.npy` file, whatever the suffix says."""
    with path.open("rb") as file:
        magic = file.read(len(npy.MAGIC_PREFIX))
    if magic == npy.MAGIC_PREFIX:
        return [None]
    if not magic.startswith(b"PK"):
        raise InvalidError("it is not a file that numpy.save or numpy.savez wrote")
    with zipfile.ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


def numpy_array(path: Path, key: str | None) -> StoredArray:
    if key is None:
        with path.open("rb") as file:
            return _described(file, path, None, path.stat().st_size)
    with zipfile.ZipFile(path) as archive, archive.open(member := f"{key}.npy") as file:
        return _described(file, path, member, archive.getinfo(member).file_size)


def _described(file: IO[bytes], path: Path, member: str | None, file_bytes: int) -> StoredArray:
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    try:
        shape, is_fortran, dtype = read_header(file)
    except (TypeError, OverflowError, IndexError):
        raise ValueError("its header is damaged") from None
    if dtype.hasobject:
        raise ValueError("it holds pickled Python objects, not numbers")
    held_bytes = file_bytes - file.tell()
    if min(shape, default=0) < 0 or math.prod(shape) * max(dtype.itemsize, 1) > held_bytes:
        raise ValueError(
            f"it is truncated or damaged: its header says {dtype} of shape {shape}, and {held_bytes:,} bytes "
            "follow"
        )
    return StoredArray(path, member, file.tell(), shape, dtype, is_fortran)


def raw_array(path: Path, info: TensorInfo, dtype: str | None) -> StoredArray:
    """Without `dtype`, only the size of one stored sample is clear: four int8 are as long as a float32."""
    if None in info.shape:
        raise InvalidError(
            f"a raw file has no shape, and the input {info.name!r} is {info.shape}: give --shape"
        )
    held = np.dtype(dtype or info.dtype).newbyteorder("<")
    file_bytes, sample_bytes = path.stat().st_size, math.prod(info.shape) * held.itemsize
    count, rest = divmod(file_bytes, sample_bytes)
    sizes = (
        f"it has {file_bytes:,} bytes, and the input {info.name!r} of shape {info.shape} takes "
        f"{sample_bytes:,} bytes of {held.name}"
    )
    if rest or not count:
        raise InvalidError(f"{sizes}. If it holds another type, name that with --dtype")
    if count > 1 and dtype is None:
        raise InvalidError(
            f"{sizes}. That is ambiguous: give --dtype {held.name} for {count:,} samples, or name the wider "
            "type that it holds, as in --dtype float32"
        )
    return StoredArray(path, None, 0, (count, *info.shape) if count > 1 else info.shape, held)
