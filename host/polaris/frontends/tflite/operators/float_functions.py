"""Functions of one float, and of one plain integer."""

import numpy as np

from polaris import ir
from polaris.frontends.tflite import c_library, islands
from polaris.frontends.tflite.call import Call
from polaris.frontends.tflite.checks import INDICES, finite_option, on, same_type
from polaris.frontends.tflite.guards import within_32_bits
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.expression import functions
from polaris.ir.expression.expression import Formula

_EXACT: dict[str, Formula] = {
    "ABS": lambda x: abs(x),
    "NEG": lambda x: -x,
    "SIGN": functions.sign,
    "SQUARE": lambda x: x * x,
    "FLOOR": f.floor,
    "CEIL": functions.ceil,
    "ROUND": functions.round_to_even,
    "RELU": lambda x: f.maximum(x, 0.0),
    "RELU6": lambda x: f.clip(x, 0.0, 6.0),
    "RELU_N1_TO_1": lambda x: f.clip(x, -1.0, 1.0),
    "RELU_0_TO_1": lambda x: f.clip(x, 0.0, 1.0),
}
_APPROXIMATED: dict[str, tuple[Formula, c_library.Function]] = {
    "SQRT": (functions.sqrt, np.sqrt),
    "RSQRT": (functions.rsqrt, c_library.rsqrt),
    "EXP": (functions.exp, c_library.exp),
    "LOG": (functions.log, c_library.log),
    "SIN": (functions.sin, c_library.sin),
    "COS": (functions.cos, c_library.cos),
    "ELU": (functions.elu, c_library.elu),
    "GELU": (functions.gelu, c_library.gelu),
    "TANH": (functions.tanh, c_library.tanh),
    "LOGISTIC": (functions.sigmoid, c_library.logistic),
    "HARD_SWISH": (lambda x: x * (f.clip(x + 3.0, 0.0, 6.0) * (1 / 6)), c_library.hard_swish),
}
"""How the lanes work each out, and how the judge does."""


def _only_input(op: Call) -> Node:
    (x,) = op.operands(1)
    same_type([x, op.output], ("float32", *INDICES))
    return x.node


@translates(*_EXACT, when=on("float32"))
@translates("SIGN", when=on("int32"))
def exact(op: Call) -> Node:
    x = _only_input(op)
    return ir.elementwise(_EXACT[op.name], [x], x.dtype)


@translates("ABS", "NEG", when=on(*INDICES))
def of_integers(op: Call) -> Node:
    return within_32_bits(op, exact(op), lambda x: x == -(1 << 31), [_only_input(op)])


@translates(*_APPROXIMATED, when=on("float32"))
def approximated(op: Call) -> Node:
    x, (on_lanes, on_host) = _only_input(op), _APPROXIMATED[op.name]
    if op.options.get("approximate"):
        on_lanes, on_host = functions.gelu_tanh, c_library.gelu_tanh
    if known := islands.tabulated(x):
        with np.errstate(all="ignore"):
            return known.look_up(on_host(known.entries))
    return ir.elementwise(on_lanes, [x], x.dtype)


@translates("LEAKY_RELU", when=on("float32"))
def leaky_relu(op: Call) -> Node:
    alpha = finite_option(op, "alpha")
    return ir.elementwise(lambda x: f.where(x > 0, x, x * alpha), [_only_input(op)], np.float32)


@translates("LOGICAL_NOT")
def logical_not(op: Call) -> Node:
    (x,) = op.operands(1)
    same_type([x, op.output], ["bool"])
    return ir.elementwise(lambda value: value == 0, [x.node], bool)
