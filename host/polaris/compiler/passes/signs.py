"""Reads past a change from uint8 to int8 or back: the array takes either, given the zero point."""

from dataclasses import replace

import numpy as np

from polaris.ir import Graph, Node
from polaris.ir.operators import Table, Weighted


def skip_sign_flips(graph: Graph) -> Graph:
    return graph.rewrite(_skipped)


def _skipped(node: Node, original: Node) -> Node:
    if not isinstance(operator := node.operator, Weighted) or not _only_flips_sign(node.inputs[0]):
        return node
    (stored,) = node.inputs[0].inputs
    zero = operator.requantization.input_zero + (128 if stored.dtype == np.uint8 else -128)
    requantization = replace(operator.requantization, input_zero=zero)
    return Node.of(replace(operator, requantization=requantization), stored, *node.inputs[1:])


def _only_flips_sign(node: Node) -> bool:
    return (
        isinstance(node.operator, Table)
        and {node.dtype.str, node.inputs[0].dtype.str} == {"|i1", "|u1"}
        and np.array_equal(node.operator.entries.view(np.uint8), np.arange(256) ^ 0x80)
    )
