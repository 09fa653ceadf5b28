"""Layers with weights: convolutions and matrix products.

Each operator's rule works out its geometry, and leaves the arithmetic to the *scheme* that suits its types.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.tflite.call import Call, Operand
from polaris.frontends.tflite.checks import fused_bounds, fused_clamp
from polaris.ir import Node, Requantization
from polaris.ir.library import hybrid, plain, rescaling
from polaris.ir.library.sums import Sums, exact_sums
from polaris.ir.library.wide import WORD_BOUND, Wide
from polaris.ir.requantization import quantize_multipliers


@dataclass(frozen=True)
class WeightedLayer:
    op: Call
    x: Operand
    w: Operand
    bias: Operand | None
    data: Node
    weights: Node
    """`x` and `w`, laid out for `sums`."""
    sums: Sums
    """Its result has the channels last."""

    @property
    def channels(self) -> int:
        return self.weights.shape[-1 if self.sums is ir.product else 0]

    def biases(self, *type_names: str) -> Node | None:
        """The bias as the file has it, which must be of one of those types."""
        if self.bias is None:
            return None
        if self.bias.type_name not in type_names:
            raise NotSupportedError(f"on {self.x.type_name} with a bias of {self.bias.type_name}")
        if self.bias.size != self.channels:
            raise InvalidError(f"the bias has {self.bias.size} elements, for {self.channels} channels")
        return self.bias.value.reshape([self.channels])

    def weight_scales(self) -> NDArray[np.float64]:
        """One, or one for each channel."""
        w = self.w
        if not w.is_quantized:
            raise NotSupportedError(f"with {w.type_name} weights that have no scale")
        if w.scales.size not in (1, self.channels) or not np.all(np.isfinite(w.scales) & (w.scales >= 0)):
            raise InvalidError(f"{w} needs one finite scale, or one for each output channel")
        return w.scales.astype(np.float64)

    def weight_zero(self) -> int:
        w = self.w
        if not np.iinfo(w.dtype).min <= w.zero_points[0] <= np.iinfo(w.dtype).max:
            raise InvalidError(f"{w} has the zero point {w.zero_points[0]}")
        is_applied = self.x.dtype == np.int8 and self.sums is ir.product and w.scales.size == 1
        if w.dtype == np.int8 and w.zero_points.any() and not is_applied:
            raise NotSupportedError("with int8 weights whose zero point is not 0, which TFLite ignores")
        if np.any(w.zero_points != w.zero_points[0]):
            raise NotSupportedError("with a zero point for each channel")
        return int(w.zero_points[0])

    def build(self) -> Node:
        types = self.x.type_name, self.w.type_name, self.op.output.type_name
        if types not in _SCHEMES:
            raise NotSupportedError(f"on {' with '.join(dict.fromkeys(types))}")
        if not self.x.size or not self.w.size:
            raise NotSupportedError("on an empty tensor")
        return _SCHEMES[types](self)


_Scheme = TypeVar("_Scheme", bound=Callable[[WeightedLayer], Node])

_SCHEMES: dict[tuple[str, str, str], Callable[[WeightedLayer], Node]] = {}


def scheme(x: str, w: str, out: str) -> Callable[[_Scheme], _Scheme]:
    """Makes the decorated function the arithmetic of every layer with those types."""

    def register(function: _Scheme) -> _Scheme:
        _SCHEMES[x, w, out] = function
        return function

    return register


@scheme("float32", "float32", "float32")
def in_floats(layer: WeightedLayer) -> Node:
    bounds = fused_bounds(layer.op)
    finish = None if bounds == (None, None) else partial(plain.clip, bounds=bounds)
    return layer.sums(layer.data, layer.weights, layer.biases("float32"), np.float32, finish=finish)


@scheme("int8", "int8", "int8")
@scheme("uint8", "uint8", "uint8")
def in_bytes(layer: WeightedLayer) -> Node:
    x, out = layer.x, layer.op.output
    ratios = x.quant.scale * layer.weight_scales() / out.quant.scale
    if ratios.max() >= 2.0**30:
        raise NotSupportedError("with an output scale over 2**30 times smaller than that of its sums")
    requantization = Requantization(
        input_zero=x.quant.zero_point,
        weight_zero=layer.weight_zero(),
        rescale=ratios if ratios.size > 1 else float(ratios[0]),
        output_zero=out.quant.zero_point,
        clamp=fused_clamp(layer.op),
    )
    return layer.sums(
        layer.data, layer.weights, layer.biases("int32"), out.dtype, requantization=requantization
    )


@scheme("int16", "int8", "int16")
@scheme("int16", "int16", "int16")
def in_16_bits(layer: WeightedLayer) -> Node:
    """TFLite Micro sums in 64 bits, which it rescales in a way of their own, unless the bias is int32."""
    x, out = layer.x, layer.op.output
    if layer.w.dtype == np.int16 and layer.op.name != "BATCH_MATMUL":
        raise NotSupportedError("with int16 weights")
    if x.quant.zero_point or out.quant.zero_point or layer.weight_zero():
        raise NotSupportedError("on int16 with a zero point that is not 0")
    multipliers, exponents = quantize_multipliers(x.quant.scale * layer.weight_scales() / out.quant.scale)
    bias = layer.biases("int64", "int32", "int16")
    bias_type = layer.bias and layer.bias.type_name
    if bias and bias.data is None and bias_type == "int64":
        raise NotSupportedError("with an int64 bias that is not known when compiling")
    totals, clamp = exact_sums(layer.sums, layer.data, layer.weights, (0, 0), bias), fused_clamp(layer.op)
    if bias is None or bias_type != "int32":
        if exponents.max() >= 15:
            raise NotSupportedError("with an output scale over 2**14 times smaller than that of its sums")
        return rescaling.rescale_once(totals, multipliers, exponents, out.dtype, clamp=clamp)

    words = totals.wrapped()
    if exponents.max() > 0:  # The judge's left shift wraps too.
        factors = ir.constant((1 << exponents.clip(0, 32)).astype(np.int32))
        words = ir.elementwise(operator.mul, [words, factors], np.int32)
    return rescaling.rescale(
        Wide.of(words, WORD_BOUND - 1), multipliers, exponents.clip(None, 0), out.dtype, clamp=clamp
    )


@scheme("float32", "int8", "float32")
def hybrid_weights(layer: WeightedLayer) -> Node:
    """LiteRT is the judge here. Each of its kernels has its own rule for when data are symmetric."""
    op, scales = layer.op, layer.weight_scales()
    layer.weight_zero()
    if op.name == "CONV_2D":
        symmetric = bool(np.all(scales == scales[0])) and layer.data.shape[3] == layer.weights.shape[3]
    else:
        symmetric = layer.sums is ir.product and not op.options.get("asymmetric_quantize_inputs")
    operands = layer.data, layer.weights, scales, layer.biases("float32")
    return hybrid.layer(layer.sums, *operands, symmetric=symmetric, bounds=fused_bounds(op))
