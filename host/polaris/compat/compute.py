"""The Polaris calls that compute."""

import ctypes
import math
from typing import Any

import numpy as np

from polaris import _check as check
from polaris._enums import ActivationType, DataType, ElementWiseType, TransType
from polaris._errors import NotSupportedError
from polaris._pointer import Pointer, locate
from polaris.compat import formulas
from polaris.compat.repeatable import repeatable
from polaris.compiler.overlap import require_apart
from polaris.compiler.view import View
from polaris.ir import Node
from polaris.ir.library.epilogue import Epilogue
from polaris.ir.library.layers import Arithmetic
from polaris.runtime.products import multiply
from polaris.runtime.runtime import Runtime

_Type = DataType | int | str


class ComputeCalls:
    """Matrices are row-major. `beta = 0` means that the destination is not read.

    Floats are computed in float32. Integers are computed in wrapping int32, and saturate when stored.
    """

    _runtime: Runtime

    @repeatable
    def gemm(
        self,
        trans_a: TransType | int | str,
        trans_b: TransType | int | str,
        m: int,
        n: int,
        k: int,
        alpha: float,
        a: Pointer,
        type_a: _Type,
        lda: int,
        b: Pointer,
        type_b: _Type,
        ldb: int,
        beta: float,
        c: Pointer,
        type_c: _Type,
        ldc: int,
        bias: Pointer | None = None,
        activation: ActivationType | int | str = ActivationType.NO_ACTIVATION,
        *,
        precision: str = "ieee",
    ) -> None:
        """`c = activation(alpha * op(a) @ op(b) + beta * c + bias)`, an m x n matrix of sums of `k` terms.

        Leading dimensions count elements, and 0 means packed. `bias` has `n` elements of `type_c`.
        `precision="fast"` multiplies floats as 16-bit integers, on the systolic array.
        """
        m, n, k = _count("m", m), _count("n", n), _count("k", k)
        a_layout = _matrix("a", (m, k), type_a, lda, trans_a)
        b_layout = _matrix("b", (k, n), type_b, ldb, trans_b)
        c_layout = _matrix("c", (m, n), type_c, ldc, TransType.NO_TRANS)
        kinds = a_layout.dtype.kind + b_layout.dtype.kind + c_layout.dtype.kind
        if kinds not in ("fff", "iii", "iif"):
            raise NotSupportedError(
                f"type_a, type_b and type_c are {a_layout.dtype}, {b_layout.dtype} and {c_layout.dtype}: "
                "the inputs must be both integers or both floats, and floats give floats"
            )
        epilogue = Epilogue(
            _scalar("alpha", alpha, c_layout),
            _scalar("beta", beta, c_layout),
            _activation("activation", activation, c_layout),
        )
        fast = check.choice("precision", precision, ("ieee", "fast")) == "fast"
        left, right = self._locate("a", a, a_layout), self._locate("b", b, b_layout)
        result = self._locate("c", c, c_layout)
        offsets = (
            None if bias is None else self._locate("bias", bias, View.packed(None, 0, [n], result.dtype))
        )
        require_apart("c", result, a=left, b=right, bias=offsets)
        multiply(self._runtime, left, right, offsets, result, Arithmetic(result.dtype, epilogue), fast=fast)

    def fully_connected(
        self, m: int, n: int, k: int, a: Pointer, b: Pointer, c: Pointer, bias: Pointer | None = None
    ) -> None:
        """`c = a @ b.T + bias` in float32, for an m x k `a` and an n x k `b`."""
        fp32 = DataType.FP32
        self.gemm(
            TransType.NO_TRANS, TransType.TRANS, m, n, k, 1, a, fp32, 0, b, fp32, 0, 0, c, fp32, 0, bias
        )

    @repeatable
    def activation(
        self,
        type: ActivationType | int | str,
        length: int,
        alpha: float,
        src: Pointer,
        beta: float,
        dest: Pointer,
        *,
        dtype: _Type = DataType.FP32,
    ) -> None:
        """`dest = alpha * f(src) + beta * dest`, over `length` elements."""
        layout = _vector(length, dtype)
        function = _activation("type", type, layout)
        alpha, beta = _scalar("alpha", alpha, layout), _scalar("beta", beta, layout)
        source, destination = self._locate("src", src, layout), self._locate("dest", dest, layout)
        require_apart("dest", destination, in_place=True, src=source)
        self._runtime.compute(formulas.activation, [destination], function, alpha, source, beta, destination)

    @repeatable
    def deactivation(
        self,
        type: ActivationType | int | str,
        length: int,
        alpha: float,
        src: Pointer,
        src_diff: Pointer,
        dest: Pointer | None,
        beta: float,
        dest_diff: Pointer,
        *,
        dtype: _Type = DataType.FP32,
    ) -> None:
        """`dest_diff = alpha * src_diff * slope + beta * dest_diff`: the backward pass of `activation`.

        `src` is the forward output and `src_diff` its gradient. Every slope follows from that output, so
        `dest`, the forward input, is not read and may be None.
        """
        layout = _vector(length, dtype)
        function = _activation("type", type, layout)
        alpha, beta = _scalar("alpha", alpha, layout), _scalar("beta", beta, layout)
        y, dy = self._locate("src", src, layout), self._locate("src_diff", src_diff, layout)
        x = None if dest is None else self._locate("dest", dest, layout)
        dx = self._locate("dest_diff", dest_diff, layout)
        require_apart("dest_diff", dx, in_place=True, src=y, src_diff=dy, dest=x)
        self._runtime.compute(formulas.deactivation, [dx], function, alpha, y, dy, beta, dx)

    @repeatable
    def eltwise(
        self,
        type: ElementWiseType | int | str,
        length: int,
        alpha0: float,
        a: Pointer,
        alpha1: float,
        b: Pointer,
        beta: float,
        c: Pointer,
        *,
        dtype: _Type = DataType.FP32,
    ) -> None:
        """`c = op(alpha0 * a, alpha1 * b) + beta * c`, over `length` elements."""
        layout = _vector(length, dtype)
        operation = check.member("type", type, ElementWiseType)
        alpha0, alpha1 = _scalar("alpha0", alpha0, layout), _scalar("alpha1", alpha1, layout)
        beta = _scalar("beta", beta, layout)
        left, right = self._locate("a", a, layout), self._locate("b", b, layout)
        result = self._locate("c", c, layout)
        require_apart("c", result, in_place=True, a=left, b=right)
        self._runtime.compute(
            formulas.eltwise, [result], operation, alpha0, left, alpha1, right, beta, result
        )

    elementwise = eltwise

    @repeatable
    def transpose(self, m: int, n: int, src: Pointer, dest: Pointer, *, dtype: _Type = DataType.FP32) -> None:
        """Writes the m x n matrix `src` to `dest` as n x m."""
        m, n, element = _count("m", m), _count("n", n), check.dtype("dtype", dtype)
        source = self._locate("src", src, View.packed(None, 0, (m, n), element))
        destination = self._locate("dest", dest, View.packed(None, 0, (n, m), element))
        require_apart("dest", destination, src=source)
        self._runtime.compute(Node.transpose, [destination], source, (1, 0))

    def _locate(self, name: str, pointer: Pointer, layout: View) -> View:
        return locate(name, pointer, self._runtime, layout)


