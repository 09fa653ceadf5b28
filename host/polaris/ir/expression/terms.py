"""Expression graphs: what formulas build, and the assembler turns into steps.

Nodes work on 32-bit words and are compared by identity. A step computes `Merged(Shifted(Formed(a, b)), c)`,
or any part of that.
"""

from dataclasses import dataclass

from polaris.isa.vector import Form, Merge, Relation


@dataclass(frozen=True, eq=False)
class Term:
    """A word in every lane."""

    @property
    def operands(self) -> tuple["Term", ...]:
        return tuple(field for field in vars(self).values() if isinstance(field, Term))


@dataclass(frozen=True, eq=False)
class Constant(Term):
    word: int
    """From 0 to 2**32 - 1."""


@dataclass(frozen=True, eq=False)
class TablePage(Term):
    """What `Form.LOOK_UP` takes as its `b`."""

    words: bytes


@dataclass(frozen=True, eq=False)
class Input(Term):
    stream: int


@dataclass(frozen=True, eq=False)
class Carried(Term):
    """A reduction's result so far."""


@dataclass(frozen=True, eq=False)
class Formed(Term):
    form: Form
    a: Term
    b: Term


@dataclass(frozen=True, eq=False)
class Shifted(Term):
    x: Term
    bits: int


@dataclass(frozen=True, eq=False)
class Merged(Term):
    merge: Merge
    x: Term
    c: Term
    floats: bool = False
    relations: int = 0

    def mirrored(self) -> "Merged":
        """The same result, with `x` and `c` changing places."""
        opposites = {Merge.SUBTRACT: Merge.SUBTRACT_FROM, Merge.SUBTRACT_FROM: Merge.SUBTRACT}
        relations, ordered = self.relations, Relation.LESS | Relation.GREATER
        if relations & ordered not in (0, ordered):
            relations ^= ordered
        return Merged(opposites.get(self.merge, self.merge), self.c, self.x, self.floats, relations)


@dataclass(frozen=True, eq=False)
class Selected(Term):
    """`a` where `condition` is 1, and `c` where it is 0."""

    condition: Term
    a: Term
    c: Term
