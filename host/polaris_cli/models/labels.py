"""Reads the names of a model's classes."""

import json
import re
from collections.abc import Mapping
from functools import cached_property

from polaris import InvalidError

_NUMBERED = re.compile(r"(\d{1,9})[\s:,;]+(\S.*)")


def lines_of(data: bytes) -> list[str]:
    """Without the spaces around each, and the empty ones at the end."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidError(f"line {line} is not UTF-8 text: save the file as UTF-8") from None
    return [line.strip() for line in text.rstrip().splitlines()]


class Labels:
    """A class's name, by its number."""

    def __init__(self, names: Mapping[int, str]) -> None:
        self._names = names
        self.count = max(names, default=-1) + 1

    @staticmethod
    def read(data: bytes, classes: int | None) -> "Labels":
        """A class on each line, with or without its number. `classes` is how many are expected."""
        lines = lines_of(data)
        filled = list(filter(None, lines))
        numbered = {int(found[1]): found[2] for found in map(_NUMBERED.fullmatch, filled) if found}
        if len(numbered) == len(filled) and 0 in numbered:
            return Labels(numbered)
        return Labels(dict(enumerate(filled if len(filled) == classes else lines)))

    def __getitem__(self, index: int) -> str:
        return self._names.get(index) or f"class {index}"

    def find(self, name: str) -> int | None:
        """Case does not count, nor `_` for a space. ImageNet's "hog, pig" answers to either."""
        whole, synonyms = self._by_name
        found = whole.get(_plain(name)) or synonyms.get(_plain(name), [])
        if len(found) > 1:
            raise InvalidError(f"{name!r} is the label of the classes {found}: give the number of one")
        return found[0] if found else None

    @cached_property
    def _by_name(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        whole, synonyms = dict[str, list[int]](), dict[str, list[int]]()
        for index, name in self._names.items():
            whole.setdefault(_plain(name), []).append(index)
            for synonym in set(map(_plain, name.split(", "))):
                synonyms.setdefault(synonym, []).append(index)
        return whole, synonyms


def _plain(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())
