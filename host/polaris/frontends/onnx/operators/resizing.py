"""`Resize`, one axis at a time: each result is a blend of some inputs, whose weights are worked out here."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris._quant import Quant
from polaris.frontends.onnx.call import Call, axes_of
from polaris.frontends.onnx.registry import translates
from polaris.frontends.onnx.values import Computed, Value, moved, quant_of, stored
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.library import plain, resampling

_MAX_SIDE = 1 << 16
_MAX_TAPS = 64

_WEIGHT_BITS = 11
"""The weights of an integer blend have this many. Two axes of them and a byte's 9 bits fit an int32."""

_ROUNDINGS = {
    "round_prefer_floor": lambda place: np.ceil(place - 0.5),
    "round_prefer_ceil": lambda place: np.floor(place + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
_COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]


class _Axis(NamedTuple):
    axis: int
    size: int
    new_size: int
    scale: float

    def places(self, coordinates: str, dtype: type) -> NDArray[Any]:
        """Where each output lies among the inputs."""
        outputs, scale = np.arange(self.new_size, dtype=dtype), dtype(self.scale)
        if coordinates == "asymmetric":
            return outputs / scale
        if coordinates == "align_corners":
            return outputs * (self.size - 1) / max(self.new_size - 1, 1)
        if coordinates == "pytorch_half_pixel" and self.new_size == 1:
            return outputs
        is_symmetric = coordinates == "half_pixel_symmetric"
        shift = (self.size - self.new_size / self.scale) / 2 if is_symmetric else 0
        return (outputs + 0.5) / scale - 0.5 + dtype(shift)


class _Blend(NamedTuple):
    """As `resampling.blend` takes them."""

    axis: int
    indices: NDArray[Any]
    weights: NDArray[Any]


@translates(
    "Resize",
    known=["scales", "sizes"],
    only={
        "coordinate_transformation_mode": _COORDINATES,
        "keep_aspect_ratio_policy": ["stretch", "not_larger", "not_smaller"],
        "mode": ["nearest", "linear", "cubic"],
        "nearest_mode": list(_ROUNDINGS),
    },
)
def resize(
    op: Call,
    x: Value,
    roi: Value | None = None,
    scales: list[float] | None = None,
    sizes: list[int] | None = None,
    *,
    antialias: int = 0,
    axes: list[int] | None = None,
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Value:
    """`roi` and `extrapolation_value` are only for a kind of coordinates that is refused."""
    resized = _resized_axes(x.shape, axes_of(axes, x.ndim), scales, sizes, keep_aspect_ratio_policy)
    if mode == "nearest":
        for axis in reversed(resized):  # In float32, as ONNX Runtime and PyTorch find them.
            places = _ROUNDINGS[nearest_mode](axis.places(coordinate_transformation_mode, np.float32))
            indices = ir.constant(places.clip(0, axis.size - 1), np.int32)
            x = moved(lambda node, indices=indices, at=axis.axis: ir.gather(node, indices, at), x)
        return x

    cubic = cubic_coeff_a if mode == "cubic" else None
    blends = [
        _blend(
            axis, axis.places(coordinate_transformation_mode, np.float64), cubic, antialias, exclude_outside
        )
        for axis in reversed(resized)
    ]
    if not blends:
        return x
    is_short = mode == "linear" and len(blends) <= 2
    if x.dtype.kind != "f":
        if x.dtype.itemsize > 1 or not is_short:
            raise NotSupportedError(f"of {x.dtype}, except that bytes may be blended linearly along two axes")
        return Computed(_blended_bytes(x.node, blends, Quant(1, 0, x.dtype), Quant(1, 0, x.dtype)), x.dtype)

    node = x.node
    for blend in blends:
        node = resampling.blend(node, *blend)
    node = plain.astype(node, x.dtype)
    if not (source := quant_of(x)) or not is_short:
        return Computed(node, x.dtype)

    def integer_form(quant: Quant) -> Node | None:
        return _blended_bytes(stored(x), blends, source, quant) if source.scale <= 2 * quant.scale else None

    return Computed(node, x.dtype, integer_form)


def _resized_axes(
    shape: Sequence[int],
    axes: Sequence[int],
    scales: list[float] | None,
    sizes: list[int] | None,
    policy: str,
) -> list[_Axis]:
    old = [shape[axis] for axis in axes]
    if bool(scales) == bool(sizes) or len(scales or sizes or ()) != len(axes):
        raise InvalidError(f"it needs either a scale or a size for each of {len(axes)} axes")
    if sizes:
        scales = [new / size for new, size in zip(sizes, old, strict=True)]
        if policy != "stretch":
            scales = [(min if policy == "not_larger" else max)(scales)] * len(axes)
            sizes = [math.floor(scales[0] * size + 0.5) for size in old]
    else:
        sizes = [
            math.floor(np.float32(scale) * np.float32(size))
            for scale, size in zip(scales or (), old, strict=True)
        ]
    resized = [
        _Axis(*fields) for fields in zip(axes, old, sizes, scales or (), strict=True) if fields[3] != 1
    ]
    if min(sizes) < 1:
        raise InvalidError(f"a tensor of shape {tuple(shape)} cannot take the sizes {sizes}")
    if any(axis.new_size > _MAX_SIDE for axis in resized):
        raise NotSupportedError(f"to over {_MAX_SIDE:,} rows or columns")
    return sorted(resized)


def _blend(
    axis: _Axis, places: NDArray[Any], cubic: float | None, antialias: int, exclude_outside: int
) -> _Blend:
    """A triangle, or Keys's cubic with that coefficient. Against aliasing, it widens as images shrink."""
    stretch = max(1 / axis.scale, 1) if antialias else 1
    radius = math.ceil(stretch * (1 if cubic is None else 2))
    if 2 * radius > _MAX_TAPS:
        raise NotSupportedError(f"that blends over {_MAX_TAPS} inputs along an axis")
    indices = np.floor(places).astype(np.int64)[:, None] + np.arange(1 - radius, radius + 1)
    gap = abs(indices - places[:, None]) / stretch
    if cubic is None:
        weights = np.maximum(1 - gap, 0)
    else:
        near, far = ((cubic + 2) * gap - cubic - 3) * gap**2 + 1, (((gap - 5) * gap + 8) * gap - 4) * cubic
        weights = np.where(gap <= 1, near, np.where(gap < 2, far, 0))
    if exclude_outside:
        weights = weights * ((indices >= 0) & (indices < axis.size))
    return _Blend(axis.axis, indices.clip(0, axis.size - 1), weights / weights.sum(1, keepdims=True))


def _blended_bytes(x: Node, blends: Sequence[_Blend], source: Quant, target: Quant) -> Node:
    """In fixed point. The weights are rounded so that they still sum to one."""
    for axis, indices, weights in blends:
        whole = np.diff(np.rint(weights.cumsum(1) * (1 << _WEIGHT_BITS)), prepend=0).astype(np.int32)
        x = resampling.blend(x, axis, indices, whole)
    one = 1 << (_WEIGHT_BITS * len(blends))
    ratio = source.scale / (target.scale * one)
    return ir.elementwise(
        lambda total: f.scale(total - source.zero_point * one, ratio) + target.zero_point,
        [x],
        target.dtype,
        saturate=True,
    )
