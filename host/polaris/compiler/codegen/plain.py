"""NumPy's element-wise operations on plain arrays, as programs for the vector engine."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from polaris.compiler.codegen import vector
from polaris.compiler.codegen.formulas import Bounds, clip
from polaris.compiler.codegen.program import Program
from polaris.compiler.view import View
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar


def apply(
    program: Program,
    formula: Callable[..., Scalar],
    inputs: list[View],
    out: View,
    bounds: Bounds = (None, None),
) -> None:
    """`out = clip(formula(*inputs))`. An integer wraps to its type before it is clipped."""

    def clipped(*values: Scalar) -> Scalar:
        result = formula(*values)
        if bounds != (None, None) and out.dtype.kind in "iu" and out.dtype.itemsize < 4:
            least, most = np.iinfo(out.dtype).min, np.iinfo(out.dtype).max
            result = (result - least & most - least) + least
        return clip(result, bounds)

    vector.elementwise(program, clipped, inputs, out)


def where(program: Program, condition: View, a: View, b: View, out: View) -> None:
    def select(condition_value: Scalar, a: Scalar, b: Scalar) -> Scalar:
        return f.where(condition_value if condition.dtype == bool else condition_value != 0, a, b)

    vector.elementwise(program, select, [condition, as_bits(a), as_bits(b)], as_bits(out))


def as_bits(view: View) -> View:
    """The same memory as integers, which every lane can move."""
    return replace(view, dtype=np.dtype(f"i{view.dtype.itemsize}"))
