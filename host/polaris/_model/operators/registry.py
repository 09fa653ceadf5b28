"""The table of operators, and the checks that many of them share."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from polaris._errors import InvalidError, NotSupportedError
from polaris._model.graph import Operator, Tensor
from polaris._model.steps import Step
from polaris._quant import clamp_range
from polaris.compiler.codegen.formulas import Bounds

_Lowering = TypeVar("_Lowering", bound=Callable[[Operator], Step])

LOWERINGS: dict[str, Callable[[Operator], Step]] = {}

NUMBERS = ("int8", "uint8", "float32")
MOVABLE = (*NUMBERS, "bool", "int16", "int32")

_FUSED: dict[int, Bounds] = {0: (None, None), 1: (0.0, None), 2: (-1.0, 1.0), 3: (0.0, 6.0)}


def lowers(*names: str) -> Callable[[_Lowering], _Lowering]:
    """Makes the decorated function the lowering of those operators."""

    def register(function: _Lowering) -> _Lowering:
        LOWERINGS.update(dict.fromkeys(names, function))
        return function

    return register


def same_type(tensors: Sequence[Tensor], allowed: Sequence[str] = NUMBERS) -> None:
    names = list(dict.fromkeys(tensor.type_name for tensor in tensors))
    if len(names) == 1 and names[0] in allowed:
        return
    mix = " with ".join(names)
    schemes = {"float32 with int8": " (hybrid weights)", "int16 with int8": " (16x8 quantization)"}
    raise NotSupportedError(f"on {mix}{schemes.get(mix, '')}")


def same_scale(tensors: Sequence[Tensor]) -> None:
    if len({tensor.quant for tensor in tensors if tensor.is_quantized}) > 1:
        raise NotSupportedError("with unequal scales or zero points")


def of_rank(tensor: Tensor, rank: int) -> tuple[int, ...]:
    if len(tensor.shape) != rank:
        raise InvalidError(f"{tensor} must have {rank} axes, but has the shape {tensor.shape}")
    return tensor.shape


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InvalidError(f"axis {axis} is out of range for {rank} axes")
    return axis % rank


def positive(op: Operator, *names: str, default: int = 0) -> tuple[int, ...]:
    values = tuple(op.options.get(name, default) for name in names)
    if min(values) < 1:
        raise InvalidError(f"{' and '.join(names)} must be positive, not {values}")
    return values


def fused_bounds(op: Operator) -> Bounds:
    """The real values to which the operator's own activation clamps."""
    code = op.options.get("fused_activation_function", 0)
    if code not in _FUSED:
        raise NotSupportedError("with a fused activation other than RELU, RELU6 or RELU_N1_TO_1")
    return _FUSED[code]


def fused_clamp(op: Operator) -> tuple[int, int]:
    """The stored values to which a quantized operator's own activation clamps."""
    return clamp_range(op.outputs[0].quant, *fused_bounds(op))


def broadcast(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(a, b)
    except ValueError:
        raise InvalidError(f"the shapes {a} and {b} do not broadcast") from None
