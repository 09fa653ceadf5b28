"""Arithmetic and comparisons on two broadcast operands."""

import operator
from collections.abc import Callable
from typing import Any

from polaris._errors import NotSupportedError
from polaris._model.graph import Operator, Tensor
from polaris._model.operators.registry import NUMBERS, broadcast, fused_bounds, fused_clamp, lowers, same_type
from polaris._model.steps import Kernel, Step
from polaris.compiler.codegen import plain, vector
from polaris.compiler.codegen.formulas import Bounds
from polaris.ir.expression import formula
from polaris.ir.requantization import quantize_multiplier

_ARITHMETIC = {
    "ADD": ("add", operator.add),
    "SUB": ("subtract", operator.sub),
    "MUL": ("multiply", operator.mul),
}
_CHOICES = {"MINIMUM": formula.minimum, "MAXIMUM": formula.maximum}
_RELATIONS = {
    "EQUAL": operator.eq,
    "NOT_EQUAL": operator.ne,
    "GREATER": operator.gt,
    "GREATER_EQUAL": operator.ge,
    "LESS": operator.lt,
    "LESS_EQUAL": operator.le,
}


def _operands(op: Operator) -> tuple[Tensor, Tensor, Tensor]:
    a, b = op.operands(2)
    return a, b, op.result(broadcast(a.shape, b.shape))


def _on_stored(a: Tensor, b: Tensor, function: Callable[..., Any], bounds: Bounds = (None, None)) -> Step:
    return Kernel([a, b], lambda program, a, b, out: plain.apply(program, function, [a, b], out, bounds))


def _with(kernel: Callable[..., None], kind: object, **options: Any) -> Callable[..., None]:
    return lambda program, *views: kernel(program, kind, *views, **options)


@lowers(*_ARITHMETIC)
def arithmetic(op: Operator) -> Step:
    (a, b, out), (name, function) = _operands(op), _ARITHMETIC[op.name]
    same_type([a, b, out])
    if a.dtype.kind == "f":
        return _on_stored(a, b, function, fused_bounds(op))
    quants = a.quant, b.quant, out.quant
    return Kernel([a, b], _with(vector.quantized_binary, name, quants=quants, clamp=fused_clamp(op)))


@lowers(*_CHOICES)
def choose(op: Operator) -> Step:
    """Between the stored values, whatever the scales."""
    a, b, out = _operands(op)
    same_type([a, b, out], (*NUMBERS, "int16", "int32"))
    return _on_stored(a, b, _CHOICES[op.name])


@lowers(*_RELATIONS)
def compare(op: Operator) -> Step:
    a, b, out = _operands(op)
    same_type([a, b], (*NUMBERS, "int32", "bool"))
    if out.dtype != bool:
        raise NotSupportedError(f"with a result of {out.type_name}")
    if a.dtype.itemsize > 1 or not (a.is_quantized or b.is_quantized):
        return _on_stored(a, b, _RELATIONS[op.name])
    largest = max(a.quant.scale, b.quant.scale)
    unit = 1 if largest < 1 else 2 * largest  # TFLite takes the raw scales, and so cannot go on from 1.
    multipliers, shifts = zip(*(quantize_multiplier(x.quant.scale / unit) for x in (a, b)), strict=True)
    options = {
        "offsets": (-a.quant.zero_point, -b.quant.zero_point),
        "multipliers": multipliers,
        "shifts": shifts,
    }
    return Kernel([a, b], _with(vector.quantized_compare, _RELATIONS[op.name], left_shift=8, **options))
