"""Loops. The core cannot branch, so a loop's body is translated once for each turn."""

from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.tflite.call import Call
from polaris.frontends.tflite.registry import translates
from polaris.ir import Node
from polaris.ir.library.recurrent import MAX_STEPS


@translates("WHILE")
def while_loop(op: Call) -> list[Node]:
    """Counters are constants, and so is whatever is made of them alone: the condition must be too."""
    values = [x.value for x in op.operands(len(op.inputs))]
    is_too_long, turns = _counts_past_limit(op, list(values)), 0
    while _goes_on(op, values):
        if is_too_long or turns == MAX_STEPS:
            raise NotSupportedError(f"with over {MAX_STEPS:,} turns, which is the most that are unrolled")
        values = op.run_subgraph(op.options.get("body_subgraph_index", 0), values)
        turns += 1
    return values


def _counts_past_limit(op: Call, counters: list[Node | None]) -> bool:
    """Whether the counters alone show that, which is far quicker than unrolling up to the limit."""
    for _ in range(MAX_STEPS + 1):
        match op.run_counters(op.options.get("cond_subgraph_index", 0), counters):
            case [Node() as condition] if condition.data is not None and condition.data.all():
                counters = op.run_counters(op.options.get("body_subgraph_index", 0), counters)
            case _:
                return False
    return True


def _goes_on(op: Call, values: list[Node]) -> bool:
    results = op.run_subgraph(op.options.get("cond_subgraph_index", 0), values)
    if [(x.size, x.dtype.kind) for x in results] != [(1, "b")]:
        raise InvalidError("its condition must give one bool")
    if results[0].data is None:
        raise NotSupportedError("whose number of turns depends on data")
    return bool(results[0].data.item())
