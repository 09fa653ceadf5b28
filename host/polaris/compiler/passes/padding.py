"""Folds padding into the convolution that reads it, since the window generator pads for free."""

from dataclasses import replace

from polaris.ir import Graph, Node, Window
from polaris.ir.operators import Convolution, Padding


def fold_padding(graph: Graph) -> Graph:
    return graph.rewrite(_folded)


def _folded(node: Node, original: Node) -> Node:
    if not isinstance(convolution := node.operator, Convolution):
        return node
    padded, *others = node.inputs
    if not isinstance(padding := padded.operator, Padding) or not padded.inputs[0].size:
        return node
    images, *pixels, channels = padding.widths
    if any((*images, *channels)) or padding.value != convolution.requantization.input_zero:
        return node
    axes = [
        axis._replace(size=axis.size - before - after, before=axis.before + before, after=axis.after + after)
        for axis, (before, after) in zip(convolution.window, pixels, strict=True)
    ]
    return _folded(Node.of(replace(convolution, window=Window(*axes)), *padded.inputs, *others), original)
