"""Takes slices from the parts of a concatenation, where nothing needs the whole.

A loop that collects its results, as Keras writes it, builds the whole list anew in each turn:

    list = concatenate(list[:turn], result, list[turn + 1 :])

Unrolled, that would copy every result once for each later turn. After this pass, each is computed straight
into its place in the last list.
"""

import itertools

from polaris import ir
from polaris.ir import Graph, Node
from polaris.ir.operators import Concatenation, Slice


def slice_parts(graph: Graph) -> Graph:
    def rule(node: Node, original: Node) -> Node:
        if not isinstance(node.operator, Slice) or original.inputs[0] in graph.outputs:
            return node
        whole, readers = node.inputs[0], graph.readers[original.inputs[0]]
        if not isinstance(whole.operator, Concatenation) or not _are_apart(
            whole, whole.operator.axis, readers
        ):
            return node
        axis = whole.operator.axis
        wanted, pieces = node.operator.ranges[axis], []
        for part, held in zip(whole.inputs, _places(whole, axis), strict=True):
            start, stop = max(wanted.start, held.start), min(wanted.stop, held.stop)
            if start < stop:
                pieces.append(part[(*[slice(None)] * axis, slice(start - held.start, stop - held.start))])
        return ir.concatenate(pieces, axis)

    return graph.rewrite(rule)


def _places(whole: Node, axis: int) -> list[range]:
    edges = itertools.accumulate((part.shape[axis] for part in whole.inputs), initial=0)
    return list(itertools.starmap(range, itertools.pairwise(edges)))


def _are_apart(whole: Node, axis: int, readers: list[Node]) -> bool:
    """Whether all readers are runs along `axis` that share no element, and cut no part but a constant.

    Otherwise a part could no longer be computed into its place, and would have to be copied.
    """
    runs = []
    for reader in readers:
        if not isinstance(reader.operator, Slice) or not reader.size:
            return False
        run = reader.operator.ranges[axis]
        others = (
            *reader.operator.ranges[:axis],
            range(whole.shape[axis]),
            *reader.operator.ranges[axis + 1 :],
        )
        if run.step != 1 or others != tuple(map(range, whole.shape)):
            return False
        runs.append(run)
    runs.sort(key=lambda run: run.start)
    computed = [
        held for part, held in zip(whole.inputs, _places(whole, axis), strict=True) if part.data is None
    ]
    edges = [edge for run in runs for edge in (run.start, run.stop)]
    return edges == sorted(edges) and not any(edge in held[1:] for held in computed for edge in edges)
