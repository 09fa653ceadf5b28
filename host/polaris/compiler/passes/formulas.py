"""Joins element-wise formulas of floats, so that what lies between them is never stored.

    a = float(sums);  b = a * scales;  y = b + bias        five steps, in three passes over memory
    y = float(sums) * scales + bias                        three steps, in one

Every step rounds to float32 either way, so the bits are the same.
"""

from dataclasses import replace

import numpy as np

from polaris import ir
from polaris.compiler.codegen.vector.assembler import assemble
from polaris.ir import Graph, Node
from polaris.ir.expression.expression import Expression
from polaris.ir.expression.formula import Scalar
from polaris.ir.layer import joined
from polaris.ir.operators import Elementwise, Reduction
from polaris.isa.vector import STREAMS

_MAX_TERMS = 3
"""A reduction may have only one lane to work with, so it takes in no more than a square or the like."""


def fuse_formulas(graph: Graph) -> Graph:
    """Takes each float formula into the one formula that reads it, if a vector program can hold both."""
    read_once: set[Node] = set()

    def fused(node: Node, original: Node) -> Node:
        if isinstance(node.operator, Reduction) and len(node.inputs) == 1 and node.inputs[0] in read_once:
            return _with_term(node, node.inputs[0]) or node
        if not isinstance(node.operator, Elementwise):
            return node
        for x in node.inputs:
            if x in read_once and x.shape == node.shape:
                node = _with_input(node, x) or node
        if node.dtype == np.float32 and graph.uses(original) == 1:
            read_once.add(node)
        return node

    return graph.rewrite(fused)


def _with_input(node: Node, inner: Node) -> Node | None:
    outside, inside = node.operator, inner.operator
    assert isinstance(outside, Elementwise) and isinstance(inside, Elementwise)
    streams = list(dict.fromkeys(x for x in (*inner.inputs, *node.inputs) if x is not inner))
    if len(streams) >= STREAMS:
        return None

    def formula(*values: Scalar) -> Scalar:
        given = dict(zip(streams, values, strict=True))
        given[inner] = inside.expression(*(given[x] for x in inner.inputs))
        return outside.expression(*(given[x] for x in node.inputs))

    expression = Expression.trace(formula, [x.dtype for x in streams])
    try:
        assemble({len(streams): expression.root})
    except ValueError:  # It has too many steps, registers or tables.
        return None
    with ir.labelled(joined(inner.layer, node.layer)):
        return Node.of(Elementwise(expression, outside.dtype, outside.clamp), *streams)


def _with_term(node: Node, inner: Node) -> Node | None:
    reduction, inside = node.operator, inner.operator
    assert isinstance(reduction, Reduction) and isinstance(inside, Elementwise)
    if [x.dtype for x in inner.inputs] != [np.float32]:
        return None
    term = Expression.trace(lambda x: reduction.term(inside.expression(x)), [inner.dtype])
    if len(list(term.terms())) > _MAX_TERMS:
        return None
    with ir.labelled(joined(inner.layer, node.layer)):
        return Node.of(replace(reduction, term=term), *inner.inputs)