def _count(name: str, value: Any) -> int:
    return check.integer(name, value, 0, check.MAX_ELEMENTS)


def _data_type(name: str, value: Any) -> np.dtype:
    return check.dtype(name, value, check.DTYPES[: len(DataType)])


def _vector(length: Any, dtype: Any) -> View:
    return View.packed(None, 0, [_count("length", length)], _data_type("dtype", dtype))


def _matrix(name: str, shape: tuple[int, int], data_type: Any, leading: Any, trans: Any) -> View:
    """The layout of `op(matrix)`, which has `shape`."""
    dtype = _data_type(f"type_{name}", data_type)
    order = -1 if check.member(f"trans_{name}", trans, TransType) else 1
    columns = shape[::order][1]
    pitch = _count(f"ld{name}", leading) or columns
    if pitch < columns:
        raise check.refuse(f"ld{name}", f"0 or at least {columns}, the length of a stored row", leading)
    return View(None, 0, shape, (pitch * dtype.itemsize, dtype.itemsize)[::order], dtype)


def _scalar(name: str, value: Any, result: View) -> float:
    """A scalar as the C API takes it: a float32."""
    scalar = ctypes.c_float(check.real(name, value)).value
    if result.dtype.kind != "f" and not math.isfinite(scalar):
        raise check.refuse(name, "finite for an integer result", value)
    return scalar


def _activation(name: str, value: Any, result: View) -> ActivationType:
    function = check.member(name, value, ActivationType)
    if result.dtype.kind != "f" and function not in (ActivationType.NO_ACTIVATION, ActivationType.RELU):
        raise NotSupportedError(f"{name} is {function.name}, but {result.dtype} takes no activation but RELU")
    return function
