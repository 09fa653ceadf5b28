"""Deals files out to a model's inputs, and joins what they hold into samples."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from polaris import InvalidError, Source, TensorInfo
from polaris.model.arguments import require_near_range, stored_form
from polaris_cli.frame import InputError
from polaris_cli.inputs import arrays, pictures
from polaris_cli.inputs.folders import list_folder
from polaris_cli.inputs.pixels import PixelOptions, PixelScale, pixel_scale
from polaris_cli.inputs.stack import Stack, blamed_on
from polaris_cli.models import structure


class Sample(NamedTuple):
    name: str
    arrays: tuple[NDArray[Any], ...]
    """One for each of the model's inputs, in its shape and type."""


class Samples(Protocol):
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Sample]: ...


class Zeros:
    """One sample of zeros, for when only the cycles matter."""

    def __init__(self, infos: Sequence[TensorInfo]) -> None:
        self._infos = infos

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Sample]:
        zeros = (np.full(x.shape, x.quant.zero_point if x.quant else 0, x.dtype) for x in self._infos)
        yield Sample("zeros", tuple(zeros))


class _Offer(NamedTuple):
    """What a file, or each file of a folder, has for one input."""

    files: Sequence[Path]
    keys: Sequence[str | None]
    """For each file: which of its arrays, if it is an archive."""
    position: int | None
    """The input that the key names. With None, it feeds the first that nothing else does."""
    classes: Sequence[str]


