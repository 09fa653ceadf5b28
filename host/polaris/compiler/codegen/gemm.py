"""General matrix products: picks the engine that forms the sums, and adds the epilogue."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from polaris._enums import ActivationType
from polaris.compiler.codegen import copy, fast_gemm, vector
from polaris.compiler.codegen.formulas import Epilogue, times
from polaris.compiler.codegen.matmul import matmul
from polaris.compiler.codegen.program import Program
from polaris.compiler.view import View
from polaris.ir.requantization import Requantization

_BLOCK_SIDE = 128
"""Sums that wait for an epilogue are formed in blocks of this many squared, so they need little memory."""

_Product = Callable[[slice, slice, View], None]
"""Writes the sums of some rows and columns into a view."""


def gemm(
    program: Program,
    a: View,
    b: View,
    bias: View | None,
    out: View,
    epilogue: Epilogue,
    *,
    fast: bool = False,
) -> None:
    """`out = epilogue(a @ b)`. With `fast`, floats are multiplied as 16-bit integers."""
    if out.size == 0:
        return
    depth, floats = a.shape[1], a.dtype.kind == "f"
    if depth == 0:
        epilogue.apply(program, program.constant(np.zeros((), out.dtype)), bias, out)
    elif floats and fast:
        _in_blocks(program, fast_gemm.FastProduct(program, a, b), np.float32, bias, out, epilogue)
    elif floats:
        _float_gemm(program, a, b, bias, out, epilogue)
    else:
        _integer_gemm(program, a, b, bias, out, epilogue)


def _float_gemm(program: Program, a: View, b: View, bias: View | None, out: View, epilogue: Epilogue) -> None:
    def product(rows: slice, columns: slice, sums: View) -> None:
        vector.float_matmul(program, a[rows], b[:, columns], None, sums)

    if epilogue.beta == 0 and (epilogue.alpha == 1 or bias is None):
        vector.float_matmul(
            program, a, b, bias, out, finish=lambda x: epilogue.activate(times(epilogue.alpha, x))
        )
    else:
        _in_blocks(program, product, np.float32, bias, out, epilogue)


def _integer_gemm(
    program: Program, a: View, b: View, bias: View | None, out: View, epilogue: Epilogue
) -> None:
    def product(rows: slice, columns: slice, sums: View) -> None:
        matmul(program, a[rows], b[:, columns], None, sums, requantization=Requantization())

    alpha, relu = epilogue.alpha, epilogue.activation == ActivationType.RELU
    # The requantizer multiplies by a whole number exactly only while the product stays below 2**30.
    largest = alpha * a.shape[1] * np.iinfo(a.dtype).min * np.iinfo(b.dtype).min
    requantizes = out.dtype == np.int8 and bias is None and alpha > 0 and (largest < 1 << 30 or alpha < 1)
    if out.dtype == np.int32 and epilogue == Epilogue():
        matmul(program, a, b, bias, out, requantization=Requantization())
    elif requantizes and epilogue.beta == 0:
        requantization = Requantization(rescale=alpha, clamp=(0 if relu else -128, 127))
        matmul(program, a, b, None, out, requantization=requantization)
    else:
        _in_blocks(program, product, np.int32, bias, out, epilogue)


def _in_blocks(
    program: Program, product: _Product, dtype: type, bias: View | None, out: View, epilogue: Epilogue
) -> None:
    if epilogue == Epilogue() and bias is None and out.dtype == dtype:
        for rows, columns in _blocks(out):
            product(rows, columns, out[rows, columns])
        return
    buffer = program.temporary([min(out.size, _BLOCK_SIDE**2)], dtype)
    for rows, columns in _blocks(out):
        sums = View.packed(buffer.space, buffer.address, out[rows, columns].shape, dtype)
        product(rows, columns, sums)
        epilogue.apply(program, sums, bias and bias[columns], out[rows, columns])


def _blocks(out: View) -> Iterator[tuple[slice, slice]]:
    """Square where the matrix allows, since a square block fetches the least of both operands."""
    height, width = out.shape
    across = min(width, _BLOCK_SIDE * max(_BLOCK_SIDE // height, 1))
    for (rows,), (columns,) in itertools.product(
        copy.tiles([height], _BLOCK_SIDE**2 // across), copy.tiles([width], across)
    ):
        yield rows, columns
