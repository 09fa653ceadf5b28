"""The table of operators."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from polaris._errors import NotSupportedError
from polaris.frontends.tflite.call import Call
from polaris.frontends.tflite.subgraph import Operator
from polaris.ir import Node

Rule = Callable[[Call], Node | Sequence[Node]]
"""Gives the value of the operator's output, or a list with one for each."""

_COMPILED_FOR = {"ethos-u": "an Ethos-U", "edgetpu-custom-op": "an Edge TPU"}

_Rule = TypeVar("_Rule", bound=Rule)

RULES: dict[str, list[tuple[Callable[[Call], object] | None, Rule]]] = defaultdict(list)


def translates(*names: str, when: Callable[[Call], object] | None = None) -> Callable[[_Rule], _Rule]:
    """Makes the decorated function the rule for those operators.

    With `when`, it is a variant, such as for another type: it takes the calls for which `when` holds, ahead
    of the plain rule.
    """

    def register(rule: _Rule) -> _Rule:
        for name in names:
            RULES[name].insert(0 if when else len(RULES[name]), (when, rule))
        return rule

    return register


def rule_for(op: Call) -> Rule:
    for when, rule in RULES[op.name]:
        if when is None or when(op):
            return rule
    raise NotSupportedError(f"on {' with '.join(dict.fromkeys(x.type_name for x in op.inputs if x))}")


def require_rule(op: Operator) -> None:
    """Refuses an unknown operator by its name alone, since what it makes of its inputs is unknown too."""
    if op.name in RULES:
        return
    if op.custom_options is None:
        raise NotSupportedError("")
    if chip := next((chip for name, chip in _COMPILED_FOR.items() if name in op.name), None):
        raise NotSupportedError(f"as a custom operator: the file is compiled for {chip}, so use its original")
    raise NotSupportedError("as a custom operator")
