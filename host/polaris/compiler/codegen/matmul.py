"""Matrix products: of integers on the systolic array, and of floats on the vector engine."""

import numpy as np

from polaris.compiler.codegen import vector
from polaris.compiler.codegen.conv import convolve
from polaris.compiler.codegen.matrix.convolution import Operand
from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.vector.task import unchanged
from polaris.compiler.view import View
from polaris.ir.operators import Product
from polaris.ir.requantization import Requantization
from polaris.ir.window import Window


def product(program: Program, a: View, b: Operand, bias: Operand | None, out: View, how: Product) -> None:
    """`out = a @ b + bias`, for stacks of matrices whose leading axes broadcast to those of `out`."""
    stack = out.shape[:-2]
    a = a.broadcast_to(stack + a.shape[-2:])
    b = (
        b.broadcast_to(stack + b.shape[-2:])
        if isinstance(b, View)
        else np.broadcast_to(b, stack + b.shape[-2:])
    )
    if all(count == 1 or stride == 0 for count, stride in zip(stack, b.strides, strict=False)):
        rows = out.size // out.shape[-1]  # With one matrix of weights, the stack is just more rows.
        tall_a, tall_out = a.reshape((rows, a.shape[-1])), out.reshape((rows, out.shape[-1]))
        if tall_a and tall_out:
            a, b, out = tall_a, b[(0,) * len(stack)], tall_out
    for index in np.ndindex(out.shape[:-2]):
        if out.dtype.kind == "f":
            vector.float_matmul(program, a[index], b[index], bias, out[index], finish=how.finish or unchanged)
        else:
            matmul(program, a[index], b[index], bias, out[index], requantization=how.requantization)


def matmul(
    program: Program, a: View, b: Operand, bias: Operand | None, out: View, *, requantization: Requantization
) -> None:
    """`out = a @ b + bias`, for m x k and k x n matrices: a 1 x 1 convolution of one row of pixels."""
    window = Window.of((1, a.shape[0]), (1, 1))
    weights = b.transpose((1, 0))[:, None, None]
    convolve(
        program, a[None, None], weights, bias, out[None, None], window=window, requantization=requantization
    )