class FileSamples:
    """The samples in some files and folders. Headers are checked at once, and values when they are read."""

    def __init__(
        self, source: Source, paths: Sequence[Path], pixel_options: PixelOptions, raw_dtype: str | None
    ) -> None:
        self.files: list[Path] = []
        self.left_out: list[Path] = []
        """What lies in the folders, and is no sample."""
        self.folder_classes: list[tuple[str | None, int]] = []
        """Runs of samples: the name of their class's folder, if any, and how many they are."""
        self.pixel_scales: dict[str, PixelScale] = {}
        """For each input that is given pictures."""
        self._source, self._infos = source, source.inputs
        self._pixel_options, self._raw_dtype = pixel_options, raw_dtype
        self._quants_after = structure.quantizations_after(source)
        self._tables: dict[int, NDArray[Any]] = {}
        self._groups: list[list[list[Stack]]] = []
        """Each has the stacks of every input, with equally many samples."""
        if not self._infos:
            raise InputError("the model has no inputs")

        offers: list[_Offer] = []
        for path in paths:
            offers += self._offers(path)
            if len(offers) >= len(self._infos):
                self._add(self._dealt(offers))
                offers = []
        if offers:
            self._dealt(offers)
        first = self._groups[0][0][0]
        self.is_stack = len(self) > 1 or first.length is not None or any(map(Path.is_dir, paths))
        """Whether the outputs get a first axis that counts samples."""

    def __len__(self) -> int:
        return sum(count for _, count in self.folder_classes)

    def __iter__(self) -> Iterator[Sample]:
        for group in self._groups:
            for named in zip(*itertools.starmap(self._read, enumerate(group)), strict=True):
                yield Sample(named[0][0], tuple(array for _, array in named))

    def names(self) -> Iterator[str]:
        return (name for group in self._groups for stack in group[0] for name in stack.names())

    def _offers(self, path: Path) -> list[_Offer]:
        files, classes = [path], []
        if path.is_dir():
            with blamed_on(path):
                files, classes, others = list_folder(path)
            self.left_out += others
        self.files += files
        claims = []
        for file in files:
            with blamed_on(file):
                claims.append(self._claims(file))
                if list(claims[-1]) != list(claims[0]):
                    raise InvalidError(f"its keys name other inputs than those of {files[0]} do")
        return [_Offer(files, [claim[at] for claim in claims], at, classes) for at in claims[0]]

    def _claims(self, path: Path) -> dict[int | None, str | None]:
        """The file's keys, by the input that each is for."""
        keys = arrays.numpy_keys(path) if path.suffix.lower() in arrays.NUMPY_SUFFIXES else [None]
        if len(keys) == len(self._infos) == 1:
            return {None: keys[0]}
        numbers = range(len(self._infos))
        namings = [
            [(info.name, *info.aliases) for info in self._infos],
            [(f"input_{number}",) for number in numbers],
            [(f"arr_{number}",) if len(keys) > 1 else () for number in numbers],
        ]
        found: list[dict[int | None, str | None]] = [
            {at: key for at, names in enumerate(naming) for key in reversed(names) if key in keys}
            for naming in namings
        ]
        if best := max(found, key=len):
            return {None: best[0]} if len(self._infos) == 1 else best
        if len(keys) == 1:
            return {None: keys[0]}
        raise InvalidError(
            f"it must hold one array, or {[info.name for info in self._infos]}, or "
            f"{[names[0] for names in namings[1]]}, but has {list(keys)[:10]}"
        )

    def _dealt(self, offers: Sequence[_Offer]) -> list[_Offer]:
        """One for each input, in order."""
        dealt: dict[int, _Offer] = {}
        for offer in sorted(offers, key=lambda offer: offer.position is None):
            free = (at for at in range(len(self._infos)) if at not in dealt)
            position = next(free, 0) if offer.position is None else offer.position
            if position in dealt:
                raise InputError(
                    f"{dealt[position].files[0]} and {offer.files[0]} both feed the input "
                    f"{self._infos[position].name!r} of one sample"
                )
            dealt[position] = offer
        for position, info in enumerate(self._infos):
            if position not in dealt:
                raise InputError(f"no file is left for the input {info.name!r}")
        return [dealt[position] for position in sorted(dealt)]

    def _add(self, offers: Sequence[_Offer]) -> None:
        group = [
            [self._stack(file, key, position) for file, key in zip(offer.files, offer.keys, strict=True)]
            for position, offer in enumerate(offers)
        ]
        counts = [sum(stack.length or 1 for stack in stacks) for stacks in group]
        if len(set(counts)) > 1:
            listed = " and ".join(f"{n:,} for {x.name!r}" for n, x in zip(counts, self._infos, strict=True))
            raise InputError(f"the inputs must have equally many samples, not {listed}")
        self._groups.append(group)
        if offers[0].classes:
            self.folder_classes += zip(offers[0].classes, (x.length or 1 for x in group[0]), strict=True)
        else:
            self.folder_classes.append((None, counts[0]))

    def _stack(self, path: Path, key: str | None, position: int) -> Stack:
        info = self._infos[position]
        with blamed_on(path):
            if path.suffix.lower() in arrays.NUMPY_SUFFIXES:
                return arrays.numpy_array(path, key).stack_for(info)
            if path.suffix.lower() in arrays.RAW_SUFFIXES:
                return arrays.raw_array(path, info, self._raw_dtype).stack_for(info)
            pictures.check_picture(path)
            wanted = pictures.PictureInput.of(info)
            if position not in self._tables:
                scale = self.pixel_scales[info.name] = pixel_scale(
                    self._source, position, self._pixel_options
                )
                self._tables[position] = scale.table(info, wanted.channels)
            return Stack(path, None, lambda: iter([self._picture(path, wanted, position)]))

    def _picture(self, path: Path, wanted: pictures.PictureInput, position: int) -> NDArray[Any]:
        values = self._tables[position][pictures.read_picture(path, wanted), np.arange(wanted.channels)]
        if wanted.channels_first:
            return values.transpose(2, 0, 1)
        has_channels = len(shape := self._infos[position].shape) == 4 or shape == wanted[:3]
        return values if has_channels else values[..., 0]

    def _read(self, position: int, stacks: Sequence[Stack]) -> Iterator[tuple[str, NDArray[Any]]]:
        info, quant = self._infos[position], self._quants_after[position]
        for stack in stacks:
            with blamed_on(stack.path):
                for name, array in zip(stack.names(), stack.read(), strict=True):
                    with blamed_on(name):
                        stored = stored_form(info, array)
                        if quant and info.dtype.kind == "f":
                            require_near_range(info.name, stored, quant)
                    yield name, stored
