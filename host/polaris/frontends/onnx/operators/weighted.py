"""What convolutions and matrix products share: the choice between floats and the array's integers."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from polaris import ir
from polaris._quant import Quant
from polaris.frontends.onnx.values import Computed, Dequantized, Value, compact, quant_of, stored
from polaris.ir import Node, Requantization
from polaris.ir.expression import formula as f

_WORD_MAX = (1 << 31) - 1
_MAX_BIAS_ERROR = 0.25
"""In codes. With the requantizer's own rounding, a result then stays within one of ONNX's."""


class Sums(Protocol):
    def __call__(
        self,
        x: Node,
        w: Node,
        bias: Node | None,
        dtype: DTypeLike,
        /,
        *,
        requantization: Requantization | None,
    ) -> Node: ...


@dataclass(frozen=True)
class WeightedLayer:
    """A layer's geometry, for operands that are already in the IR's order."""

    sums: Sums
    """Builds the sums, whose last axis is that of the channels."""
    channel_axis: int
    """Of the weights."""
    summed_axes: tuple[int, ...]
    """Of the weights."""
    restored: Callable[[Node], Node]
    """Puts the result in ONNX's order."""

    def of_reals(self, x: Value, w: Value, bias: Value | None) -> Value:
        """On the array if both operands are dequantized bytes, with at most a scale for each channel."""
        source = quant_of(x)
        if source and isinstance(w, Dequantized) and w.is_bytes and self._is_per_channel(w.scale):
            return self._quantized(x, source, w, bias)
        sums = self.sums(x.node, w.node, bias and bias.node, x.node.dtype, requantization=None)
        return Computed(self.restored(sums), x.dtype)

    def of_integers(self, x: Node, x_zero: Node, w: Node, w_zero: Node) -> Node:
        """The int32 sums of `(x - x_zero) * (w - w_zero)`, with the channels still last.

        A computed `x_zero` of one element adds the same to each sum of a channel, so it becomes the bias.
        Padding must then hold that zero point.
        """
        w, weight_zero = _centred(w, w_zero)
        bias = None
        if self.takes_zero_as_bias(x_zero, w):
            assert w.data is not None
            totals = (w.data.astype(np.int32) - weight_zero).sum(self.summed_axes, np.int32).ravel()
            bias = ir.elementwise(operator.mul, [ir.constant(-totals), x_zero.reshape([])], np.int32)
            x_zero = ir.constant(0, x.dtype)
        x, input_zero = _centred(x, x_zero)
        return self.sums(x, w, bias, np.int32, requantization=Requantization(input_zero, weight_zero))

    def takes_zero_as_bias(self, x_zero: Node, w: Node) -> bool:
        is_one_matrix = w.size == w.shape[self.channel_axis] * int(
            np.prod([w.shape[a] for a in self.summed_axes])
        )
        return x_zero.data is None and x_zero.size == 1 and w.data is not None and is_one_matrix

    def _is_per_channel(self, scale: NDArray[Any]) -> bool:
        return scale.size == scale.shape[self.channel_axis]

    def _quantized(self, x: Value, source: Quant, w: Dequantized, bias: Value | None) -> Value:
        weights, weight_zero = _centred(w.stored, ir.constant(w.zero))
        zeros = Requantization(source.zero_point, weight_zero)
        steps = source.scale * w.scale.astype(np.float64).ravel()

        def integer_form(quant: Quant) -> Node | None:
            ratios = steps / quant.scale
            whole_bias = None if bias is None else self._whole(bias, steps, ratios, weights, weight_zero)
            if ratios.max() >= 1 or (bias and not whole_bias):
                return None  # The requantizer's left shift could wrap.
            rescale = ratios if ratios.size > 1 else ratios.item()
            requantization = replace(zeros, rescale=rescale, output_zero=quant.zero_point)
            return self.restored(
                self.sums(stored(x), weights, whole_bias, quant.dtype, requantization=requantization)
            )

        def scaled(total: f.Scalar, step: f.Scalar, offset: f.Scalar | None = None) -> f.Scalar:
            return f.to_float(total) * step if offset is None else f.to_float(total) * step + offset

        sums = self.sums(stored(x), weights, None, np.int32, requantization=zeros)
        terms = [sums, ir.constant(steps, np.float32), *([bias.node] if bias else [])]
        return Computed(self.restored(ir.elementwise(scaled, terms, x.dtype)), x.dtype, integer_form)

    def _whole(
        self, bias: Value, steps: NDArray[Any], ratios: NDArray[Any], weights: Node, zero: int
    ) -> Node | None:
        """A constant bias in the units of the sums, with room left for any sum, if that loses little.

        A dead channel has tiny weights, so its bias is as large as a quantizer can store.
        """
        if not bias.is_known:
            return None
        if isinstance(bias, Dequantized):
            real = (np.asarray(bias.stored.data, np.float64) - bias.zero) * bias.scale
        else:
            real = bias.data.astype(np.float64)
        whole = np.rint(real / steps)
        sizes = (
            np.broadcast_to(255, weights.shape)
            if weights.data is None
            else abs(weights.data.astype("i2") - zero)
        )
        room = _WORD_MAX - 255 * sizes.sum(self.summed_axes, np.int64)
        fitted = np.clip(whole, -room, room)
        saturates = (2 * room - _WORD_MAX) * ratios > 256
        is_close = (abs(whole - fitted) * ratios <= _MAX_BIAS_ERROR) | saturates
        return ir.constant(fitted, np.int32) if np.all(is_close & (room > 0)) else None


def _centred(x: Node, zero: Node) -> tuple[Node, int]:
    """An operand with the one zero point that the array takes. Any others are subtracted from it."""
    if zero.data is not None and (uniform := compact(zero.data, zero.ndim)).size == 1:
        return x, uniform.item()
    if x.data is None or zero.data is None:
        return ir.elementwise(operator.sub, [x, zero], np.int16), 0
    wide = x.data.astype(np.int16) - zero.data.astype(np.int16)
    return ir.constant(wide, np.int8 if -128 <= wide.min() and wide.max() <= 127 else np.int16), 0
