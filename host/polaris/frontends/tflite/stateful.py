"""What LSTM and SVDF share: variable tensors, and the dense layers inside them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.tflite.call import Call, Operand
from polaris.frontends.tflite.checks import same_type
from polaris.frontends.tflite.operators.weighted import WeightedLayer
from polaris.frontends.tflite.subgraph import Tensor
from polaris.ir import Node, Requantization


def shaped(op: Call, position: int, *shape: int) -> Operand:
    """An input that must be there, with that shape."""
    if (x := op.optional(position)) is None:
        raise InvalidError(f"its input {position} is missing")
    if x.shape != shape:
        raise InvalidError(f"{x} must have the shape {shape}, not {x.shape}")
    return x


def state(op: Call, position: int, *shape: int) -> Operand:
    """A variable tensor, seen in that shape."""
    x = op.optional(position)
    if x is None or not x.is_variable or x.tensor not in op.variables:
        raise InvalidError(f"its input {position} must be a variable")
    if x.size != np.prod(shape):
        raise InvalidError(f"{x} has the shape {x.shape}, which cannot hold a state of {shape}")
    return Operand.of(x.tensor, x.value.reshape(shape))


def keep(op: Call, variable: Operand, value: Node) -> None:
    op.variables.write(variable.tensor, value.reshape(variable.tensor.shape))


def real(x: Operand) -> Node:
    """Weights that are used as floats, even if the file holds bytes."""
    same_type([x], ["float32", "int8"])
    return x.node if x.dtype.kind == "f" else ir.constant(x.constant() * np.float32(x.quant.scale))


def ratio(*scales: float, over: float) -> float:
    if (result := float(np.prod(scales)) / over) >= 2.0**30:
        raise NotSupportedError("with a scale over 2**30 times smaller than that of the sums before it")
    return result


class Dense:
    """Matrices with a row for each result, as one matrix whose results lie side by side."""

    def __init__(self, op: Call, matrices: Sequence[Operand], biases: Sequence[Operand] = ()) -> None:
        same_type(matrices, ["float32", "int8"])
        tensor = matrices[0].tensor
        if tensor.dtype.kind != "f":
            if any(w.quant.zero_point for w in matrices):
                raise NotSupportedError("with int8 weights whose zero point is not 0")
            scales = np.concatenate([np.full(w.shape[0], w.quant.scale, np.float32) for w in matrices])
            tensor = replace(tensor, scales=scales, zero_points=np.zeros(scales.size, np.int64), scale_axis=0)
        self._op, self._bias = op, None
        self._weights = Operand.of(tensor, ir.concatenate([w.value for w in matrices], 0))
        self._columns = self._weights.node.transpose((1, 0))
        if biases:
            same_type(biases, ["float32", "int32", "int64"])
            self._bias = Operand.of(biases[0].tensor, ir.concatenate([b.value for b in biases], 0))

    def __call__(self, x: Node, source: Tensor, result: Tensor) -> Node:
        """As FULLY_CONNECTED computes it, from a tensor of the type of `source` to one like `result`."""
        options = {"asymmetric_quantize_inputs": self._op.options.get("asymmetric_quantize_inputs")}
        op = replace(self._op, name="FULLY_CONNECTED", outputs=[result], options=options)
        rows = x.reshape([-1, x.shape[-1]])
        layer = WeightedLayer(
            op, Operand.of(source, rows), self._weights, self._bias, rows, self._columns, ir.product
        )
        return layer.build().reshape([*x.shape[:-1], -1])

    def sums(self, x: Node, source: Tensor) -> Node:
        """The int32 sums of bytes, before any rescale."""
        if self._bias is not None:
            same_type([self._bias], ["int32"])
        same_type([source, self._weights], ["int8"])
        zeros = Requantization(input_zero=source.quant.zero_point)
        return ir.product(x, self._columns, self._bias and self._bias.node, np.int32, requantization=zeros)
