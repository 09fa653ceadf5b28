"""`Resize`, as a product with a matrix along each axis."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import helper
from onnx.reference import ReferenceEvaluator

from polaris_sim.golden.fixed_point import scale, wide
from polaris_sim.golden.onnx.registry import ON_TENSORS, Apply, models
from polaris_sim.golden.onnx.tensors import Tensor
from polaris_sim.golden.quantized import Type, centred, store

_ONE = 1 << 11
"""The weight 1 in an integer blend."""


@models(ON_TENSORS, "Resize")
def resize(
    apply: Apply,
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    axes: list[int] | None = None,
    keep_aspect_ratio_policy: str = "stretch",
    **options: Any,
) -> Tensor:
    resized = [axis % x.array.ndim for axis in axes or range(x.array.ndim)]
    old = np.array([x.array.shape[axis] for axis in resized])
    if sizes is None or not sizes.array.size:
        assert scales
        ratios, new = scales.array.astype(np.float64), wide(scales.array * old.astype(np.float32))
    elif keep_aspect_ratio_policy == "stretch":
        ratios, new = sizes.array / old, sizes.array
    else:
        ratios = np.full(
            len(old), (min if keep_aspect_ratio_policy == "not_larger" else max)(sizes.array / old)
        )
        new = wide(ratios * old + 0.5)
    changes = [
        change
        for change in zip(resized, old.tolist(), new.tolist(), ratios.tolist(), strict=True)
        if change[3] != 1
    ]

    if options.get("mode", "nearest") == "nearest":
        for axis, *change in changes:
            x = apply("Gather", x, Tensor(_nearest(*change, **options), is_constant=True), axis=axis)
        return x
    matrices = {axis: _weights(size, new_size, ratio, options) for axis, size, new_size, ratio in changes}
    if x.array.dtype.kind != "f":
        plain = Type(1.0, 0, x.array.dtype)
        return Tensor(_blended_bytes(x.array, matrices, plain, plain))
    real = _blended(x.array, matrices).astype(x.array.dtype) if matrices else x.array
    if not (source := x.one_type) or options["mode"] != "linear" or not 0 < len(matrices) <= 2:
        return Tensor(real)

    def in_integers(out: Type) -> NDArray | None:
        return _blended_bytes(x.stored, matrices, source, out) if source.scale <= 2 * out.scale else None

    return Tensor(real, in_integers=in_integers)


def _nearest(
    size: int,
    new_size: int,
    ratio: float,
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
    **_: Any,
) -> NDArray:
    """In float32, as ONNX Runtime finds them."""
    outputs, by = np.arange(new_size, dtype=np.float32), np.float32(ratio)
    centres = (outputs + 0.5) / by - 0.5
    places = {
        "asymmetric": outputs / by,
        "align_corners": outputs * (size - 1) / max(new_size - 1, 1),
        "half_pixel": centres,
        "half_pixel_symmetric": centres + np.float32((size - new_size / ratio) / 2),
        "pytorch_half_pixel": centres if new_size > 1 else outputs,
    }[coordinate_transformation_mode]
    below, fraction = np.divmod(places, 1)
    goes_up = {
        "floor": False,
        "ceil": fraction > 0,
        "round_prefer_floor": fraction > 0.5,
        "round_prefer_ceil": fraction >= 0.5,
    }
    return wide(np.where(goes_up[nearest_mode], below + 1, below)).clip(0, size - 1)


def _weights(size: int, new_size: int, ratio: float, options: dict[str, Any]) -> NDArray:
    """What ONNX's reference makes of an identity matrix. Past `new_size`, a ratio may give a row too many."""
    by_size = new_size == ratio * size or int(ratio * size) != new_size
    node = helper.make_node("Resize", ["x", "", "", "to"] if by_size else ["x", "", "to"], ["y"], **options)
    target = np.array([new_size, size]) if by_size else np.array([ratio, 1])
    results: Any = ReferenceEvaluator(node).run(None, {"x": np.eye(size), "to": target})
    return results[0]


def _blended(x: NDArray, matrices: dict[int, NDArray]) -> NDArray:
    for axis, matrix in matrices.items():
        x = np.moveaxis(np.tensordot(matrix, x, (1, axis)), 0, axis)
    return x


def _blended_bytes(codes: NDArray, matrices: dict[int, NDArray], source: Type, out: Type) -> NDArray:
    whole = {axis: np.diff(np.rint(matrix.cumsum(1) * _ONE), prepend=0) for axis, matrix in matrices.items()}
    totals = wide(_blended(centred(codes, source), whole))
    return store(scale(totals, source.scale / (out.scale * _ONE ** len(whole))), out)
