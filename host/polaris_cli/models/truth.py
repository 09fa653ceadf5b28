"""The right class of each sample, from `--truth` or from a folder for each class, and the accuracy."""

import csv
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from polaris import InvalidError
from polaris_cli.frame import InputError
from polaris_cli.inputs import arrays
from polaris_cli.inputs.samples import FileSamples
from polaris_cli.inputs.stack import blamed_on
from polaris_cli.models.labels import lines_of
from polaris_cli.models.readers import Classifier, Outputs

_NUMBER = re.compile(r"[-+]?[0-9]{1,9}(\.[0-9]*)?([eE]\+?0?[0-9])?")
"""As `numpy.savetxt` and spreadsheets write whole numbers, too."""
_FILE = re.compile(r".+\.[A-Za-z]{3,4}")


class Accuracy(NamedTuple):
    samples: int
    first: int
    """How many had the right class as their best."""
    among_five: int | None
    """None for a model that gives only its best."""

    @staticmethod
    def of(classifier: Classifier, results: Iterable[Outputs], truth: Sequence[int]) -> "Accuracy":
        first, among_five = 0, 0
        for outputs, right in zip(results, truth, strict=True):
            ranking = classifier.ranking(outputs, 5)
            first += ranking[:1].count(right)
            among_five += ranking.count(right)
        return Accuracy(len(truth), first, among_five if classifier.has_scores else None)

    def as_json(self) -> dict[str, float | None]:
        top5 = None if self.among_five is None else self.among_five / self.samples
        return {"accuracy": self.first / self.samples, "top5_accuracy": top5}

    def __str__(self) -> str:
        return "Accuracy: " + ", ".join(
            f"{name} {count / self.samples:.2%} ({count:,} of {self.samples:,})"
            for name, count in (("top-1", self.first), ("top-5", self.among_five))
            if count is not None
        )


def from_file(path: Path, samples: FileSamples, classifier: Classifier) -> list[int]:
    with blamed_on(path):
        if path.suffix.lower() in arrays.NUMPY_SUFFIXES:
            truth = _from_array(path, len(samples), classifier)
        else:
            truth = _from_text(lines_of(path.read_bytes()), samples, classifier)
        if len(truth) != len(samples):
            raise InvalidError(f"it has {len(truth):,} classes, and there are {len(samples):,} samples")
    return truth


def from_folders(samples: FileSamples, classifier: Classifier) -> list[int] | None:
    """A folder's name is a label or a class's number.

    Failing both, if every class has a folder, they count in alphabetical order, as in Keras and torchvision.
    """
    names = {name for name, _ in samples.folder_classes}
    if None in names or not classifier.picks_one:
        return None
    folders = sorted(filter(None, names))
    found = {name: classifier.labels.find(name) for name in folders}
    if None in found.values() and all(name.isdecimal() for name in folders):
        found = {name: _in_range(int(name), classifier, f"the folder {name!r}") for name in folders}
    elif set(found.values()) == {None} and len(folders) == classifier.classes:
        found = {name: index for index, name in enumerate(folders)}
    classes = {name: index for name, index in found.items() if index is not None}
    if unknown := [name for name in folders if name not in classes]:
        raise InputError(
            f"the folder {unknown[0]!r} names no class: {classifier.description}, and there are "
            f"{len(folders):,} folders. Name each by its class's number or a line of --labels. If they are "
            "not classes, give each of them to --input"
        )
    return [classes[name or ""] for name, count in samples.folder_classes for _ in range(count)]


