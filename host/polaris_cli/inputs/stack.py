"""What a file holds for one of a model's inputs."""

import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from polaris import InvalidError
from polaris_cli.frame import InputError

_DAMAGE = (
    OSError,
    ValueError,
    EOFError,
    SyntaxError,
    MemoryError,
    RuntimeError,  # A ZIP file's password or compression, and nesting without end in a header.
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


class Stack(NamedTuple):
    """Only the file's header has been read, so a data set of any size takes little memory."""

    path: Path
    length: int | None
    """How many samples, or None for one that has no axis to count it."""
    read: Callable[[], Iterator[NDArray[Any]]]

    def names(self) -> Iterator[str]:
        if self.length is None:
            return iter([str(self.path)])
        return (f"{self.path}[{index}]" for index in range(self.length))


@contextmanager
def blamed_on(name: Path | str) -> Iterator[None]:
    """Turns whatever goes wrong in reading into one line that names the file."""
    try:
        yield
    except InvalidError as error:
        raise InputError(f"{name}: {error}") from None
    except _DAMAGE as error:
        raise InputError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None
