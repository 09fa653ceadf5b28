"""Formulas mean what NumPy's do, take no more steps than they need, and are refused if they cannot fit."""

import functools
import operator

import numpy as np
import pytest
from hypothesis import given, settings

from polaris.compiler.codegen import vector
from polaris.compiler.codegen.vector.assembler import assemble
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.expression.terms import Input
from polaris.isa import Load, Space
from polaris_sim import golden
from tests.support.cases import assert_exact, pick, rngs, tame, wild
from tests.support.kernel_rig import Rig

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TABLES = tame(np.random.default_rng(0), (3, 256), np.int32)
RELATIONS = [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne]


def choosing(relation, where):
    return lambda a, b: where(relation(a, b), b, a + a)


# Each is an operation on values and the same on arrays. Either operand may be a number.
SHARED = [
    *((op, op) for op in (operator.add, operator.sub, operator.mul)),
    (f.minimum, np.minimum),
    (f.maximum, np.maximum),
    *((choosing(relation, f.where), choosing(relation, np.where)) for relation in RELATIONS),
]
ON_INTEGERS = [
    *((op, op) for op in (operator.and_, operator.or_, operator.xor)),
    (lambda a, b: f.rounding_shift(a + b, 3), lambda a, b: golden.rounding_shift(a + b, 3).astype(np.int32)),
    (
        lambda a, b: f.doubling_high_mul(a - b, a),
        lambda a, b: golden.doubling_high_mul(a - b, a).astype(np.int32),
    ),
    (lambda a, b: f.look_up(TABLES[0], a ^ b), lambda a, b: TABLES[0][(a ^ b) & 255]),
]


def steps_of(formula, count, is_float):
    return len(assemble({3: formula(*(f.Scalar(Input(at), is_float) for at in range(count))).node}).steps)


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
@settings(max_examples=80)
@given(rng=rngs)
def test_random_formulas(m64, dtype, rng):
    """Each operation takes two of the last three results or numbers, so that many are shared."""
    choices = SHARED + ON_INTEGERS * (dtype is np.int32)
    number = dtype(pick(rng, [0, 1, -1, 3, wild(rng, (), dtype)]))
    recipe = [
        (pick(rng, choices), *pick(rng, [(-1, -1), *[rng.permutation(4)[:2] - 4] * 5])) for _ in range(6)
    ]

    def evaluate(side, *values):
        for pair, first, second in recipe:
            operands = [number, *values[-3:]]
            values = (*values, pair[side](operands[first], operands[second]))
        return values[-1]

    rig, arrays = Rig(m64), wild(rng, (3, 75), dtype)
    out = rig.place(arrays[0])
    vector.elementwise(rig.program, functools.partial(evaluate, 0), [*map(rig.place, arrays)], out)
    assert_exact(rig.run(out), evaluate(1, *arrays), signed_zeros=False)


@pytest.mark.parametrize(
    ("formula", "count", "is_float", "steps"),
    [
        (lambda x: x * 3 + 1, 1, True, 1),
        (lambda x: (x - 5) * 3, 1, False, 1),
        (lambda x: f.scale(x, 0.3) + 7, 1, False, 1),
        (lambda a, b: a + b, 2, True, 2),
        (lambda a, b: f.look_up(TABLES[0], a) < f.look_up(TABLES[1], b), 2, False, 2),
        (lambda a, b: f.scale(f.look_up(TABLES[0], a) + f.look_up(TABLES[1], b), 0.3) + 7, 2, False, 3),
        (functions.tanh, 1, True, 17),
    ],
)
def test_steps_are_fused(formula, count, is_float, steps):
    assert steps_of(formula, count, is_float) == steps


def many_values(x):
    values = [x * factor for factor in range(2, 9)]
    return sum(values) ^ functools.reduce(operator.or_, values)


@pytest.mark.parametrize(
    ("formula", "error", "message"),
    [
        (many_values, ValueError, "5 values"),
        (lambda x: functools.reduce(lambda x, _: x * x, range(64), x), ValueError, "64 steps"),
        (lambda x: sum(f.look_up(table, x) for table in TABLES), ValueError, "2 tables"),
        (lambda x: x if x > 0 else -x, TypeError, "cannot branch"),
        (lambda x: x * 0.5, TypeError, "use to_float"),
        (lambda x: x + f.to_float(x), TypeError, "use to_float"),
        (lambda x: f.rounding_shift(f.to_float(x), 1), TypeError, "takes an integer"),
    ],
)
def test_a_formula_that_cannot_run_says_why(formula, error, message):
    with pytest.raises(error, match=message):
        steps_of(formula, 1, False)


def test_programs_and_tables_are_loaded_again_only_once_they_are_displaced(m16):
    def chained(table, length):
        return lambda x: functools.reduce(lambda x, _: f.look_up(table, x), range(length), x)

    rig, expected = Rig(m16), np.arange(40, dtype=np.int32)
    view = rig.place(expected)
    for table, length in [(0, 20), (1, 20), (0, 20), (2, 30), (0, 20), (1, 20)]:
        vector.elementwise(rig.program, chained(TABLES[table], length), [view], view)
        expected = functools.reduce(lambda x, _, at=table: TABLES[at][x & 255], range(length), expected)
    spaces = [command.space for _, command in rig.program.jobs[0].commands if isinstance(command, Load)]
    assert (spaces.count(Space.VECTOR_TABLE), spaces.count(Space.VECTOR_PROGRAM)) == (4, 5)
    assert_exact(rig.run(view), expected)
