"""A graph: nodes in the order in which they run."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from polaris.ir.layer import labelled
from polaris.ir.node import Node


@dataclass(frozen=True, eq=False)
class Graph:
    """Holds only what its outputs and its writes of state need, and all of its inputs."""

    inputs: tuple[Node, ...]
    outputs: tuple[Node, ...]
    writes: tuple[Node, ...]
    """The `WriteState` nodes."""
    nodes: tuple[Node, ...]

    @staticmethod
    def of(inputs: Sequence[Node], outputs: Sequence[Node], writes: Sequence[Node] = ()) -> "Graph":
        nodes = sorted(_ancestors([*inputs, *outputs, *writes], set()), key=lambda node: node.serial)
        return Graph(tuple(inputs), tuple(outputs), tuple(writes), tuple(nodes))

    @cached_property
    def readers(self) -> Mapping[Node, list[Node]]:
        """For each node, the nodes that read it, once for each time that they do."""
        readers = defaultdict(list)
        for node in self.nodes:
            for x in node.inputs:
                readers[x].append(node)
        return readers

    def uses(self, node: Node) -> int:
        """How often `node` is read, or is an output."""
        return len(self.readers[node]) + self.outputs.count(node)

    def rewrite(self, rule: Callable[[Node, Node], Node]) -> "Graph":
        """The graph with `rule(node, original)` in place of each node.

        `node` is `original` with its inputs already rewritten, and the rule may simply return it. What the
        rule builds has the label of `original`, and runs where that did.
        """
        new: dict[Node, Node] = {}
        order: list[Node] = []
        placed: set[Node] = set()
        for original in self.nodes:
            inputs = tuple(new[x] for x in original.inputs)
            node = original if inputs == original.inputs else replace(original, inputs=inputs)
            with labelled(original.layer):
                new[original] = rule(node, original)
            order += _ancestors([new[original]], placed)
        inputs, outputs, writes = (
            tuple(new[node] for node in nodes) for nodes in (self.inputs, self.outputs, self.writes)
        )
        needed = set(_ancestors([*inputs, *outputs, *writes], set()))
        return Graph(inputs, outputs, writes, tuple(node for node in order if node in needed))


def _ancestors(roots: Iterable[Node], seen: set[Node]) -> list[Node]:
    """`roots` and all that they read, bar what is `seen`, each after its inputs. Adds them to `seen`."""
    found = []
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            found.append(node)
        elif node not in seen:
            seen.add(node)
            stack += [(node, True), *((x, False) for x in reversed(node.inputs))]
    return found
