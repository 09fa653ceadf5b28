"""Matrix products."""

from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.tflite.call import Call
from polaris.frontends.tflite.checks import of_rank
from polaris.frontends.tflite.operators.weighted import WeightedLayer
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node


@translates("FULLY_CONNECTED")
def fully_connected(op: Call) -> Node:
    x, w = op.operands(2)
    channels, depth = of_rank(w, 2)
    if op.options.get("weights_format"):
        raise NotSupportedError("with shuffled weights")
    ends_in_rows = x.shape[-1:] == (depth,)
    keeps_axes = op.options.get("keep_num_dims") or (len(op.output.shape) > 2 and ends_in_rows)
    if not w.size or x.size % depth or (keeps_axes and not ends_in_rows):
        raise InvalidError(f"weights of shape {w.shape} do not fit an input of {x.shape}")
    rows = x.node.reshape([x.size // depth, depth])
    result = WeightedLayer(op, x, w, op.optional(2), rows, w.node.transpose((1, 0)), ir.product).build()
    return result.reshape([*x.shape[:-1], channels]) if keeps_axes else result


def _adjoint(stack: Node, wanted: object) -> Node:
    last = stack.ndim - 1
    return stack.transpose((*range(last - 1), last, last - 1)) if wanted else stack


@translates("BATCH_MATMUL")
def batch_matmul(op: Call) -> Node:
    a, b = op.operands(2)
    if min(len(a.shape), len(b.shape)) < 2:
        raise InvalidError(f"{a.shape} and {b.shape} must each have two axes or more")
    left, right = _adjoint(a.node, op.options.get("adj_x")), _adjoint(b.node, op.options.get("adj_y"))
    return WeightedLayer(op, a, b, None, left, right, ir.product).build()
