"""The message for a model that has unsupported operators, whatever its format."""

import shlex
from collections.abc import Iterable, Sequence

_MAX_LISTED = 8


def refusal_text(refused: Iterable[tuple[int | str, str, str]], cut: Sequence[str | int]) -> str:
    """`refused` has where each operator is, its name, and a reason that may be empty. `cut` avoids them."""
    groups: dict[tuple[str, str], list[str]] = {}
    for index, operator, reason in refused:
        groups.setdefault((operator, reason), []).append(str(index))
    lines = ["the model has operators that Polaris does not support:"]
    for (operator, reason), indices in groups.items():
        listed = ", ".join(indices[:_MAX_LISTED]) + (", ..." if len(indices) > _MAX_LISTED else "")
        noun = "operators" if len(indices) > 1 else "operator"
        lines.append(f"  {operator} {reason}".rstrip() + f" ({noun} {listed})")
    if cut:
        lines.append(f"To run the part before them, cut the graph: {cut_advice(cut)}")
    else:
        lines.append("No operator comes before them, so cutting the graph with outputs=[...] cannot help.")
    return "\n".join(lines)


def cut_advice(cut: Sequence[str | int]) -> str:
    flags = " ".join(f"--cut {shlex.quote(str(tensor))}" for tensor in cut)
    return f"outputs={list(cut)} in load_model, or {flags}"
