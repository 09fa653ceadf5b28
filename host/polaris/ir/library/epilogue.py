"""What follows a layer's sums of plain numbers: scalars, a bias, an activation and a clamp."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from polaris import ir
from polaris._enums import ActivationType
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.expression.formula import Scalar
from polaris.ir.library import plain, rescaling
from polaris.ir.requantization import quantize_multiplier

ACTIVATIONS: dict[ActivationType, Callable[[Scalar], Scalar]] = {
    ActivationType.NO_ACTIVATION: lambda x: x,
    ActivationType.SOFTSIGN: functions.softsign,
    ActivationType.TANH: functions.tanh,
    ActivationType.SIGMOID: functions.sigmoid,
    ActivationType.RELU: lambda x: f.maximum(x, 0),
}


def times(scalar: float, x: Scalar) -> Scalar:
    """`scalar * x`. On integers a whole scalar multiplies and wraps, and any other saturates."""
    if scalar == 1:
        return x
    if x.is_float:
        return x * scalar
    if scalar.is_integer():
        return x * int(scalar)
    return rescaling.scaled(x, *quantize_multiplier(scalar))


@dataclass(frozen=True)
class Epilogue:
    """`clip(activation(alpha * sums + beta * old + bias))`. Integers saturate when they are stored."""

    alpha: float = 1.0
    beta: float = 0.0
    activation: ActivationType = ActivationType.NO_ACTIVATION
    bounds: plain.Bounds = (None, None)

    def activate(self, x: Scalar) -> Scalar:
        return plain.clip(ACTIVATIONS[self.activation](x), self.bounds)

    def apply(self, sums: Node, dtype: DTypeLike, old: Node | None = None, bias: Node | None = None) -> Node:
        terms = [(node, factor) for node, factor in ((old, self.beta), (bias, 1.0)) if node and factor]
        if self == Epilogue() and not terms and sums.dtype == dtype:
            return sums

        def formula(total: Scalar, *addends: Scalar) -> Scalar:
            total = times(self.alpha, f.to_float(total) if np.dtype(dtype).kind == "f" else total)
            for (_, factor), addend in zip(terms, addends, strict=True):
                total = total + times(factor, addend)
            return self.activate(total)

        return ir.elementwise(formula, [sums, *(node for node, _ in terms)], dtype, saturate=True)
