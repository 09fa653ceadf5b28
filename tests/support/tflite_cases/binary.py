"""Operators on two broadcast operands."""

import numpy as np

from tests.support.tflite_cases.draw import case


def _operands(d, **options):
    left, right = d.broadcast_pair(d.shape())
    a, second = d.input(left, *d.type(**options)), d.type(**options)
    b = d.input(right, *second) if d.int(0, 2) else d.constant(d.values(right), *second[1:])
    return [a, b], np.broadcast_shapes(left, right)


@case("ADD", "SUB", "MUL")
def arithmetic(d):
    operands, shape = _operands(d)
    y = d.tensor(shape, *d.type(0.2 if d.name == "MUL" else 0.1))
    d.op(d.name, operands, y, d.name.title(), **d.activation())


@case("MINIMUM", "MAXIMUM")
def choice(d):
    operands, shape = _operands(d)
    d.op(d.name, operands, d.like(operands[0], shape))


@case("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
def comparison(d):
    operands, shape = _operands(d, scale=[0.0002, 0.05][d.int(0, 1)])
    d.op(d.name, operands, d.tensor(shape, bool))
