"""The intermediate representation (IR): what front ends and `ops` build, and the compiler takes.

    x = ir.input((1, 8, 8, 4), np.int8)
    y = ir.elementwise(lambda value: value * 2, [x[:, ::2]], np.int8, saturate=True)
    graph = ir.Graph.of([x], [y])

`operators` has the few that the compiler knows. `library` builds larger ones out of those.
"""

from polaris.ir.builder import (
    concatenate,
    constant,
    convolution,
    copy,
    dequantize,
    elementwise,
    full,
    gather,
    input,
    pad,
    pool,
    product,
    quantize,
    read_state,
    reduce,
    softmax,
    stack,
    table,
    write_state,
)
from polaris.ir.graph import Graph
from polaris.ir.layer import Layer, labelled
from polaris.ir.node import Node
from polaris.ir.operators import Combine, State
from polaris.ir.requantization import Requantization
from polaris.ir.window import Window, WindowAxis

__all__ = [
    "Combine",
    "Graph",
    "Layer",
    "Node",
    "Requantization",
    "State",
    "Window",
    "WindowAxis",
    "concatenate",
    "constant",
    "convolution",
    "copy",
    "dequantize",
    "elementwise",
    "full",
    "gather",
    "input",
    "labelled",
    "pad",
    "pool",
    "product",
    "quantize",
    "read_state",
    "reduce",
    "softmax",
    "stack",
    "table",
    "write_state",
]
