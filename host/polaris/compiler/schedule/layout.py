"""Gives every node a place in a buffer, and makes a step of each that needs commands.

A view is only other strides over its input's buffer. A node that goes into a concatenation or an output is
computed straight into its place there. A copy is added only where strides cannot serve, or would be slow.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from polaris.compiler.overlap import share_bytes
from polaris.compiler.schedule.steps import Buffer, Operand, Place, Step
from polaris.compiler.view import View
from polaris.ir import Graph, Node, State
from polaris.ir.operators import (
    Bitcast,
    Broadcast,
    Concatenation,
    Constant,
    Convolution,
    Copy,
    Elementwise,
    Input,
    Operator,
    Pooling,
    ReadState,
    Reshape,
    Slice,
    Softmax,
    Table,
    Transpose,
    Viewing,
    WriteState,
)

_WANT_ADJACENT = (Convolution, Elementwise, Pooling, Softmax)
"""Their lanes take adjacent elements, and a lone lane would take longer than a copy and then all lanes."""


def lay_out(
    graph: Graph, inputs: Sequence[View], outputs: Sequence[View], states: Mapping[State, View]
) -> list[Step]:
    """The steps in order, given where in device memory the inputs, outputs and states lie."""
    return _Layout(graph, inputs, outputs, states).steps


class _Layout:
    def __init__(
        self, graph: Graph, inputs: Sequence[View], outputs: Sequence[View], states: Mapping[State, View]
    ) -> None:
        self._graph = graph
        self.steps: list[Step] = []
        self._places: dict[Node, Operand] = {
            node: _fixed(f"input {at}", inputs[at]) for at, node in enumerate(graph.inputs)
        }
        self._states = {state: _fixed(state.name, view, overwrites=True) for state, view in states.items()}
        self._outputs: dict[Node, list[Place]] = defaultdict(list)
        self._in_place: list[tuple[Node, Place]] = []
        for at, (node, view) in enumerate(zip(graph.outputs, outputs, strict=True)):
            if any(view.span.overlaps(x.span) for x in inputs):
                self._in_place.append((node, _fixed(f"output {at}", view, overwrites=True)))
            else:
                self._outputs[node].append(_fixed(f"output {at}", view))
        self._copies: dict[Node, Place] = {}
        self._writes: list[tuple[int, Step]] = []

        self._wanted: dict[Node, Place] = {}
        for node in reversed(graph.nodes):
            self._plan(node)
        for node in graph.nodes:
            self._add(node)
        self._write_states()
        self._write_in_place()

    def _plan(self, node: Node) -> None:
        """Says where `node`, and the parts of a concatenation, had best be computed."""
        if node in self._outputs and self._graph.uses(node) == 1:
            self._offer(node, self._outputs[node][0], insist=True)
        if isinstance(node.operator, Concatenation):
            whole = self._wanted.setdefault(node, _new(node))
            for x, part in zip(node.inputs, _parts(node, whole), strict=True):
                self._offer(x, part)

    def _offer(self, node: Node, place: Place, *, insist: bool = False) -> None:
        is_shared = self._graph.uses(node) > 1
        if node in self._wanted or (is_shared and place.buffer.home):
            return
        if isinstance(node.operator, Viewing):
            if not is_shared and (before := _undone(node, place.view)):
                self._offer(node.inputs[0], Place(place.buffer, before), insist=insist)
        elif insist or _is_adjacent(place.view) or isinstance(node.operator, Concatenation | Copy):
            self._wanted[node] = place

    def _add(self, node: Node) -> None:
        operator = node.operator
        match operator:
            case Input():
                pass
            case Constant():
                self._places[node] = operator.data
            case ReadState():
                self._places[node] = self._states[operator.state]
            case WriteState():
                self._write(node, self._states[operator.state])
            case Viewing():
                self._places[node] = self._viewed(node)
            case Concatenation():
                self._places[node] = self._wanted[node]
                for x, part in zip(node.inputs, _parts(node, self._wanted[node]), strict=True):
                    self._copy(node, self._places[x], part)
            case _:
                self._places[node] = place = self._wanted.get(node) or _new(node)
                self._step(node, operator, [self._operand(node, x) for x in node.inputs], place)
        for output in self._outputs.get(node, ()):
            self._copy(node, self._places[node], output)

    def _viewed(self, node: Node) -> Operand:
        assert isinstance(node.operator, Viewing)
        x = self._places[node.inputs[0]]
        if not isinstance(x, Place):
            return node.operator.of_array(x)
        if not (view := _applied(node, x.view)):
            x = self._packed(node.inputs[0], node)
            view = _applied(node, x.view)
        assert view
        return Place(x.buffer, view)

    def _operand(self, reader: Node, x: Node) -> Operand:
        place = self._places[x]
        if not isinstance(place, Place) or _is_adjacent(place.view):
            return place
        is_image = isinstance(reader.operator, Convolution) and x is reader.inputs[0]
        # From device memory, a kernel gathers scattered elements as well as a copy could.
        gains = is_image or not (place.buffer.home or isinstance(reader.operator, Convolution))
        wanted = isinstance(reader.operator, _WANT_ADJACENT) and 0 not in place.view.strides[-1:]
        return self._packed(x, x) if gains and wanted else place

    def _packed(self, x: Node, cause: Node) -> Place:
        if x not in self._copies:
            self._copies[x] = _new(x)
            self._copy(cause, self._places[x], self._copies[x])
        return self._copies[x]

    def _copy(self, node: Node, source: Operand, destination: Place) -> None:
        if not (isinstance(source, Place) and _coincide(source, destination)):
            self._step(node, Copy(), [source], destination)

    def _step(self, node: Node, operator: Operator, inputs: list[Operand], output: Place) -> None:
        if output.view.size:
            self.steps.append(Step(operator, tuple(inputs), output, node.layer))

    def _write(self, node: Node, state: Place) -> None:
        value = self._places[node.inputs[0]]
        if isinstance(value, Place) and _coincide(value, state):
            return
        if isinstance(value, Place) and value.buffer.overwrites:
            value = self._packed(node.inputs[0], node)
        if state.view.size:
            self._writes.append((len(self.steps), Step(Copy(), (value,), state, node.layer)))

    def _write_states(self) -> None:
        """Each as soon as its value is there, and the old one has been read for the last time."""
        done = {x.buffer: at for at, step in enumerate(self.steps, 1) for x in step.places()}
        writes = [(max(ready, done.get(step.output.buffer, 0)), step) for ready, step in self._writes]
        for position, step in sorted(writes, key=lambda write: write[0])[::-1]:
            self.steps.insert(position, step)

    def _write_in_place(self) -> None:
        """Outputs that lie over inputs are written last, once nothing needs those."""
        values = [(node, self._places[node], output) for node, output in self._in_place]
        if len(values) == 1 and self._goes_straight(*values[0]):
            return
        values = [
            (node, self._packed(node, node) if isinstance(x, Place) and x.buffer.home else x, output)
            for node, x, output in values
        ]
        for node, value, output in values:
            self._copy(node, value, output)

    def _goes_straight(self, node: Node, value: Operand, output: Place) -> bool:
        """Writes the only such output without a copy between, if that is safe."""
        if not isinstance(value, Place):
            return False
        there = _absolute(output)
        if value.buffer.home:
            here = _absolute(value)
            is_safe = not share_bytes(here, there) or (here.is_packed and there.is_packed)
            if is_safe:
                self._copy(node, value, output)
            return is_safe or here.coincides(there)

        *earlier, last = self.steps or [None]
        if not last or last.output != value or self._graph.uses(node) > 1:
            return False
        if any(x.buffer is value.buffer for step in earlier if step for x in step.places()):
            return False

        def overlapped(step: Step) -> list[View]:
            views = (_absolute(x) for x in step.places() if x.buffer.home)
            return [view for view in views if view.span.overlaps(there.span)]

        is_map = isinstance(last.operator, Elementwise | Table)
        if not all(is_map and view.coincides(there) for view in overlapped(last)):
            return False
        output.buffer.overwrites = any(overlapped(step) for step in earlier if step)
        self.steps[-1] = replace(last, output=output)
        return True


def _absolute(place: Place) -> View:
    assert place.buffer.home
    return place.view.counted_from(place.buffer.home)


def _fixed(name: str, view: View, *, overwrites: bool = False) -> Place:
    space, start, stop = view.span
    buffer = Buffer(name, stop - start, View.packed(space, start, [stop - start], np.uint8), overwrites)
    return Place(buffer, replace(view, space=None, address=view.address - start))


def _new(node: Node) -> Place:
    view = View.packed(None, 0, node.shape, node.dtype)
    return Place(Buffer(node.layer.name if node.layer else "", view.size_bytes), view)


def _coincide(first: Place, second: Place) -> bool:
    return first.buffer is second.buffer and first.view.coincides(second.view)


def _is_adjacent(view: View) -> bool:
    """Whether the elements along the last axis that has several are adjacent, or all the same one."""
    strides = [stride for count, stride in zip(view.shape, view.strides, strict=True) if count > 1]
    return strides[-1:] in ([], [0], [view.dtype.itemsize])


def _parts(node: Node, whole: Place) -> list[Place]:
    assert isinstance(node.operator, Concatenation)
    parts, start, axis = [], 0, node.operator.axis
    for x in node.inputs:
        index = (*[slice(None)] * axis, slice(start, start + x.shape[axis]))
        parts.append(Place(whole.buffer, whole.view[index]))
        start += x.shape[axis]
    return parts


def _applied(node: Node, x: View) -> View | None:
    """The view that `node` is of `x`, or None if strides cannot give it."""
    match operator := node.operator:
        case Slice():
            return x[operator.index]
        case Transpose():
            return x.transpose(operator.axes)
        case Broadcast():
            return x.broadcast_to(node.shape)
        case Bitcast():
            return x.bitcast(node.dtype)
    return x.reshape(node.shape)


def _undone(node: Node, result: View) -> View | None:
    """Where the input of the view `node` must lie for the view to lie at `result`, if it shows all of it."""
    match operator := node.operator:
        case Transpose():
            return result.transpose(np.argsort(operator.axes).tolist())
        case Reshape():
            return result.reshape(node.inputs[0].shape)
        case Bitcast():
            return result.bitcast(node.inputs[0].dtype)
    return None
