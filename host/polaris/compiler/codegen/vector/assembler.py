"""Turns expression graphs into the vector engine's steps, and gives each result a register."""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from polaris.ir.expression.terms import (
    Carried,
    Constant,
    Formed,
    Input,
    Merged,
    Selected,
    Shifted,
    TablePage,
    Term,
)
from polaris.isa.vector import PROGRAM_STEPS, REGISTERS, TABLE_PAGES, Factor, Form, Merge, Step

_FLOAT_FORMS = {Form.FLOAT_MULTIPLY, Form.TO_FLOAT, Form.TO_INTEGER, Form.FLOOR}
_COMMUTING_FORMS = {Form.MULTIPLY, Form.MULTIPLY_HIGH, Form.FLOAT_MULTIPLY}
_ZERO, _ONE = Constant(0), Constant(1)

_CARRIED_REGISTER = 0


@dataclass(frozen=True)
class Routine:
    """A vector program, not yet placed in the engine. A look-up's `b_constant` is an index into `tables`."""

    steps: tuple[Step, ...]
    loop: range
    """The steps that run for every tap."""
    tables: tuple[bytes, ...]
    holds: bool = False

    @property
    def uses_floats(self) -> bool:
        return any(step.merges_floats or step.form in _FLOAT_FORMS for step in self.steps)

    @property
    def loop_sweeps(self) -> int:
        return len(self.loop) - self.holds

    @property
    def accumulates(self) -> bool:
        step = self.steps[self.loop[-1]]
        return self.loop_sweeps == 1 and step.loads and step.b_from != Factor.REGISTER and not step.stores


def assemble(results: Mapping[int, Term]) -> Routine:
    """A program that stores each node in its stream."""
    return _straight(_Formulas(results))


class _Formulas(dict[int, Term]):
    """Equal if their graphs have one structure. An unrolled loop builds each formula anew in every turn."""

    @functools.cached_property
    def _structure(self) -> tuple[object, ...]:
        numbers: dict[Term, int] = {}
        terms: list[object] = []

        def number(term: Term) -> int:
            if term not in numbers:
                terms.append(
                    (type(term), *(number(x) if isinstance(x, Term) else x for x in vars(term).values()))
                )
                numbers[term] = len(numbers)
            return numbers[term]

        return *((stream, number(term)) for stream, term in self.items()), *terms

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Formulas) and self._structure == other._structure

    def __hash__(self) -> int:  # pyright: ignore[reportIncompatibleVariableOverride]
        return hash(self._structure)


@functools.lru_cache(maxsize=256)
def _straight(results: _Formulas) -> Routine:
    writer = _Writer()
    writer.write(results)
    return Routine(tuple(writer.steps), range(len(writer.steps)), tuple(writer.tables))


def assemble_loop(start: Term, update: Term, results: Mapping[int, Term], held: int | None = None) -> Routine:
    """A program that carries `start`, replaces it by `update` for every tap, and then stores `results`.

    The stream `held` is read once for a whole strip. `update` must use it only as a factor.
    """
    writer = _Writer()
    writer.write({None: start})
    first = len(writer.steps)
    if held is not None:
        writer.steps.append(Step(loads=True, source=held))
    writer.write({None: update}, held)
    loop = range(first, len(writer.steps))
    writer.write(results)
    return Routine(tuple(writer.steps), loop, tuple(writer.tables), held is not None)


class _Operation(NamedTuple):
    """A step whose operands are still nodes."""

    step: Step
    a: Term
    b: Term = _ONE
    c: Term = _ZERO


