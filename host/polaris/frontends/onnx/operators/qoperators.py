"""The QOperator form, whose operators take bytes with their scales and zero points.

Each is defined as a float operator between dequantizers and a quantizer, and is translated as just that. So
it runs in integers wherever the QDQ form does.
"""

from typing import Any

import numpy as np
from onnx import TensorProto

from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.onnx.call import Call
from polaris.frontends.onnx.operators.arrange import reshaped
from polaris.frontends.onnx.operators.windows import AUTO_PADS, DIMENSIONS, SLIDING
from polaris.frontends.onnx.registry import translates
from polaris.frontends.onnx.values import Known, Value

_OPERANDS = {
    "Add": 2,
    "Mul": 2,
    "AveragePool": 1,
    "GlobalAveragePool": 1,
    "LeakyRelu": 1,
    "ReduceMean": 1,
    "Sigmoid": 1,
}
_PREFIX = "com.microsoft.QLinear"


def _real(op: Call, x: Value | None, scale: Value | None, zero: Value | None, *, axis: int = 1) -> Value:
    if x is None or scale is None:
        raise InvalidError("it lacks an input, or that input's scale")
    return op.apply("DequantizeLinear", x, _single(op, scale), zero, axis=axis)


def _stored(
    op: Call, real: Value, like: Value | None, scale: Value | None = None, zero: Value | None = None
) -> Value:
    """Without a zero point, the result has the type of `like`."""
    if scale is None or like is None:
        raise InvalidError("it lacks the scale of its result")
    return op.apply("QuantizeLinear", real, _single(op, scale), zero or Known(np.zeros((), like.dtype)))


def _single(op: Call, scale: Value) -> Value:
    return op.apply("Cast", scale, to=TensorProto.FLOAT)


def _real_bias(op: Call, bias: Value | None, x_scale: Value, w_scale: Value) -> Value | None:
    return bias and _real(op, bias, reshaped(op.apply("Mul", x_scale, w_scale), [-1]), None, axis=-1)


@translates(
    "QLinearConv",
    "com.microsoft.QLinearConv",
    only=AUTO_PADS | {"channels_last": [0]},
    passes_on=[*SLIDING, "group"],
    note=DIMENSIONS,
)
def conv(
    op: Call,
    x: Value,
    x_scale: Value,
    x_zero: Value,
    w: Value,
    w_scale: Value,
    w_zero: Value,
    scale: Value,
    zero: Value,
    bias: Value | None = None,
    *,
    channels_last: int = 0,
    **attributes: Any,
) -> Value:
    operands = _real(op, x, x_scale, x_zero), _real(op, w, w_scale, w_zero, axis=0)
    result = op.apply("Conv", *operands, _real_bias(op, bias, x_scale, w_scale), **attributes)
    return _stored(op, result, x, scale, zero)


@translates("QLinearMatMul")
def matmul(
    op: Call,
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    scale: Value,
    zero: Value,
) -> Value:
    if max(a_scale.ndim, b_scale.ndim) > 1 and max(a_scale.size, b_scale.size) > 1:
        raise NotSupportedError("with scales that differ from one matrix to the next")
    operands = _real(op, a, a_scale, a_zero, axis=max(a.ndim - 2, 0)), _real(op, b, b_scale, b_zero, axis=-1)
    return _stored(op, op.apply("MatMul", *operands), a, scale, zero)


@translates("com.microsoft.QGemm")
def gemm(
    op: Call,
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    c: Value | None = None,
    scale: Value | None = None,
    zero: Value | None = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    """`alpha` scales the bias too. Without a scale, the result is float."""
    a_scale = op.apply("Mul", a_scale, Known(np.array(alpha, np.float32)))
    operands = _real(op, a, a_scale, a_zero), _real(op, b, b_scale, b_zero, axis=0 if transB else 1)
    result = op.apply("Gemm", *operands, _real_bias(op, c, a_scale, b_scale), transA=transA, transB=transB)
    return _stored(op, result, a, scale, zero) if scale else result


@translates(
    *(_PREFIX + name for name in _OPERANDS),
    only={"channels_last": [0]},
    passes_on=[*SLIDING, "alpha", "axes", "ceil_mode", "count_include_pad", "keepdims"],
)
def wrapped(op: Call, *inputs: Value | None, channels_last: int = 0, **attributes: Any) -> Value:
    name = op.name.removeprefix(_PREFIX)
    end = 3 * _OPERANDS[name]
    if not end < len(inputs) <= end + 2:
        raise InvalidError(f"it needs {end + 1} or {end + 2} inputs, not {len(inputs)}")
    operands = [_real(op, inputs[start], inputs[start + 1], inputs[start + 2]) for start in range(0, end, 3)]
    return _stored(op, op.apply(name, *operands, **attributes), inputs[0], *inputs[end:])


@translates(_PREFIX + "Softmax")
def softmax(
    op: Call,
    x: Value,
    x_scale: Value,
    x_zero: Value | None = None,
    scale: Value | None = None,
    zero: Value | None = None,
    *,
    axis: int = -1,
    opset: int = 13,
) -> Value:
    real = _real(op, x, x_scale, x_zero)
    if opset < 13:
        real, axis = op.apply("Flatten", real, axis=axis), 1
    return _stored(op, reshaped(op.apply("Softmax", real, axis=axis), x.shape), x, scale, zero)


@translates(_PREFIX + "Concat")
def concat(op: Call, scale: Value, zero: Value, *inputs: Value, axis: int) -> Value:
    if not inputs or len(inputs) % 3:
        raise InvalidError("each of its inputs needs a scale and a zero point")
    parts = [
        _real(op, inputs[start], inputs[start + 1], inputs[start + 2]) for start in range(0, len(inputs), 3)
    ]
    return _stored(op, op.apply("Concat", *parts, axis=axis), inputs[0], scale, zero)


@translates(_PREFIX + "Where")
def where(
    op: Call,
    condition: Value,
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    scale: Value,
    zero: Value,
) -> Value:
    chosen = op.apply("Where", condition, _real(op, a, a_scale, a_zero), _real(op, b, b_scale, b_zero))
    return _stored(op, chosen, a, scale, zero)