def _from_array(path: Path, count: int, classifier: Classifier) -> list[int]:
    keys = arrays.numpy_keys(path)
    if len(keys) != 1 and "labels" not in keys:
        raise InvalidError(f"it must hold one array, or one named 'labels', but has {list(keys)[:10]}")
    array = arrays.numpy_array(path, keys[0] if len(keys) == 1 else "labels").whole()
    if array.dtype.kind in "US":
        return [_class(name, classifier, f"entry {at}") for at, name in enumerate(array.astype(str).flat)]
    if array.dtype.kind not in "fiub":
        raise InvalidError(f"it must hold classes' numbers, not {array.dtype}")
    if array.size != count and array.ndim > 1 and array.shape[-1] == classifier.classes:
        rows = array.reshape(-1, array.shape[-1])
        if not np.array_equal(np.count_nonzero(rows, axis=1), np.ones(len(rows))):
            raise InvalidError("it has a row for each sample, so each row must mark exactly one class")
        return (rows != 0).argmax(axis=1).tolist()
    return [_in_range(number, classifier, f"entry {at}") for at, number in enumerate(array.ravel().tolist())]


def _from_text(lines: Sequence[str], samples: FileSamples, classifier: Classifier) -> list[int]:
    """A class on each line, or all on one, or on each line a sample's file and its class."""
    rows = [(f"line {at}", line) for at, line in enumerate(lines, 1) if line.strip(",;") and line[0] != "#"]
    if rows and (by_file := _by_file(rows, list(samples.names()), classifier)):
        return by_file
    if len(rows) == 1 and len(samples) > 1:
        rows = [(rows[0][0], word) for word in re.findall(r"[^\s,;\[\]]+", rows[0][1])]
    if len(rows) == len(samples) + 1 and not _is_class(rows[0][1], classifier):
        rows = rows[1:]  # A heading.
    return [_class(line, classifier, where) for where, line in rows]


def _by_file(rows: Sequence[tuple[str, str]], names: Sequence[str], classifier: Classifier) -> list[int]:
    """Empty if the lines do not name the samples' files."""
    delimiter = next((mark for mark in "\t;," if mark in rows[-1][1]), None)
    given: dict[str, list[tuple[str, str]]] = {}
    for where, line in rows:
        cells = next(csv.reader([line], delimiter=delimiter)) if delimiter else line.rsplit(None, 1)
        if len(cells := [cell.strip() for cell in cells if cell.strip()]) == 2:
            file, word = sorted(cells, key=lambda cell: not _FILE.fullmatch(cell))
            given.setdefault(str(PurePosixPath(file.replace("\\", "/"))), []).append((where, word))
    found = [next((given[key] for key in _spellings(name) if key in given), []) for name in names]
    if not any(found):
        return []
    for name, entries in zip(names, found, strict=True):
        if len(entries) != 1:
            raise InvalidError(f"it lists files with their classes, and has {len(entries)} lines for {name}")
    return [_class(word, classifier, where) for ((where, word),) in found]


def _spellings(name: str) -> list[str]:
    """The path, each of its endings, and the file's name without its suffix."""
    path = PurePosixPath(name)
    return [*(str(PurePosixPath(*path.parts[start:])) for start in range(len(path.parts))), path.stem]


def _is_class(word: str, classifier: Classifier) -> bool:
    with suppress(InvalidError):
        return bool(_NUMBER.fullmatch(word)) or _class(word, classifier, "") >= 0
    return False


def _class(word: str, classifier: Classifier, where: str) -> int:
    word = word.strip("\"',; \t")
    named = classifier.labels.find(word)
    if _NUMBER.fullmatch(word):
        if named not in (None, float(word)):
            raise InvalidError(
                f"{where} is {word}, which is ambiguous: it is also the label of class {named}. Save the "
                "classes' numbers as a .npy file"
            )
        return _in_range(float(word), classifier, where)
    if named is None:
        raise InvalidError(
            f"{where} is {word[:60]!r}, which is no class's number, and no line of --labels. A line holds a "
            "class, or a sample's file and its class"
        )
    return named


def _in_range(number: float, classifier: Classifier, where: str) -> int:
    if not (number % 1 == 0 and 0 <= number < (classifier.classes or np.inf)):
        raise InvalidError(
            f"{where} is {number:g}, but {classifier.description}: a class is a whole number, counted from 0"
        )
    return int(number)
