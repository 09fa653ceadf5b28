"""Matrix products."""

import functools
import operator
import re
from collections import Counter

import numpy as np

from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.onnx.call import Call
from polaris.frontends.onnx.operators.arrange import reshaped, transposed
from polaris.frontends.onnx.operators.weighted import WeightedLayer
from polaris.frontends.onnx.registry import translates
from polaris.frontends.onnx.values import Known, Value, moved
from polaris.ir import Combine, Node
from polaris.ir.expression.formula import Scalar

PRODUCT = WeightedLayer(ir.product, -1, (-2,), lambda result: result)


def _as_matrices(a: Value, b: Value) -> tuple[Value, Value, tuple[object, ...]]:
    """NumPy's rule for an operand of one axis, and the index that takes the added axes off the result."""
    index = (..., 0 if a.ndim == 1 else slice(None), 0 if b.ndim == 1 else slice(None))
    return reshaped(a, [1, -1]) if a.ndim == 1 else a, reshaped(b, [-1, 1]) if b.ndim == 1 else b, index


@translates("MatMul")
def matmul(op: Call, a: Value, b: Value) -> Value:
    a, b, index = _as_matrices(a, b)
    return moved(lambda node: node[index], PRODUCT.of_reals(a, b, None))


@translates("MatMulInteger")
def matmul_integer(
    op: Call, a: Value, b: Value, a_zero: Value | None = None, b_zero: Value | None = None
) -> Node:
    a, b, index = _as_matrices(a, b)
    left, right = (zero.node if zero else ir.constant(0, x.dtype) for x, zero in ((a, a_zero), (b, b_zero)))
    return PRODUCT.of_integers(a.node, left[:, None] if left.ndim == 1 else left, b.node, right)[index]


@translates("Gemm")
def gemm(
    op: Call,
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    if a.ndim == 1:
        return reshaped(gemm(op, reshaped(a, [1, -1]), b, c, alpha=alpha, beta=beta, transB=transB), [-1])
    a = transposed(a, (*range(a.ndim - 2), a.ndim - 1, a.ndim - 2)) if transA else a
    b = transposed(b, (1, 0)) if transB else b
    if a.dtype.kind != "f" and (alpha % 1 or beta % 1):
        raise NotSupportedError("of integers, with an alpha or beta that is not whole")
    if c and beta != 1:
        c = op.apply("Mul", c, Known(np.array(beta, c.dtype))) if beta else None
    if c and alpha == 1 and c.shape[:-1] in ((), (1,)):
        return PRODUCT.of_reals(a, b, moved(lambda node: node.reshape([-1]).broadcast_to(b.shape[1:]), c))
    result = PRODUCT.of_reals(a, b, None)
    if alpha != 1:
        result = op.apply("Mul", result, Known(np.array(alpha, a.dtype)))
    return op.apply("Add", result, c) if c else result


@translates("Einsum", note="up to three inputs, and no diagonals")
def einsum(op: Call, *inputs: Value, equation: str) -> Node:
    """A sum over the product of the inputs, once each has an axis for every label."""
    terms, result = _labels(equation, [x.ndim for x in inputs])
    if len(inputs) > 3 or any(len(set(term)) < len(term) for term in terms):
        raise NotSupportedError("of over three inputs, or along a diagonal")
    summed = sorted({label for term in terms for label in term} - set(result))
    order = [*result[:-1], *summed, *result[-1:]]
    nodes = []
    for x, term in zip(inputs, terms, strict=True):
        turned = x.node.transpose([term.index(label) for label in order if label in term])
        nodes.append(turned[tuple(slice(None) if label in term else None for label in order)])

    def product(*values: Scalar) -> Scalar:
        return functools.reduce(operator.mul, values)

    if not summed:
        return ir.elementwise(product, nodes, nodes[0].dtype)
    return ir.reduce(
        Combine.SUM, nodes, [order.index(label) for label in summed], nodes[0].dtype, term=product
    )


def _labels(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """The labels of each input's axes and of the result's, with digits for those under an ellipsis."""
    left, arrow, result = re.sub(r"\s", "", equation).partition("->")
    terms = left.split(",")
    if len(terms) != len(ranks):
        raise InvalidError(f"the equation {equation!r} is not for {len(ranks)} inputs")
    hidden = [rank - len(term) + 3 if "..." in term else 0 for term, rank in zip(terms, ranks, strict=True)]
    digits = "0123456789"[: max(hidden)]
    if not arrow:
        result = "..." + "".join(
            sorted(x for x, count in Counter(left).items() if count == 1 and x.isalpha())
        )
    terms = [
        term.replace("...", digits[len(digits) - count :]) for term, count in zip(terms, hidden, strict=True)
    ]
    return terms, result.replace("...", digits)
