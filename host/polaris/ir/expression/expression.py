"""A formula as data, so that an operator can hold it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from polaris.ir.expression.formula import Scalar
from polaris.ir.expression.terms import Input, Term

Formula = Callable[..., Scalar]
"""Takes a `Scalar` for each input."""


def unchanged(x: Scalar) -> Scalar:
    return x


@dataclass(frozen=True, eq=False)
class Expression:
    """The terms that a formula built. Calling it builds them again, on other inputs."""

    root: Term
    is_float: bool
    inputs_are_float: tuple[bool, ...]

    @staticmethod
    def trace(formula: Formula, dtypes: Sequence[np.dtype]) -> "Expression":
        kinds = tuple(dtype.kind == "f" for dtype in dtypes)
        result = formula(*(Scalar(Input(at), is_float) for at, is_float in enumerate(kinds)))
        return Expression(result.node, result.is_float, kinds)

    @property
    def dtype(self) -> np.dtype:
        """What a lane holds the result as."""
        return np.dtype(np.float32 if self.is_float else np.int32)

    def require_types(self, inputs: Sequence[np.dtype], result: np.dtype) -> None:
        if tuple(dtype.kind == "f" for dtype in inputs) != self.inputs_are_float:
            raise TypeError(f"the formula does not take {', '.join(map(str, inputs))}")
        if self.is_float != (result.kind == "f"):
            raise TypeError(f"the formula's result cannot be stored as {result}; convert it first")

    def terms(self) -> Iterator[Term]:
        """Each once, after its operands."""
        seen: set[Term] = set()

        def visit(term: Term) -> Iterator[Term]:
            if term not in seen:
                seen.add(term)
                for operand in term.operands:
                    yield from visit(operand)
                yield term

        return visit(self.root)

    def __call__(self, *inputs: Scalar) -> Scalar:
        built: dict[Term, Term] = {}
        for term in self.terms():
            operands = {name: built[field] for name, field in vars(term).items() if isinstance(field, Term)}
            built[term] = inputs[term.stream].node if isinstance(term, Input) else replace(term, **operands)
        return Scalar(built[self.root], self.is_float)
