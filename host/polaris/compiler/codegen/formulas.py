"""The element-wise formulas of the Polaris calls, as programs for the vector engine."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

from polaris._enums import ActivationType, ElementWiseType
from polaris.compiler.codegen import vector
from polaris.compiler.codegen.program import Program
from polaris.compiler.view import View
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.expression.formula import Scalar

Bounds = tuple[float | None, float | None]
"""The least and greatest stored results. None leaves that side open."""

ACTIVATIONS: dict[ActivationType, Callable[[Scalar], Scalar]] = {
    ActivationType.NO_ACTIVATION: lambda x: x,
    ActivationType.SOFTSIGN: functions.softsign,
    ActivationType.TANH: functions.tanh,
    ActivationType.SIGMOID: functions.sigmoid,
    ActivationType.RELU: lambda x: f.maximum(x, 0),
}

_SLOPES: dict[ActivationType, Callable[[Scalar], Scalar]] = {
    ActivationType.SOFTSIGN: lambda y: (rest := 1 - abs(y)) * rest,
    ActivationType.TANH: lambda y: 1 - y * y,
    ActivationType.SIGMOID: lambda y: y * (1 - y),
    ActivationType.RELU: lambda y: f.to_float(y > 0) if y.is_float else y > 0,
}
"""Each activation's derivative, from its output."""

_OPERATIONS: dict[ElementWiseType, Callable[[Scalar, Scalar], Scalar]] = {
    ElementWiseType.ADD: operator.add,
    ElementWiseType.MUL: operator.mul,
    ElementWiseType.MIN: f.minimum,
    ElementWiseType.MAX: f.maximum,
}


def times(scalar: float, x: Scalar) -> Scalar:
    """`scalar * x`. On integers, a whole scalar is a wrapping multiply and any other is a rescale."""
    if scalar == 1:
        return x
    if x.is_float:
        return x * scalar
    return x * int(scalar) if scalar.is_integer() else f.scale(x, scalar)


def clip(x: Scalar, bounds: Bounds) -> Scalar:
    low, high = bounds
    x = x if low is None else f.maximum(x, low)
    return x if high is None else f.minimum(x, high)


@dataclass(frozen=True)
class Epilogue:
    """What becomes of a product's sums: `out = clip(activation(alpha * sums + beta * out + bias))`."""

    alpha: float = 1.0
    beta: float = 0.0
    activation: ActivationType = ActivationType.NO_ACTIVATION
    bounds: Bounds = (None, None)

    def activate(self, x: Scalar) -> Scalar:
        return clip(ACTIVATIONS[self.activation](x), self.bounds)

    def apply(self, program: Program, sums: View, bias: View | None, out: View) -> None:
        def formula(total: Scalar, *addends: Scalar) -> Scalar:
            total = times(self.alpha, f.to_float(total) if sums.dtype.kind != out.dtype.kind else total)
            for (_, factor), addend in zip(terms, addends, strict=True):
                total = total + times(factor, addend)
            return self.activate(total)

        terms = [(view, factor) for view, factor in ((out, self.beta), (bias, 1.0)) if view and factor]
        vector.elementwise(program, formula, [sums, *(view for view, _ in terms)], out, saturate=True)


def activation(program: Program, kind: ActivationType, alpha: float, x: View, beta: float, out: View) -> None:
    _blend(program, lambda x: times(alpha, ACTIVATIONS[kind](x)), [x], beta, out)


def deactivation(
    program: Program, kind: ActivationType, alpha: float, y: View, dy: View, beta: float, dx: View
) -> None:
    if kind == ActivationType.NO_ACTIVATION:
        activation(program, kind, alpha, dy, beta, dx)
    else:
        _blend(program, lambda y, dy: times(alpha, dy) * _SLOPES[kind](y), [y, dy], beta, dx)


def eltwise(
    program: Program,
    kind: ElementWiseType,
    alpha0: float,
    a: View,
    alpha1: float,
    b: View,
    beta: float,
    out: View,
) -> None:
    _blend(program, lambda a, b: _OPERATIONS[kind](times(alpha0, a), times(alpha1, b)), [a, b], beta, out)


def _blend(
    program: Program, formula: Callable[..., Scalar], inputs: list[View], beta: float, out: View
) -> None:
    """`out = formula(*inputs) + beta * out`, without reading `out` if `beta` is 0."""

    def blended(old: Scalar, *values: Scalar) -> Scalar:
        return formula(*values) + times(beta, old)

    if beta == 0:
        vector.elementwise(program, formula, inputs, out, saturate=True)
    else:
        vector.elementwise(program, blended, [out, *inputs], out, saturate=True)
