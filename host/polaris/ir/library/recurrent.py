"""Recurrent layers. The core cannot loop, so each step through time gets nodes of its own.

What a layer's input adds to its gates does not depend on the state. So callers work that out for all steps
in one product, and only the product with the state is left inside the loop.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from polaris import ir
from polaris._errors import NotSupportedError
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.expression.expression import Formula
from polaris.ir.expression.formula import Scalar

MAX_STEPS = 1024
"""Of one loop. Commands, and the time to compile them, grow with each."""

_Item = TypeVar("_Item")

Step = Callable[..., Sequence[Node]]
"""Takes one step's input and then each state. Gives the next states, of which the first is the output."""


def scan(step: Step, inputs: Node, states: Sequence[Node]) -> tuple[Node, Sequence[Node]]:
    """Steps along the first axis of `inputs`. Gives the outputs along a first axis, and the last states."""
    if not 0 < inputs.shape[0] <= MAX_STEPS:
        raise NotSupportedError(f"over {inputs.shape[0]:,} time steps: it can unroll 1 to {MAX_STEPS:,}")
    outputs = []
    for at in range(inputs.shape[0]):
        states = step(inputs[at], *states)
        outputs.append(states[0])
    return ir.stack(outputs, 0), states


def split(x: Node, count: int) -> list[Node]:
    """Equal parts of the last axis."""
    width = x.shape[-1] // count
    return [x[..., at * width : (at + 1) * width] for at in range(count)]


@dataclass(frozen=True)
class Gates(Generic[_Item]):
    """Something for each of an LSTM's gates, in the order in which their sums lie side by side."""

    input: _Item
    forget: _Item
    output: _Item
    candidate: _Item

    def __iter__(self) -> Iterator[_Item]:
        return iter((self.input, self.forget, self.output, self.candidate))


class LstmCell(NamedTuple):
    """A `Step` in float32, whose states are the hidden one and the cell, each of shape (batch, units).

    Its input has, side by side, what the layer's input adds to the input, forget and output gates and to the
    candidate. A coupled cell has no input gate.
    """

    recurrent: Callable[[Node], Node]
    """What a hidden state adds to the same."""
    gate: Formula = functions.sigmoid
    candidate: Formula = functions.tanh
    squash: Formula = functions.tanh
    """Of the cell, on its way to the output."""
    coupled: bool = False
    """Whether the input gate is 1 less the forget gate."""
    peepholes: Gates[Node | None] = Gates(None, None, None, None)
    """The weights with which gates see the cell. The output gate sees the new one."""
    normalizations: Gates[Callable[[Node], Node] | None] = Gates(None, None, None, None)
    """Of each gate's sum."""
    cell_limit: float | None = None
    projection: Callable[[Node], Node] | None = None

    def __call__(self, given: Node, hidden: Node, cell: Node) -> tuple[Node, Node]:
        names = ("input", "forget", "output", "candidate")[1 if self.coupled else 0 :]
        parts = zip(split(given, len(names)), split(self.recurrent(hidden), len(names)), strict=True)
        sums: dict[str, tuple[Node, Node]] = dict(zip(names, parts, strict=True))

        def gate(name: str, function: Formula, cell: Node) -> Node:
            peephole, normalize = getattr(self.peepholes, name), getattr(self.normalizations, name)
            if peephole is None and normalize is None:
                return _floats(lambda a, b: function(a + b), *sums[name])
            total = _floats(operator.add, *sums[name])
            if peephole is not None:
                total = _floats(lambda total, weight, cell: weight * cell + total, total, peephole, cell)
            return _floats(function, normalize(total) if normalize else total)

        def updated(forget: Scalar, old: Scalar, new: Scalar) -> Scalar:
            total = forget * old + ((1 - forget) * new if self.coupled else new)
            return total if self.cell_limit is None else f.clip(total, -self.cell_limit, self.cell_limit)

        new = gate("candidate", self.candidate, cell)
        if not self.coupled:
            new = _floats(operator.mul, gate("input", self.gate, cell), new)
        cell = _floats(updated, gate("forget", self.gate, cell), cell, new)
        hidden = _floats(lambda gate, cell: self.squash(cell) * gate, gate("output", self.gate, cell), cell)
        return self.projection(hidden) if self.projection else hidden, cell


def _floats(formula: Formula, *inputs: Node) -> Node:
    return ir.elementwise(formula, inputs, np.float32)
