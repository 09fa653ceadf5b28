"""Operators that stand for another subgraph, or one of two."""

from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.tflite.call import Call
from polaris.frontends.tflite.registry import translates
from polaris.ir import Graph, Node, operators
from polaris.ir.library import plain


@translates("STABLEHLO_COMPOSITE")
def composite(op: Call) -> list[Node]:
    """A layer that keeps its name, such as a group normalization. Its subgraph says what it computes."""
    return op.run_subgraph(
        op.options.get("decomposition_subgraph_index", 0), [x.value for x in op.operands()]
    )


@translates("IF")
def if_(op: Call) -> list[Node]:
    """The core cannot branch, so it works both branches out and chooses between their results."""
    condition, *operands = op.operands()
    if (condition.size, condition.type_name) != (1, "bool"):
        raise InvalidError("its condition must be one bool")
    indices = [op.options.get(f"{branch}_subgraph_index", 0) for branch in ("then", "else")]
    if condition.data is not None:
        return op.run_subgraph(indices[0 if condition.data.item() else 1], [x.value for x in operands])

    inputs, before = [x.node for x in operands], [write.inputs for write in op.variables.writes()]
    first, second = (op.run_subgraph(index, inputs) for index in indices)
    if before != [write.inputs for write in op.variables.writes()]:
        raise NotSupportedError("that changes state, on a condition that depends on data")
    if [x.type for x in first] != [x.type for x in second]:
        raise NotSupportedError("whose branches give different shapes")
    within = set(Graph.of([], [*first, *second]).nodes).difference(Graph.of([], inputs).nodes)
    if any(isinstance(x.operator, operators.Gather) and x.inputs[1].data is None for x in within):
        raise NotSupportedError(
            "that holds computed indices, which could fail in the branch that is not taken"
        )
    return [plain.where(condition.node.reshape([]), a, b) for a, b in zip(first, second, strict=True)]
