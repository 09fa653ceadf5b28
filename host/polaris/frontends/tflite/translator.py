"""Turns a subgraph into a graph of the IR, one operator at a time."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from polaris import ir
from polaris._check import MAX_AXES
from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.limits import MAX_CALLS, MAX_ELEMENTS, MAX_NESTING
from polaris.frontends.tflite import operators as operators  # Importing them fills the registry.
from polaris.frontends.tflite.call import Call, Operand, stored_type
from polaris.frontends.tflite.checks import MOVABLE
from polaris.frontends.tflite.folding import fold
from polaris.frontends.tflite.registry import require_rule, rule_for
from polaris.frontends.tflite.subgraph import Operator, Subgraph, Tensor
from polaris.frontends.tflite.tail import host_operator
from polaris.frontends.tflite.variables import Variables, resting_value
from polaris.ir import Graph, Layer, Node

_Values = dict[Tensor, Node]

_COUNTING = {"ADD", "SUB", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL", "NOT_EQUAL", "LOGICAL_AND"}
"""The operators with which converters count a loop's turns."""


class Translator:
    """Goes on past an operator that it refuses, so that `refused` lists them all."""

    def __init__(
        self, subgraphs: Sequence[Subgraph], main: Subgraph, shapes: Sequence[Sequence[int]]
    ) -> None:
        """`shapes` has one for each input of `main`."""
        self._subgraphs, self._main = subgraphs, main
        self._variables = Variables()
        self._calls = self._nesting = 0
        self._resized = [tuple(shape) for shape in shapes] != [x.shape for x in main.inputs]
        self.tail = host_operator(main)
        self.layers: dict[Operator, Layer] = {}
        self.refused: dict[Operator, str] = {}
        """Why each unsupported operator is, or "" for one that has no rule at all."""
        self.values: _Values = {}
        for tensor, shape in zip(main.inputs, shapes, strict=True):
            self.values[tensor] = _within_limits(tensor, ir.input(shape, stored_type(tensor)))
        for op in main.operators:
            self._translate(op)

    def graph(self, ends: Sequence[Tensor]) -> Graph:
        """With those outputs, for a subgraph of which nothing was refused."""
        for tensor in (*self._main.inputs, *self._main.outputs):
            if tensor.type_name not in MOVABLE:
                raise NotSupportedError(f"{tensor} is {tensor.type_name}, which no input or output may be")
        try:
            outputs = [self._operand(x, self.values).node for x in ends]
            writes = self._variables.writes()
        except InvalidError as error:
            raise InvalidError(f"the model is damaged: {error}") from None
        layers = {layer.index: layer for layer in self.layers.values()}

        def relabel(node: Node, _: Node) -> Node:  # Only now are the layers' true shapes known.
            return replace(node, layer=layers[node.layer.index]) if node.layer else node

        return Graph.of([self.values[x] for x in self._main.inputs], outputs, writes).rewrite(relabel)

    def _translate(self, op: Operator) -> None:
        layer = Layer(op.index, op.name, op.outputs[0].name if op.outputs else "", ())
        try:
            with ir.labelled(layer):
                call = self._apply(op, self.values)
            layer = replace(layer, macs=call.macs, fault=call.fault)
        except NotSupportedError as error:
            self.refused[op] = str(error)
        except InvalidError as error:
            if not self.refused:  # After an unsupported operator, shapes may be unknown.
                cause = "does not take inputs of these shapes" if self._resized else "is damaged"
                raise InvalidError(f"the model {cause} at {op}: {error}") from None
        for tensor in op.outputs:
            if tensor not in self.values:
                self.values[tensor] = ir.input(tensor.shape, stored_type(tensor))
        self.layers[op] = replace(layer, shape=self.values[op.outputs[0]].shape if op.outputs else ())

    def _apply(self, op: Operator, values: _Values) -> Call:
        """Adds the operator's outputs to `values`."""
        self._calls += 1
        require_rule(op)
        inputs = [x and self._operand(x, values) for x in op.inputs]
        call = Call(
            op.name,
            inputs,
            op.outputs,
            op.options,
            op.intermediates,
            op.custom_options,
            self._variables,
            self._run_subgraph,
            self._run_counters,
            tail=op if op is self.tail else None,
        )
        results = rule_for(call)(call)
        results = [results] if isinstance(results, Node) else results
        if len(results) != len(op.outputs):
            raise InvalidError(f"it gives {len(results)} outputs, but the file lists {len(op.outputs)}")
        if all(x is None or x.data is not None for x in inputs):
            results = fold(results)
        for tensor, result in zip(op.outputs, results, strict=True):
            values[tensor] = self._checked(tensor, result)
        return call

    def _operand(self, tensor: Tensor, values: _Values) -> Operand:
        if tensor in values:
            value = values[tensor]
        elif tensor.is_variable:
            if tensor not in self._variables:
                zeros = ir.full(tensor.shape, resting_value(tensor), tensor.dtype)
                self._variables.declare(tensor, tensor.name, zeros)
            value = self._variables.read(tensor)
        elif tensor.data is not None:
            value = values[tensor] = ir.constant(tensor.data)
        elif tensor.size == 0:  # The file cannot tell an empty constant from none.
            value = ir.full(tensor.shape, 0, tensor.dtype)
        else:
            raise InvalidError(f"{tensor} is read, but has no value")
        return Operand.of(tensor, _within_limits(tensor, value))

    def _checked(self, tensor: Tensor, result: Node) -> Node:
        """Holds a rule's result to what the file declares."""
        if tensor.dtype.kind != "V" and result.dtype not in (tensor.dtype, stored_type(tensor)):
            raise NotSupportedError(f"with a result of {tensor.type_name}")
        is_placeholder = tensor.shape == () or tensor.size == 1 < result.size  # For a size that was unknown.
        may_differ = self._resized or self._nesting or tensor.free_axes or is_placeholder
        if result.shape != tensor.shape and not may_differ:
            if [n for n in result.shape if n != 1] != [n for n in tensor.shape if n != 1]:
                raise InvalidError(
                    f"{tensor} has the shape {tensor.shape}, but its operator gives {result.shape}"
                )
            result = result.reshape(tensor.shape)
        _within_limits(tensor, result)
        return result if result.size else ir.full(result.shape, 0, result.dtype)

    def _subgraph(self, index: int, inputs: int) -> Subgraph:
        if not 0 <= index < len(self._subgraphs) or inputs != len(self._subgraphs[index].inputs):
            raise InvalidError(f"the model has no subgraph {index} with {inputs} inputs")
        return self._subgraphs[index]

    def _run_counters(self, index: int, inputs: Sequence[Node | None]) -> list[Node | None]:
        subgraph, calls = self._subgraph(index, len(inputs)), self._calls
        pairs = zip(subgraph.inputs, inputs, strict=True)
        values = {tensor: x for tensor, x in pairs if x is not None and x.data is not None and x.size == 1}
        for op in subgraph.operators:
            known = (x and (x in values or (x.data is not None and x.size == 1)) for x in op.inputs)
            if op.name in _COUNTING and all(known):
                with suppress(NotSupportedError):  # The real run says so, and where.
                    self._apply(op, values)
        self._calls = calls
        return [values.get(x) for x in subgraph.outputs]

    def _run_subgraph(self, index: int, inputs: Sequence[Node]) -> list[Node]:
        subgraph = self._subgraph(index, len(inputs))
        if self._nesting == MAX_NESTING:
            raise NotSupportedError(f"with subgraphs nested over {MAX_NESTING} deep")
        values = dict(zip(subgraph.inputs, inputs, strict=True))
        self._nesting += 1
        try:
            for op in subgraph.operators:
                if self._calls >= MAX_CALLS:
                    raise NotSupportedError(f"that unrolls to over {MAX_CALLS:,} operators")
                try:
                    self._apply(op, values)
                except NotSupportedError as error:
                    raise NotSupportedError(f"that holds {op.name} {error}".rstrip()) from None
        finally:
            self._nesting -= 1
        return [self._operand(x, values).value for x in subgraph.outputs]


def _within_limits(tensor: Tensor, value: Node) -> Node:
    if value.ndim > MAX_AXES or value.size > MAX_ELEMENTS:
        raise NotSupportedError(
            f"{tensor} has the shape {value.shape}: the limits are {MAX_AXES} axes and 2**30 elements"
        )
    return value
