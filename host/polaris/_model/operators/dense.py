"""Matrix products."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from polaris._errors import InvalidError, NotSupportedError
from polaris._model.graph import Operator, Tensor
from polaris._model.operators.registry import broadcast, fused_bounds, lowers, of_rank
from polaris._model.operators.weighted import arithmetic_of, bias_of, is_float
from polaris._model.steps import Kernel, Product, Step
from polaris.compiler.codegen import formulas, vector
from polaris.compiler.codegen.matmul import matmul
from polaris.compiler.codegen.program import Program
from polaris.compiler.view import View
from polaris.ir.requantization import Requantization

_Matrices = Callable[[View, Any, View], Iterator[tuple[View, Any, View]]]
"""Cuts `a`, `b` and the output into matrices. `b` is a `View`, or the array of a constant."""


def _product(op: Operator, a: Tensor, b: Tensor, depth: int, matrices: _Matrices) -> Step:
    floats, out = is_float(op, a, b), op.outputs[0]
    bias, finish = bias_of(op.optional(2), a, out.shape[-1]), partial(formulas.clip, bounds=fused_bounds(op))
    inputs = [a] if b.data is not None else [a, b]

    def cut(views: tuple[View, ...]) -> Iterator[tuple[View, Any, View]]:
        return matrices(views[0], views[1] if b.data is None else b.data, views[-1])

    def in_floats(program: Program, *views: View) -> None:
        for left, right, result in cut(views):
            vector.float_matmul(program, left, right, bias, result, finish=finish)

    def on_array(program: Program, *arguments: Any) -> None:
        requantization: Requantization = arguments[-1]
        for left, right, result in cut(arguments[:-1]):
            matmul(program, left, right, bias, result, requantization=requantization)

    macs = out.size * depth
    return (
        Kernel(inputs, in_floats, macs)
        if floats
        else Product(inputs, on_array, macs, arithmetic_of(op, a, b))
    )


def _rows(view: View, width: int) -> View:
    return View.packed(view.space, view.address, (view.size // width, width), view.dtype)


@lowers("FULLY_CONNECTED")
def fully_connected(op: Operator) -> Step:
    x, w = op.operands(2)
    channels, depth = of_rank(w, 2)
    if op.options.get("weights_format"):
        raise NotSupportedError("with shuffled weights")
    keeps_axes = op.options.get("keep_num_dims") or (
        len(op.outputs[0].shape) > 2 and x.shape[-1:] == (depth,)
    )
    if not w.size or x.size % depth or (keeps_axes and x.shape[-1:] != (depth,)):
        raise InvalidError(f"weights of shape {w.shape} do not fit an input of {x.shape}")
    op.result((*x.shape[:-1], channels) if keeps_axes else (x.size // depth, channels))

    def matrices(x: View, w: Any, out: View) -> Iterator[tuple[View, Any, View]]:
        yield _rows(x, depth), w.transpose((1, 0)), _rows(out, channels)

    return _product(op, x, w, depth, matrices)


def _adjoint(stack: Any, wanted: object) -> Any:
    last = len(stack.shape) - 1
    return stack.transpose((*range(last - 1), last, last - 1)) if wanted else stack


@lowers("BATCH_MATMUL")
def batch_matmul(op: Operator) -> Step:
    a, b = op.operands(2)
    if min(len(a.shape), len(b.shape)) < 2:
        raise InvalidError(f"{a.shape} and {b.shape} must each have two axes or more")
    turn_a, turn_b = op.options.get("adj_x"), op.options.get("adj_y")
    (rows, depth), (height, columns) = (
        x.shape[-2:][:: -1 if turn else 1] for x, turn in ((a, turn_a), (b, turn_b))
    )
    if depth != height:
        raise InvalidError(f"{a.shape} and {b.shape} cannot be multiplied")
    op.result((*broadcast(a.shape[:-2], b.shape[:-2]), rows, columns))

    def one_of(stack: Any, index: tuple[int, ...]) -> Any:
        own = zip(index[len(index) + 2 - len(stack.shape) :], stack.shape, strict=False)
        return stack[tuple(at % count for at, count in own)]

    def matrices(a: View, b: Any, out: View) -> Iterator[tuple[View, Any, View]]:
        b = _adjoint(b, turn_b)
        if b.size == depth * columns and not turn_a:  # One matrix of weights: the stack is just more rows.
            yield _rows(a, depth), b[(0,) * (len(b.shape) - 2)], _rows(out, columns)
            return
        for index in np.ndindex(out.shape[:-2]):
            yield one_of(_adjoint(a, turn_a), index), one_of(b, index), out[index]

    return _product(op, a, b, depth, matrices)
