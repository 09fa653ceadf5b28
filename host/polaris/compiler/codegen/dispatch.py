"""The kernel for each of the IR's operators."""

import functools
from collections.abc import Sequence

import numpy as np

from polaris.compiler.codegen import copy, gather, vector
from polaris.compiler.codegen.conv import convolve
from polaris.compiler.codegen.matmul import product
from polaris.compiler.codegen.matrix.convolution import Operand
from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.unfold import unfold
from polaris.compiler.codegen.vector import tiler
from polaris.compiler.codegen.vector.task import Operands, Task, unchanged
from polaris.compiler.schedule.steps import Unfold
from polaris.compiler.view import View
from polaris.ir import operators as op

_REDUCTIONS = {
    op.Combine.SUM: vector.SUM,
    op.Combine.PRODUCT: vector.PRODUCT,
    op.Combine.MAXIMUM: vector.MAXIMUM,
    op.Combine.MINIMUM: vector.MINIMUM,
}


def emit(program: Program, operator: op.Operator, inputs: Sequence[Operand], out: View) -> None:
    """`out = operator(*inputs)`. Each array may lie anywhere, with any strides."""
    match operator:
        case op.Convolution():
            _convolution(program, operator, inputs, out)
        case op.Product():
            a, b, bias, *_ = (*inputs, None)
            assert a is not None and b is not None
            product(program, program.placed(a), b, bias, out, operator)
        case op.Copy():
            _copy(program, inputs[0], out)
        case op.Gather():
            gather.gather(program, inputs[0], inputs[1], out, axis=operator.axis)
        case _:
            _on_views(program, operator, list(map(program.placed, inputs)), out)


def _on_views(program: Program, operator: op.Operator, inputs: list[View], out: View) -> None:
    x = inputs[0]
    match operator:
        case op.Elementwise() | op.Table():
            tiler.run(program, _task(operator), Operands([x.broadcast_to(out.shape) for x in inputs], [out]))
        case op.Reduction(combine, axes, term, finish, _, clamp):
            reduction = _REDUCTIONS[combine]
            vector.reduce(program, reduction, inputs, out, axes=axes, term=term, finish=finish, clamp=clamp)
        case op.Pooling(window, average, clamp):
            (vector.average_pool if average else vector.max_pool)(program, x, out, window=window, clamp=clamp)
        case op.Softmax(scale) if x.dtype.kind == "f":
            vector.softmax(program, x, out, beta=scale)
        case op.Softmax(scale):
            vector.quantized_softmax(program, x, out, scale=scale)
        case op.Padding(widths, value):
            copy.pad(program, x, out, [before for before, _ in widths], value)
        case Unfold(across, zero):
            unfold(program, x, out, across, zero)
        case _:
            raise AssertionError(f"{type(operator).__name__} should have gone before code generation")


@functools.lru_cache(maxsize=64)
def _task(operator: op.Elementwise | op.Table) -> Task:
    """A task remembers its routine, so that all bands of a step share one."""
    if isinstance(operator, op.Table):
        return Task(vector.look_up_formula(operator.entries))
    return Task(operator.expression, clamp=operator.clamp)


def _convolution(program: Program, operator: op.Convolution, inputs: Sequence[Operand], out: View) -> None:
    x, w, bias = program.placed(inputs[0]), inputs[1], inputs[2] if len(inputs) > 2 else None
    window, groups = operator.window, operator.groups
    if out.dtype.kind == "f":
        finish = operator.finish or unchanged
        vector.float_convolve(program, x, w, bias, out, window=window, groups=groups, finish=finish)
    else:
        convolve(
            program, x, w, bias, out, window=window, groups=groups, requantization=operator.requantization
        )


def _copy(program: Program, source: Operand, out: View) -> None:
    if isinstance(source, np.ndarray) and not any(source.strides):
        copy.fill(program, out, source.flat[0])
    elif isinstance(source, View) and source.span.overlaps(out.span) and source.is_packed and out.is_packed:
        copy.move(program, *(View.packed(x.space, x.address, [x.size], x.dtype) for x in (source, out)))
    else:
        copy.copy(program, program.placed(source), out)
