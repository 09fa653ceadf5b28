"""A tensor's value, with what the device's integer arithmetic needs to know of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polaris_sim.golden.quantized import Type


@dataclass(frozen=True)
class Tensor:
    array: NDArray
    is_constant: bool = False
    type: Type | None = None
    """For floats that were dequantized. Its scale and zero point broadcast against the array."""
    codes: NDArray | None = None
    """The integers that it was dequantized from."""
    argument: NDArray | None = None
    """The bytes of one scale that it is a function of, element by element. The device has a table of it."""
    in_integers: Callable[[Type], NDArray | None] | None = None
    """Gives the bytes of that type as integer arithmetic finds them, if that is how the device does."""
    is_exact: bool = False
    """Whether the device's floats are these to the bit."""
    items: Sequence["Tensor"] = ()
    """For a sequence of tensors, whose own array is empty."""

    @property
    def one_type(self) -> Type | None:
        """`type`, if it is of bytes with one scale and one zero point."""
        if (
            self.type is None
            or self.stored.itemsize > 1
            or np.ptp(self.type.scale)
            or np.ptp(self.type.zero_point)
        ):
            return None
        scale, zero, dtype = self.type
        return Type(float(np.ravel(scale)[0]), int(np.ravel(zero)[0]), dtype)

    @property
    def stored(self) -> NDArray:
        assert self.codes is not None
        return self.codes

    def as_bytes(self, out: Type) -> NDArray | None:
        """What the device quantizes it to, or None if that depends on the last bit of a float."""
        found = self.in_integers(out) if self.in_integers else None
        return to_codes(self.array, out) if found is None and (self.is_exact or self.is_constant) else found


def to_codes(real: NDArray, out: Type, limits: tuple[int, int] | None = None) -> NDArray:
    """Rounds ties to even. A NaN gives the zero point."""
    low, high = limits or (np.iinfo(out.dtype).min, np.iinfo(out.dtype).max)
    steps = np.rint(np.nan_to_num(real.astype(np.float32) / np.asarray(out.scale, np.float32)))
    return np.asarray(np.clip(steps + np.asarray(out.zero_point, np.float32), low, high)).astype(out.dtype)


def to_reals(codes: NDArray, scale: ArrayLike, zero: ArrayLike) -> NDArray:
    centred = codes.astype(np.int64) - np.asarray(zero).astype(np.int64)
    return np.asarray(centred.astype(np.float32) * np.asarray(scale, np.float32))
