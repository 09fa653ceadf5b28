"""Works an expression out on the host, bit for bit as the lanes would, to fill a table with it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris.ir import fixed_point
from polaris.ir.expression.expression import Expression
from polaris.ir.expression.terms import Constant, Formed, Input, Merged, Selected, Shifted, TablePage, Term
from polaris.isa.vector import Form, Merge, Relation

_Words = NDArray[np.int32]
_WORD = np.iinfo(np.int32)

_MERGES: dict[Merge, Any] = {
    Merge.ADD: np.add,
    Merge.SUBTRACT: np.subtract,
    Merge.SUBTRACT_FROM: lambda x, c: c - x,
    Merge.MINIMUM: np.minimum,
    Merge.MAXIMUM: np.maximum,
    Merge.AND: np.bitwise_and,
    Merge.OR: np.bitwise_or,
    Merge.XOR: np.bitwise_xor,
}


@np.errstate(all="ignore")
def evaluate(expression: Expression, *inputs: NDArray[Any]) -> NDArray[Any]:
    """int32 or float32, for inputs of one axis."""
    words: dict[Term, _Words] = {}
    for term in expression.terms():
        operands = [words[operand] for operand in term.operands]
        match term:
            case Input(stream):
                x = inputs[stream]
                result = x.astype(np.float32) if x.dtype.kind == "f" else x
            case Constant(word):
                result = np.array([word], np.uint32)
            case TablePage(page):
                result = np.frombuffer(page, np.int32)
            case Formed(form):
                result = _formed(form, *operands)
            case Shifted(_, bits):
                result = fixed_point.rounding_shift(operands[0], bits)
            case Merged():
                result = _merged(term, *operands)
            case Selected():
                result = np.where(operands[0] & 1, operands[1], operands[2])
            case _:
                raise TypeError(f"{type(term).__name__} has no value outside a reduction")
        words[term] = result.view(np.int32) if result.dtype == np.float32 else result.astype(np.int32)
    return words[expression.root].view(expression.dtype)


def _formed(form: Form, a: _Words, b: _Words) -> NDArray[Any]:
    real = a.view(np.float32)
    match form:
        case Form.MULTIPLY:
            return a * b
        case Form.MULTIPLY_HIGH:
            return fixed_point.doubling_high_mul(a, b)
        case Form.LOOK_UP:
            return b[a & 0xFF]
        case Form.HEADROOM:
            _, length = np.frexp(a.view(np.uint32).astype(np.float64))
            return np.int64(1) << (32 - length.astype(np.int64))
        case Form.FLOAT_MULTIPLY:
            return real * b.view(np.float32)
        case Form.TO_FLOAT:
            return a.astype(np.float32)
        case Form.TO_INTEGER:
            return np.nan_to_num(real.astype(np.float64)).clip(_WORD.min, _WORD.max).astype(np.int64)
        case Form.FLOOR:
            return np.floor(real)


def _merged(term: Merged, x: NDArray[Any], c: NDArray[Any]) -> NDArray[Any]:
    if term.floats:
        x, c = x.view(np.float32), c.view(np.float32)
    if term.merge != Merge.COMPARE:
        return _MERGES[term.merge](x, c)
    orders = [int(relation) for relation in (Relation.LESS, Relation.EQUAL, Relation.GREATER)]
    return (np.select([x < c, x == c, x > c], orders, int(Relation.UNORDERED)) & int(term.relations)) != 0
