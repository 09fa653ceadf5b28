"""Checks where results are to go."""

import os
from collections.abc import Sequence
from pathlib import Path

from polaris import InvalidError


def check_targets(targets: Sequence[Path | None], *, sources: Sequence[Path | None]) -> None:
    """Refuses, before any long work, a result that could not be saved or would replace an input."""
    taken = {path.resolve() for path in sources if path}
    for path in filter(None, targets):
        if (target := path.resolve()) in taken:
            raise InvalidError(f"{path} is named twice, and writing it would replace the other")
        if not target.parent.is_dir():
            raise InvalidError(f"cannot write {path}: there is no folder {path.parent}")
        if target.exists() and not target.is_file():
            raise InvalidError(f"cannot write {path}: it is not a regular file")
        if not os.access(target.parent, os.W_OK):
            raise InvalidError(f"cannot write {path}: its folder is read-only")
        taken.add(target)
