"""A formula, or a reduction of one, as commands on arrays that are all in the scratchpad."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from polaris._errors import NotSupportedError
from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.vector.assembler import Routine, assemble, assemble_loop
from polaris.compiler.codegen.vector.loop_nest import LoopNest
from polaris.compiler.view import View
from polaris.ir.expression import formula as f
from polaris.ir.expression.formula import Scalar
from polaris.ir.expression.terms import Carried, Formed, Input, Term
from polaris.isa import CONFIGS, Config
from polaris.isa.vector import STREAMS, Form

Formula: TypeAlias = Callable[..., Any]
"""Takes a `Scalar` for each input, and gives a `Scalar`, or a tuple with one for each output."""

_Item = TypeVar("_Item")


class Reduction(NamedTuple):
    """How terms are combined, in any order, and what to start from on integers and on floats."""

    combine: Callable[[Scalar, Scalar], Scalar]
    integer_identity: int
    float_identity: float


_WORD = np.iinfo(np.int32)

SUM = Reduction(operator.add, 0, 0.0)
PRODUCT = Reduction(operator.mul, 1, 1.0)
MAXIMUM = Reduction(f.maximum, _WORD.min, -math.inf)
MINIMUM = Reduction(f.minimum, _WORD.max, math.inf)


def unchanged(x: Scalar) -> Scalar:
    return x


class Operands(NamedTuple):
    """Views of one shape, whose last `tap_axes` axes are reduced. Along those, only `inputs` move."""

    inputs: Sequence[View]
    outputs: Sequence[View]
    start: View | None = None
    """What a reduction starts from, instead of its identity."""
    tap_axes: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return self.outputs[0].shape

    @property
    def kept(self) -> int:
        """How many axes are not reduced."""
        return len(self.shape) - self.tap_axes

    @property
    def read(self) -> list[View]:
        return [*self.inputs, *([self.start] if self.start else [])]


@dataclass(frozen=True)
class Task:
    """`outputs = finish(reduction of term(*inputs))`, or without a reduction `outputs = term(*inputs)`."""

    term: Formula
    reduction: Reduction | None = None
    finish: Formula = unchanged
    clamp: tuple[int, int] | None = None
    """Limits what is stored in outputs narrower than a word. Without it, they wrap."""
    extras: int = 0
    """How many inputs, the last ones, go to `finish` after the total, instead of to `term`."""
    _routines: dict[Any, Routine] = field(default_factory=dict, init=False)

    @functools.cached_property
    def unfinished(self) -> "Task":
        """The task that stores the reduction as it is, for a later one to start from."""
        return replace(self, finish=lambda total, *extras: total, clamp=None)

    def split(self, inputs: Sequence[_Item]) -> tuple[Sequence[_Item], Sequence[_Item]]:
        """The inputs of `term`, and those of `finish`."""
        return inputs[: len(inputs) - self.extras], inputs[len(inputs) - self.extras :]

    def term_dtype(self, inputs: Sequence[View]) -> type:
        term = self.term(*(_input(0, view) for view in self.split(inputs)[0]))
        return np.float32 if term.is_float else np.int32

    def plan(self, config: Config, operands: Operands) -> "Plan":
        """The quickest way to run the task."""
        inputs, outputs, start, tap_axes = operands
        views = [*inputs, *([start] if start and start is not outputs[0] else []), *outputs]
        if len(views) > STREAMS:
            raise ValueError(f"a vector program can have {STREAMS} operands, not {len(views)}")
        routine = self._routine(operands, len(views), None)
        floating = routine.uses_floats or any(view.dtype == np.float16 for view in views)
        if floating and not config.float_lanes:
            others = " and ".join(name for name, other in CONFIGS.items() if other.float_lanes)
            raise NotSupportedError(
                f"this needs float lanes, which {config.name} leaves out; {others} have them"
            )
        lanes = config.float_lanes if floating else config.vector_lanes
        walk = LoopNest(
            views, tap_axes, range(len(views) - len(outputs), len(views)), lanes, config.bus_bytes
        )
        ways = [(walk, routine)]
        if self.reduction and len(inputs) - self.extras == 2:
            for held in (0, 1):
                if other := walk.holding(held):
                    ways.append((other, self._routine(operands, len(views), held)))
        plans = [Plan(walk, routine, floating, walk.cycles(routine, floating)) for walk, routine in ways]
        return min(plans, key=lambda plan: plan.cycles)

    def emit(self, program: Program, operands: Operands) -> None:
        walk, routine, floating, _ = self.plan(program.config, operands)
        walk.emit(program, routine, floating, self.clamp)

    def _routine(self, operands: Operands, streams: int, held: int | None) -> Routine:
        key = streams, held, operands.start and operands.start.dtype
        if key not in self._routines:
            self._routines[key] = self._assemble(operands, streams, held)
        return self._routines[key]

    def _assemble(self, operands: Operands, streams: int, held: int | None) -> Routine:
        inputs, outputs, start, _ = operands
        factors, extras = self.split([_input(stream, view) for stream, view in enumerate(inputs)])
        term = self.term(*factors)
        if self.reduction is None:
            return assemble(_results(term, outputs, streams))
        combine, *identities = self.reduction
        identity = f.constant(identities[term.is_float], is_float=term.is_float)
        carried = Scalar(Carried(), term.is_float)
        return assemble_loop(
            (_input(len(inputs), start) if start else identity).node,
            combine(carried, term).node,
            _results(self.finish(carried, *extras), outputs, streams),
            held if _is_product_of_inputs(term.node) else None,
        )


class Plan(NamedTuple):
    walk: LoopNest
    routine: Routine
    floating: bool
    cycles: int
    """An estimate."""


def _input(stream: int, view: View) -> Scalar:
    return Scalar(Input(stream), view.dtype.kind == "f")


def _results(values: Scalar | tuple[Scalar, ...], outputs: Sequence[View], streams: int) -> dict[int, Term]:
    """What to store in the last streams."""
    results = {}
    for value, out in zip(values if isinstance(values, tuple) else (values,), outputs, strict=True):
        if value.is_float != (out.dtype.kind == "f"):
            raise TypeError(f"the formula's result cannot be stored as {out.dtype}; convert it first")
        results[streams - len(outputs) + len(results)] = value.node
    return results


def _is_product_of_inputs(node: Term) -> bool:
    match node:
        case Formed(Form.MULTIPLY | Form.FLOAT_MULTIPLY, Input(a), Input(b)):
            return a != b
    return False
