"""The checks and options that many operators share."""

import math
from collections.abc import Callable, Sequence

from polaris._errors import InvalidError, NotSupportedError
from polaris._quant import clamp_range
from polaris.frontends.tflite.call import Call
from polaris.frontends.tflite.subgraph import Tensor
from polaris.ir.library.plain import Bounds

BYTES = ("int8", "uint8")
SIGNED = ("int8", "int16")
QUANTIZED = (*BYTES, "int16")
NUMBERS = (*BYTES, "float32")
INDICES = ("int32", "int64")
MOVABLE = (*NUMBERS, *INDICES, "bool", "int16", "float16")

_FUSED: dict[int, Bounds] = {0: (None, None), 1: (0.0, None), 2: (-1.0, 1.0), 3: (0.0, 6.0)}


def on(*type_names: str) -> Callable[[Call], bool]:
    """A `when` for the calls whose first input has one of those types."""
    return lambda op: (x := op.optional(0)) is not None and x.type_name in type_names


def same_type(tensors: Sequence[Tensor], allowed: Sequence[str] = NUMBERS) -> None:
    names = list(dict.fromkeys(tensor.type_name for tensor in tensors))
    if len(names) != 1 or names[0] not in allowed:
        raise NotSupportedError(f"on {' with '.join(names)}")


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


def positive(op: Call, *names: str, default: int = 0) -> tuple[int, ...]:
    values = tuple(op.options.get(name, default) for name in names)
    if min(values) < 1:
        raise InvalidError(f"{' and '.join(names)} must be positive, not {values}")
    return values


def finite_option(op: Call, name: str) -> float:
    if not math.isfinite(value := op.options.get(name, 0.0)):
        raise InvalidError(f"{name} is {value}")
    return value


def stored_zero(tensor: Tensor) -> int:
    """The stored value that means 0."""
    return tensor.quant.zero_point if tensor.is_quantized else 0


def fused_bounds(op: Call) -> Bounds:
    """The real values to which the operator's own activation clamps."""
    code = op.options.get("fused_activation_function", 0)
    if code not in _FUSED:
        raise NotSupportedError("with a fused activation other than RELU, RELU6 or RELU_N1_TO_1")
    return _FUSED[code]


def fused_clamp(op: Call) -> tuple[int, int]:
    """The stored values to which a quantized operator's own activation clamps."""
    return clamp_range(op.output.quant, *fused_bounds(op))
