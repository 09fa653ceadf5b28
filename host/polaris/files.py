"""Writes files whole or not at all."""

import os
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from polaris._errors import InvalidError


def write_all(contents: Mapping[Path, bytes | Callable[[IO[bytes]], object]]) -> None:
    """Replaces no file until all are on the disk. A function is given the file to write."""
    drafts, path = {}, None
    try:
        with ExitStack() as stack:
            for path, data in contents.items():
                if (target := path.resolve()).exists() and not target.is_file():
                    raise InvalidError(f"cannot write {path}: it is not a regular file")
                folder = stack.enter_context(tempfile.TemporaryDirectory(dir=target.parent))
                drafts[path] = Path(folder, "draft")
                with drafts[path].open("wb") as file:
                    if callable(data):
                        data(file)
                    else:
                        file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
            for path, draft in drafts.items():
                draft.replace(path.resolve())
    except OSError as error:
        raise InvalidError(f"cannot write {path}: {error.strerror}") from error
