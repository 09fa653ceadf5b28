"""Integer matrix products on the systolic array."""

from polaris.compiler.codegen.conv import Operand, convolve
from polaris.compiler.codegen.program import Program
from polaris.compiler.view import View
from polaris.ir.requantization import Requantization
from polaris.ir.window import Window


def matmul(
    program: Program, a: View, b: Operand, bias: Operand | None, out: View, *, requantization: Requantization
) -> None:
    """`out = a @ b + bias`, for m x k and k x n matrices: a 1 x 1 convolution of one row of pixels."""
    window = Window.of((1, a.shape[0]), (1, 1))
    weights = b.transpose((1, 0))[:, None, None]
    convolve(
        program, a[None, None], weights, bias, out[None, None], window=window, requantization=requantization
    )
