"""The element-wise Polaris calls, as nodes. Each is a formula plus `beta * old`, in the type of `old`."""

import operator
from collections.abc import Callable

from polaris import ir
from polaris._enums import ActivationType, ElementWiseType
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression.expression import Formula
from polaris.ir.expression.formula import Scalar
from polaris.ir.library.epilogue import ACTIVATIONS, times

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


def activation(kind: ActivationType, alpha: float, x: Node, beta: float, old: Node) -> Node:
    return _blend(lambda value: times(alpha, ACTIVATIONS[kind](value)), [x], beta, old)


def deactivation(kind: ActivationType, alpha: float, y: Node, dy: Node, beta: float, old: Node) -> Node:
    if kind == ActivationType.NO_ACTIVATION:
        return activation(kind, alpha, dy, beta, old)
    return _blend(lambda y, dy: times(alpha, dy) * _SLOPES[kind](y), [y, dy], beta, old)


def eltwise(
    kind: ElementWiseType, alpha0: float, a: Node, alpha1: float, b: Node, beta: float, old: Node
) -> Node:
    return _blend(lambda a, b: _OPERATIONS[kind](times(alpha0, a), times(alpha1, b)), [a, b], beta, old)


def _blend(formula: Formula, inputs: list[Node], beta: float, old: Node) -> Node:
    """Does not read `old` if `beta` is 0."""

    def blended(before: Scalar, *values: Scalar) -> Scalar:
        return formula(*values) + times(beta, before)

    if beta == 0:
        return ir.elementwise(formula, inputs, old.dtype, saturate=True)
    return ir.elementwise(blended, [old, *inputs], old.dtype, saturate=True)
