"""Whether two strided arrays have a byte in common."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris._errors import InvalidError
from polaris.compiler.view import View


def share_bytes(first: View, second: View) -> bool:
    """Exact: arrays that interleave share nothing."""
    return first.span.overlaps(second.span) and np.shares_memory(_stand_in(first), _stand_in(second))


def require_apart(name: str, destination: View, *, in_place: bool = False, **sources: View | None) -> None:
    """Refuses a destination that shares bytes with a source, unless `in_place` lets it be that source."""
    for source_name, source in sources.items():
        if source and not (in_place and source.coincides(destination)) and share_bytes(source, destination):
            raise InvalidError(
                f"{name} overlaps {source_name}" + in_place * " without being the same elements"
            )


def _stand_in(view: View) -> NDArray[Any]:
    """A NumPy array at the view's addresses, for NumPy's overlap solver. Its elements must never be read."""
    interface = {
        "version": 3,
        "data": (view.address + 1, True),  # NumPy takes address 0 for no address.
        "shape": view.shape,
        "strides": view.strides,
        "typestr": view.dtype.str,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))
