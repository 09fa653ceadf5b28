"""Uniform quantized types, and the parameters that operations on them are planned from."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from polaris import _check as check
from polaris._enums import ComparisonOpType
from polaris._errors import InvalidError, NotSupportedError

_STORAGE = tuple(map(np.dtype, ("int8", "uint8", "int16", "int32")))


@dataclass(frozen=True, init=False, repr=False)
class Quant:
    """A uniform quantized type: a stored `q` means `scale * (q - zero_point)`.

    `scale` is rounded to float32 and kept as a Python float. With `axis`, it is a tuple that has one entry
    for each index of that axis.
    """

    scale: Any
    zero_point: int
    dtype: np.dtype
    axis: int | None

    def __init__(
        self, scale: ArrayLike, zero_point: ArrayLike = 0, dtype: DTypeLike = np.int8, axis: int | None = None
    ) -> None:
        storage = check.dtype("dtype", dtype, _STORAGE)
        zero_points = set(check.integers("zero_point", zero_point, *_limits(storage)))
        if len(zero_points) != 1:
            raise NotSupportedError("zero_point must be the same for every index of the axis")
        if axis is not None:
            axis = check.integer("axis", axis, -check.MAX_AXES, check.MAX_AXES - 1)
        scales = _scales(scale)
        if axis is None and len(scales) != 1:
            raise InvalidError(f"scale has {len(scales)} entries, which needs an axis")
        vars(self).update(
            scale=scales[0] if axis is None else scales,
            zero_point=zero_points.pop(),
            dtype=storage,
            axis=axis,
        )

    def __repr__(self) -> str:
        scale = np.array2string(np.array(self.scale, np.float32), separator=", ", threshold=6)
        axis = "" if self.axis is None else f", axis={self.axis}"
        return f"Quant({scale}, {self.zero_point}, '{self.dtype}'{axis})"

    def quantize(self, values: ArrayLike) -> NDArray[Any]:
        """The stored form of real values, on the host. Ties round away from zero, and the ends saturate."""
        with np.errstate(over="ignore"):
            real = np.asarray(values, np.float32)
            steps = (real / self._scales_for(real.shape)).astype(np.float64)
        if np.isnan(steps).any():
            raise InvalidError("a NaN has no quantized value")
        rounded = np.trunc(steps + np.copysign(0.5, steps))
        return np.asarray(np.clip(rounded + self.zero_point, *_limits(self.dtype))).astype(self.dtype)

    def dequantize(self, stored: ArrayLike) -> NDArray[np.float32]:
        """The real values that stored integers mean, on the host."""
        steps = (np.asarray(stored, np.int64) - self.zero_point).astype(np.float32)
        return np.asarray(steps * self._scales_for(steps.shape))

    def _scales_for(self, shape: tuple[int, ...]) -> NDArray[np.float32]:
        """The scales, ready to broadcast against an array of `shape`."""
        scales = np.array(self.scale, np.float32)
        if self.axis is None:
            return scales
        axis = check.axis("quant's axis", self.axis, len(shape))
        if shape[axis] != len(scales):
            raise InvalidError(
                f"quant has {len(scales)} scales, but axis {axis} of {shape} needs {shape[axis]}"
            )
        return scales.reshape(-1, *[1] * (len(shape) - 1 - axis))


def _limits(dtype: np.dtype) -> tuple[int, int]:
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def _scales(scale: ArrayLike) -> tuple[float, ...]:
    given = np.asarray(scale, object)
    with np.errstate(over="ignore"):
        scales = np.array([check.real("scale", item) for item in given.flat], np.float32)
    if given.ndim > 1 or not np.all((scales > 0) & np.isfinite(scales)):
        raise check.refuse("scale", "a positive, finite float32 or a list of them", scale)
    return tuple(scales.tolist())


def clamp_range(quant: Quant, low: float | None = None, high: float | None = None) -> tuple[int, int]:
    """The least and greatest stored results: the storage type's, narrowed to real bounds where given."""
    bounds = quant.quantize([-math.inf if low is None else low, math.inf if high is None else high])
    return int(bounds[0]), int(bounds[1])


@dataclass(frozen=True)
class UniformBinaryOpInfo:
    """The types and clamp of a quantized binary operation, after MLIR's FxpMathOps helper."""

    lhs: Quant
    rhs: Quant
    result: Quant
    clamp_min: float | None = None
    clamp_max: float | None = None

    def __post_init__(self) -> None:
        for name in ("clamp_min", "clamp_max"):
            if (bound := getattr(self, name)) is not None and math.isnan(check.real(name, bound)):
                raise check.refuse(name, "a number", bound)

    @property
    def _types(self) -> tuple[Quant, Quant, Quant]:
        return self.lhs, self.rhs, self.result

    def is_valid(self) -> bool:
        """Whether all three types are quantized, each with one scale."""
        return all(isinstance(quant, Quant) and quant.axis is None for quant in self._types)

    def is_same_storage_type(self) -> bool:
        """Whether all three are stored at one width."""
        quantized = all(isinstance(quant, Quant) for quant in self._types)
        return quantized and len({quant.dtype.itemsize for quant in self._types}) == 1

    def fixed_point_pot(self) -> tuple[int, int, int] | None:
        """The scales' base-2 logarithms, if all are whole and the types are signed, with zero point 0."""
        if not self.is_valid() or any(q.dtype.kind != "i" or q.zero_point for q in self._types):
            return None
        lhs, rhs, result = logs = [math.log2(quant.scale) for quant in self._types]
        if any(abs(log - round(log)) > 1e-6 for log in logs):
            return None
        return round(lhs), round(rhs), round(result)

    def clamp_min_max(self) -> tuple[int, int]:
        """The least and greatest stored results."""
        if not isinstance(self.result, Quant) or self.result.axis is not None:
            raise check.refuse("result", "a Quant with one scale", self.result)
        return clamp_range(self.result, self.clamp_min, self.clamp_max)


@dataclass(frozen=True)
class ComparisonParams:
    """A comparison of stored integers, after Samsung ONE's `cker`.

    Each side becomes `(q + offset) * 2**left_shift * multiplier / 2**31 * 2**shift`, rounded as the
    requantizer rounds. Shifts are 0 or negative. Unless `is_broadcast`, the two shapes must be equal.
    """

    type: ComparisonOpType
    left_shift: int
    input1_shift: int
    input2_shift: int
    input1_offset: int
    input1_multiplier: int
    input2_offset: int
    input2_multiplier: int
    is_broadcast: bool

    def __post_init__(self) -> None:
        word = _limits(np.dtype(np.int32))
        ranges = {"left_shift": (0, 31)}
        for side in ("input1", "input2"):
            ranges |= {f"{side}_shift": (-31, 0), f"{side}_offset": word, f"{side}_multiplier": word}
        vars(self).update(
            {name: check.integer(name, getattr(self, name), *limits) for name, limits in ranges.items()},
            type=check.member("type", self.type, ComparisonOpType),
            is_broadcast=bool(self.is_broadcast),
        )
