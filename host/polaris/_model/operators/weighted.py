"""What convolutions and matrix products share: their types, biases and rescaling."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris._errors import InvalidError, NotSupportedError
from polaris._model.graph import Operator, Tensor
from polaris._model.operators.registry import fused_clamp, same_type
from polaris.ir.requantization import Requantization


def bias_of(tensor: Tensor | None, x: Tensor, channels: int) -> NDArray[Any] | None:
    if tensor is None:
        return None
    if tensor.type_name != ("float32" if x.dtype.kind == "f" else "int32"):
        raise NotSupportedError(f"on {x.type_name} with a bias of {tensor.type_name}")
    if tensor.size != channels:
        raise InvalidError(f"the bias has {tensor.size} elements, for {channels} channels")
    return tensor.constant().ravel()


def is_float(op: Operator, x: Tensor, w: Tensor) -> bool:
    same_type([x, w, *op.outputs])
    return x.dtype.kind == "f"


def arithmetic_of(op: Operator, x: Tensor, w: Tensor) -> Requantization:
    """For a quantized operator whose output has its channels last."""
    out = op.outputs[0]
    if not w.is_quantized:
        raise NotSupportedError(f"with {w.type_name} weights that have no scale")
    if w.scales.size not in (1, *out.shape[-1:]) or not np.all(np.isfinite(w.scales) & (w.scales >= 0)):
        raise InvalidError(f"{w} needs one finite scale, or one for each output channel")
    if not np.iinfo(w.dtype).min <= w.zero_points[0] <= np.iinfo(w.dtype).max:
        raise InvalidError(f"{w} has the zero point {w.zero_points[0]}")
    if np.any(w.zero_points != w.zero_points[0]):
        raise NotSupportedError("with a zero point for each channel")
    ratios = x.quant.scale * w.scales.astype(np.float64) / out.quant.scale
    if ratios.max() >= 2.0**30:
        raise InvalidError(f"the scale of {out} is over 2**30 times smaller than that of its sums")
    return Requantization(
        input_zero=x.quant.zero_point,
        weight_zero=int(w.zero_points[0]),
        rescale=ratios if ratios.size > 1 else float(ratios[0]),
        output_zero=out.quant.zero_point,
        clamp=fused_clamp(op),
    )