class _Fuser:
    """Covers a graph with as few steps as it can, and puts them in an order that needs few registers."""

    def __init__(self, roots: Sequence[Term], held: int | None) -> None:
        self._held = held
        self._uses = Counter[Term]()
        self._depths: dict[Term, int] = {}
        self._done: set[Term] = set()
        self.operations: list[tuple[Term, _Operation]] = []
        for root in roots:
            self._visit(root)
        for root in roots:
            self._schedule(root)

    def is_held(self, node: Term) -> bool:
        return isinstance(node, Input) and node.stream == self._held

    def in_registers(self, operation: _Operation) -> list[Term]:
        """The operands that a step can take from nowhere else."""
        _, a, b, c = operation
        direct = (
            isinstance(a, Input) or a is _ZERO,
            isinstance(b, Constant | TablePage) or self.is_held(b),
            isinstance(c, Constant),
        )
        return [node for node, is_direct in zip((a, b, c), direct, strict=True) if not is_direct]

    def _visit(self, node: Term) -> None:
        self._uses[node] += 1
        if node not in self._depths:
            for operand in node.operands:
                self._visit(operand)
            self._depths[node] = 1 + max((self._depths[operand] for operand in node.operands), default=0)

    def _schedule(self, node: Term) -> None:
        if node in self._done:
            return
        self._done.add(node)
        operation = self._cover(node)
        for operand in sorted(self.in_registers(operation), key=lambda operand: -self._depths[operand]):
            if not isinstance(operand, Carried):
                self._schedule(operand)
        self.operations.append((node, operation))

    def _cover(self, node: Term) -> _Operation:
        """The one step that gives `node`, taking in the operands that nothing else needs."""
        match node:
            case Merged():
                node = node.mirrored() if self._fit(node.c) > self._fit(node.x) else node
                inner = self._inner(node.x, Shifted, Formed)
                step = replace(
                    inner.step, merge=node.merge, merges_floats=node.floats, relations=node.relations
                )
                return inner._replace(step=step, c=node.c)
            case Shifted(x, bits):
                inner = self._inner(x, Formed)
                return inner._replace(step=replace(inner.step, shift=bits))
            case Formed(form, a, b):
                turn = form in _COMMUTING_FORMS and self._factor_cost(a) < self._factor_cost(b)
                return _Operation(Step(form=form), *((b, a) if turn else (a, b)))
            case Selected(condition, a, c):
                return _Operation(Step(merge=Merge.SELECT), a, condition, c)
            case Constant():
                return _Operation(Step(), _ZERO, _ZERO, node)
        return _Operation(Step(), node)

    def _inner(self, node: Term, *kinds: type) -> _Operation:
        fuses = isinstance(node, kinds) and self._uses[node] == 1
        return self._cover(node) if fuses else _Operation(Step(), node)

    def _fit(self, node: Term) -> int:
        """How much better `node` does as the `x` of a merge than as its `c`."""
        if isinstance(node, Shifted | Formed) and self._uses[node] == 1:
            return 2
        return isinstance(node, Input) - isinstance(node, Constant)

    def _factor_cost(self, node: Term) -> int:
        """How much worse `node` does as the `b` of a product than as its `a`."""
        return -1 if isinstance(node, Constant) or self.is_held(node) else isinstance(node, Input)


class _Writer:
    """Collects a routine's steps, one stretch at a time. Only the carried register outlives a stretch."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.tables: list[bytes] = []

    def write(self, results: Mapping[int | None, Term] | Mapping[int, Term], held: int | None = None) -> None:
        """Adds steps that put each node in its stream, or for None in the carried register."""
        fuser = _Fuser(list(results.values()), held)
        reads = Counter(node for _, operation in fuser.operations for node in fuser.in_registers(operation))
        registers: dict[Term, int] = {node: _CARRIED_REGISTER for node in reads if isinstance(node, Carried)}
        for node, operation in fuser.operations:
            step = self._with_operands(operation, registers, fuser)
            for operand in fuser.in_registers(operation):
                reads[operand] -= 1
                if not reads[operand]:
                    del registers[operand]
            targets = [target for target, result in results.items() if result is node]
            if reads[node] or len(targets) > 1:
                register = _free_register(registers)
                self.steps.append(replace(step, result_register=register))
                step = Step(a_register=register)
                if reads[node]:
                    registers[node] = register
            for target in targets:
                if target is None:
                    self.steps.append(replace(step, result_register=_CARRIED_REGISTER))
                else:
                    self.steps.append(replace(step, stores=True, target=target))
        if len(self.steps) > PROGRAM_STEPS or len(self.tables) > TABLE_PAGES:
            raise ValueError(
                f"a vector program can have {PROGRAM_STEPS} steps and {TABLE_PAGES} tables, "
                f"and this has {len(self.steps)} and {len(self.tables)}; split the formula"
            )

    def _with_operands(self, operation: _Operation, registers: dict[Term, int], fuser: _Fuser) -> Step:
        step, a, b, c = operation
        if isinstance(a, Input):
            step = replace(step, loads=True, source=a.stream)
        elif a is not _ZERO:
            step = replace(step, a_register=registers[a])

        if isinstance(b, Constant):
            step = replace(step, b_constant=b.word)
        elif isinstance(b, TablePage):
            if b.words not in self.tables:
                self.tables.append(b.words)
            step = replace(step, b_constant=self.tables.index(b.words))
        elif fuser.is_held(b):
            step = replace(step, b_from=Factor.HELD)
        else:
            step = replace(step, b_from=Factor.REGISTER, b_register=registers[b])

        if isinstance(c, Constant):
            return replace(step, c_constant=c.word)
        return replace(step, c_from_register=True, c_register=registers[c])


def _free_register(registers: dict[Term, int]) -> int:
    free = set(range(REGISTERS)) - set(registers.values())
    if not free:
        raise ValueError(f"a vector program can keep {REGISTERS} values at a time; split the formula")
    return min(free)
