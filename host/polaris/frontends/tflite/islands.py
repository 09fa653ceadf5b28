"""Keeps a float *island* exact: operators between a DEQUANTIZE and a QUANTIZE inside a quantized model.

The lanes' functions, such as `exp`, may be a few last bits off the judge's, which now and then changes a
code. But a float that depends on one stored value alone has only 256 or 65,536 values. So the host works each
out as the judge does, and the device looks them up.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polaris import ir
from polaris.ir import Node, operators
from polaris.ir.expression.evaluate import evaluate

_MAX_DEPTH = 24
"""A value that is more nodes than this from its codes is taken for any float."""

_REORDERING = operators.Slice, operators.Transpose, operators.Broadcast


class Tabulated(NamedTuple):
    """A tensor's value for each of the `codes` that it depends on. Entry `i` is for the bits of `i`."""

    codes: Node
    entries: NDArray[Any]

    def look_up(self, entries: NDArray[Any]) -> Node:
        """Another function of the same codes."""
        if self.codes.dtype.itemsize == 1:
            return ir.table(self.codes, entries)
        places = ir.elementwise(lambda code: code & 0xFFFF, [self.codes], np.int32)
        return ir.gather(ir.constant(entries), places, 0)


def tabulated(value: Node) -> Tabulated | None:
    """None unless each element of `value` depends on one 8-bit or 16-bit integer."""
    found: dict[Node, Tabulated | None] = {}

    def visit(node: Node, depth: int) -> Tabulated | None:
        if node.dtype.kind in "iu" and node.dtype.itemsize <= 2:
            every = np.arange(1 << (8 * node.dtype.itemsize)).astype(node.dtype)
            return Tabulated(node, every) if node.data is None else None
        if node not in found:
            sources = _sources(node) if depth < _MAX_DEPTH else ()
            parts = list(filter(None, (visit(x, depth + 1) for x in sources)))
            is_whole = len(parts) == len(sources) and len({_origin(part.codes) for part in parts}) == 1
            found[node] = Tabulated(_codes(node, parts[0].codes), _entries(node, parts)) if is_whole else None
        return found[node]

    known = visit(value, 0)
    return known and known._replace(codes=known.codes.reshape(value.shape))


def _sources(node: Node) -> tuple[Node, ...]:
    """The inputs, if each element of `node` comes from one element of each."""
    match node.operator:
        case operators.Convert() | operators.Table() | operators.Reshape():
            return node.inputs
        case operator if isinstance(operator, _REORDERING):
            return node.inputs
        case operators.Elementwise() if all(x.shape == node.shape for x in node.inputs):
            return node.inputs
        case operators.Gather() if node.inputs[0].data is not None and node.inputs[0].shape == (1 << 16,):
            return node.inputs[1:]
    return ()


def _codes(node: Node, codes: Node) -> Node:
    """The codes of a node's input, in the order of the node's own elements."""
    if isinstance(node.operator, _REORDERING):
        return Node.of(node.operator, codes.reshape(node.inputs[0].shape))
    return codes


def _origin(codes: Node) -> tuple[object, ...]:
    """Equal for two views of one tensor that were put in order by the same operators."""
    path = []
    while isinstance(codes.operator, (operators.Reshape, *_REORDERING)):
        path += [codes.operator] if isinstance(codes.operator, _REORDERING) else []
        codes = codes.inputs[0]
    return codes, *path


@np.errstate(all="ignore")
def _entries(node: Node, parts: list[Tabulated]) -> NDArray[Any]:
    first = parts[0].entries
    match operator := node.operator:
        case operators.Convert():
            return operator.of_array(np.nan_to_num(first))
        case operators.Table(entries):
            return entries[first.view(np.uint8)]
        case operators.Elementwise(expression):
            words = evaluate(expression, *(part.entries for part in parts))
            return np.broadcast_to(words, first.shape).astype(node.dtype)
        case operators.Gather():
            return np.take(np.asarray(node.inputs[0].data), first, mode="clip")
    return first
