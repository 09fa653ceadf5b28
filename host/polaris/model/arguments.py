"""Checks the arrays that users give a model, and brings them into the form that it stores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polaris._errors import InvalidError
from polaris._quant import Quant
from polaris.frontends.interface import TensorInfo
from polaris.frontends.source import fits, position_of
from polaris.tensor import Tensor

Sample = Sequence[ArrayLike] | Mapping[str, ArrayLike] | NDArray[Any] | Tensor
"""The inputs of one call: in order, by name, or the only one by itself."""

_RECODINGS = {
    ("uint8", "int8"): "(x.astype(np.int16) - 128).astype(np.int8)",
    ("int8", "uint8"): "(x.astype(np.int16) + 128).astype(np.uint8)",
}


def in_order(
    infos: Sequence[TensorInfo], positional: Sequence[ArrayLike], named: Mapping[str, ArrayLike]
) -> list[ArrayLike]:
    """An argument for each input."""
    given = dict(enumerate(positional))
    for name, value in named.items():
        if (position := position_of(name, infos)) in given:
            raise InvalidError(f"the input {infos[position].name!r} is given twice")
        given[position] = value
    if len(given) != len(infos):
        names = ", ".join(repr(info.name) for info in infos)
        noun = "input" if len(infos) == 1 else "inputs"
        raise InvalidError(f"the model takes {len(infos)} {noun} ({names}), not {len(given)}")
    return [given[position] for position in range(len(infos))]


def inputs_of(infos: Sequence[TensorInfo], sample: Sample) -> list[ArrayLike]:
    if isinstance(sample, Mapping):
        return in_order(infos, (), sample)
    positional: Sequence[Any] = sample if isinstance(sample, tuple | list) else [sample]
    return in_order(infos, positional, {})


def stored_form(info: TensorInfo, given: ArrayLike) -> NDArray[Any]:
    """A copy of an argument, in the shape and type of its input.

    Floats and quantized tensors are real values, and other integers are stored ones.
    """
    what = f"the input {info.name!r}"
    try:
        array = np.asarray(_downloaded(given, info.quant))
    except (TypeError, ValueError) as error:
        raise InvalidError(f"{what} must be an array: {error}") from None
    if array.dtype.kind not in "fiub":
        raise InvalidError(f"{what} must hold real numbers, not {array.dtype}")
    if info.shape[:1] == (1,) and fits(array.shape, info.shape[1:]):
        array = array[None]
    if not fits(array.shape, (None, *info.shape[1:]) if info.free_batch else info.shape):
        raise InvalidError(f"{what} must have the shape {info.shape}, not {array.shape}")
    if info.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return array.astype(info.dtype)
    if array.dtype.kind == "f" and info.quant:
        if np.isnan(array).any():
            raise InvalidError(f"{what} is quantized, and a NaN has no quantized value")
        require_near_range(info.name, array, info.quant)
        return info.quant.quantize(array)
    _require_storable(what, array, info)
    return array.astype(info.dtype)


def require_near_range(name: str, values: NDArray[Any], quant: Quant) -> None:
    """Refuses real values of which most lie further outside what `quant` spans than that is wide."""
    limits = np.iinfo(quant.dtype)
    low, high = ((code - quant.zero_point) * quant.scale for code in (limits.min, limits.max))
    wide = values.astype(np.float64)
    far = (wide < low - (high - low)) | (wide > high + (high - low))
    if 2 * np.count_nonzero(far) > far.size:
        raise InvalidError(
            f"the input {name!r} spans the range {low:.6g} to {high:.6g}, but most of the array's values, "
            f"{wide.min():.6g} to {wide.max():.6g}, lie far outside it and would saturate. Floats are real "
            "values: scale them as the model was trained"
        )


def _downloaded(given: Any, quant: Quant | None) -> Any:
    """`given`, with the real values of each tensor in it that is quantized otherwise than by `quant`."""
    if isinstance(given, Tensor) and given.quant not in (None, quant):
        return given.quant.dequantize(given.numpy())
    if isinstance(given, tuple | list):
        return [_downloaded(item, None) for item in given]
    return given


def _require_storable(what: str, array: NDArray[Any], info: TensorInfo) -> None:
    advice = "; give floats to have real values quantized" if info.quant else ""
    if recoding := _RECODINGS.get((array.dtype.name, info.dtype.name)):
        raise InvalidError(
            f"{what} stores {info.dtype}, but the array is {array.dtype}. Convert pixels with {recoding}, "
            f"or stored values with x.astype(np.{info.dtype}){advice}"
        )
    if array.dtype.kind == "f" and not np.array_equal(array, np.floor(array)):
        raise InvalidError(f"{what} is {info.dtype} without a scale, so it takes whole numbers only")
    held = np.dtype(np.int32) if info.dtype == np.int64 else info.dtype
    low, high = (0, 1) if held.kind == "b" else (np.iinfo(held).min, np.iinfo(held).max)
    if array.size and not low <= array.min().item() <= array.max().item() <= high:
        stores = f"stores {held}" if held == info.dtype else f"is {info.dtype}, held on the device as {held}"
        raise InvalidError(
            f"{what} {stores}, from {low} to {high}, but the array holds "
            f"{array.min()} to {array.max()}{advice}"
        )
