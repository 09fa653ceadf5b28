"""Keeps every sample's outputs on the disk, so that memory does not grow with their number."""

import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from typing_extensions import Self


class Spool:
    """Append all, then read as often as needed, one pass at a time."""

    def __init__(self, folder: Path | None = None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)
        self._count = 0
        self._first: list[tuple[tuple[int, ...], np.dtype]] = []
        self._uneven: set[int] = set()
        """The outputs whose shape differs from sample to sample."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def append(self, outputs: Sequence[NDArray[Any]]) -> None:
        self._first = self._first or [(array.shape, array.dtype) for array in outputs]
        for index, array in enumerate(outputs):
            np.save(self._file, array)
            if array.shape != self._first[index][0]:
                self._uneven.add(index)
        self._count += 1

    def __iter__(self) -> Iterator[list[NDArray[Any]]]:
        self._file.seek(0)
        for _ in range(self._count):
            yield [np.load(self._file) for _ in self._first]

    def write_npz(self, file: IO[bytes], *, is_stack: bool) -> None:
        """`output_0`, ..., or `output_0_0`, `output_0_1`, ... for samples whose shapes cannot be stacked."""
        with zipfile.ZipFile(file, "w") as archive:
            for index, (shape, dtype) in enumerate(self._first):
                if index in self._uneven:
                    for number, outputs in enumerate(self):
                        with archive.open(f"output_{index}_{number}.npy", "w", force_zip64=True) as member:
                            np.save(member, outputs[index])
                    continue
                header = {"descr": dtype.str, "fortran_order": False}
                with archive.open(f"output_{index}.npy", "w", force_zip64=True) as member:
                    whole = (self._count, *shape) if is_stack else shape
                    npy.write_array_header_1_0(member, header | {"shape": whole})
                    for outputs in self:
                        member.write(outputs[index].tobytes())
