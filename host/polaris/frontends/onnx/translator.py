"""Turns a network into a graph of the IR, one operator at a time."""

from collections import ChainMap
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import onnx

from polaris import ir
from polaris._check import MAX_AXES
from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.limits import MAX_CALLS, MAX_ELEMENTS, MAX_NESTING
from polaris.frontends.onnx import folding, overflow
from polaris.frontends.onnx import operators as operators  # Importing them fills the registry.
from polaris.frontends.onnx.call import Call
from polaris.frontends.onnx.inference import UNDECLARED, Declared, infer
from polaris.frontends.onnx.network import Network, Operator
from polaris.frontends.onnx.registry import RULES, Result
from polaris.frontends.onnx.values import TYPES, Computed, Dequantized, Known, Value, held_type, type_name
from polaris.ir import Graph, Layer, Node
from polaris.ir.library import plain


class Translator:
    """Goes on past an operator that it refuses, so that `refused` lists them all."""

    def __init__(
        self,
        network: Network,
        shapes: Sequence[Sequence[int]],
        declared: Callable[[], Mapping[str, Declared]],
        *,
        resized: bool,
    ) -> None:
        """`shapes` has one for each input. `declared` describes the results of refused operators."""
        self._network, self._declared, self._resized = network, declared, resized
        self._folder, self._calls = folding.Folder(network), 0
        self._layers: dict[int, Layer] = {}
        self._checks = 0
        """How many results have been checked for overflow."""
        self.refused: dict[Operator, str] = {}
        """Why each unsupported operator is, or "" for one that has no rule at all."""
        self.values = ChainMap[str, Value]({name: Known(data) for name, data in network.constants.items()})
        """After a refusal, it lacks the tensors whose shapes are not known."""
        self._perhaps_known: set[str] = set()
        """Those that it lacks which would be constants."""
        self._inputs: list[Node] = []
        self._unheld_inputs: dict[str, np.dtype] = {}
        """Those of a type that no input may be."""
        for x, shape in zip(network.inputs, shapes, strict=True):
            self.values[x.name] = self._input(x.name, Declared.of(x.type).dtype, shape)
        for op in network.operators:
            self._translate(op)

    def graph(self) -> Graph:
        """For a network of which nothing was refused."""
        for name in (*(x.name for x in self._network.inputs), *self._network.outputs):
            if (dtype := self.values[name].dtype) not in TYPES:
                raise NotSupportedError(f"{name!r} is {type_name(dtype)}, which no input or output may be")
        try:
            outputs = [_within_limits(self.values[name]).node for name in self._network.outputs]
        except NotSupportedError as error:
            raise NotSupportedError(f"Polaris does not support an output {error}") from None

        def relabel(node: Node, _: Node) -> Node:  # Only now are the layers' shapes known.
            return replace(node, layer=self._layers[node.layer.index]) if node.layer else node

        return Graph.of(self._inputs, outputs).rewrite(relabel)

    def apply(self, op: Operator, inputs: Sequence[Value | None]) -> Sequence[Value | None]:
        return self._apply(op, inputs, ())[0]

    def run(
        self, graph: onnx.GraphProto, given: Mapping[str, Value], opsets: Mapping[str, int]
    ) -> list[Value]:
        if len(self.values.maps) > MAX_NESTING:
            raise NotSupportedError(f"with subgraphs nested over {MAX_NESTING} deep")
        outer = self.values
        self.values = outer.new_child(dict(given))
        try:
            network = Network.of(graph, {**self._network.opsets, **opsets}, self.values)
            self.values.update({name: Known(data) for name, data in network.constants.items()})
            for op in network.cut(network.outputs).operators:
                try:
                    self._add(op, network)
                except NotSupportedError as error:
                    raise NotSupportedError(f"that holds {op.name} {error}".rstrip()) from None
            return [self.values[name] for name in network.outputs]
        finally:
            self.values = outer

    def _input(self, name: str, dtype: np.dtype, shape: Sequence[int]) -> Value:
        value = _placeholder(dtype, shape)
        if value.ndim > MAX_AXES or value.size > MAX_ELEMENTS:
            raise NotSupportedError(f"the input {name!r} has {_excess(value)}")
        if dtype in TYPES:
            self._inputs.append(value.node)
        else:
            self._unheld_inputs[name] = dtype
        return value if value.size else Known(np.zeros(shape, dtype))

    def _translate(self, op: Operator) -> None:
        result = next(filter(None, op.outputs))
        layer, checks = Layer(op.index, op.name, result, ()), self._checks
        try:
            if all(name in self.values for name in op.reads):
                with ir.labelled(layer):
                    macs = self._add(op, self._network)
                fault = overflow.PROBLEM if self._checks > checks else None
                shape = self.values[result].shape
                self._layers[op.index] = replace(layer, shape=shape, macs=macs, fault=fault)
            else:
                self._judge_alone(op)
        except NotSupportedError as error:
            self.refused[op] = str(error)
        except InvalidError as error:
            if not self.refused:  # After an unsupported operator, shapes are only what the file declares.
                cause = "does not take inputs of these shapes" if self._resized else "is damaged"
                raise InvalidError(f"the model {cause} at {op}: {error}") from None
        for name in op.outputs:
            if name and name not in self.values and name not in self._perhaps_known:
                declared = self._declared().get(name, UNDECLARED)
                if declared.shape is not None and declared.dtype != "V0":
                    self.values[name] = _placeholder(declared.dtype, declared.shape)

    def _judge_alone(self, op: Operator) -> None:
        """Refuses what can be without the inputs, some of which follow from a refused operator."""
        rule = RULES.get(op.name)
        known = [x in self._perhaps_known or (x in self.values and self.values[x].is_known) for x in op.reads]
        if op.name in ("Shape", "Size") or (all(known) and folding.is_foldable(op, has_rule=bool(rule))):
            self._perhaps_known.update(op.outputs)
        elif not rule:
            raise NotSupportedError("")
        else:
            rule.require_attributes(op.attributes)

    def _add(self, op: Operator, network: Network) -> int | None:
        """Adds the operator's outputs to `values`. Gives its `Layer.macs`."""
        if unheld := [self._unheld_inputs[name] for name in op.inputs if name in self._unheld_inputs]:
            raise NotSupportedError(f"on {type_name(unheld[0])}" if op.name in RULES else "")
        readers = {reader.name for name in op.outputs for reader in network.readers.get(name, ())}
        results, macs = self._apply(op, [self.values[name] if name else None for name in op.inputs], readers)
        for at, name in enumerate(op.outputs):
            if at < len(results) and (result := results[at]):
                if result.dtype not in TYPES and network is self._network and name in network.outputs:
                    raise NotSupportedError(f"to {type_name(result.dtype)}, which no output may be")
                self.values[name] = result
            elif name in network.outputs or network.readers.get(name) or (name and not any(op.outputs[:at])):
                raise NotSupportedError(f"with its output {at}")
        return macs

    def _apply(
        self, op: Operator, inputs: Sequence[Value | None], readers: Collection[str]
    ) -> tuple[Sequence[Value | None], int | None]:
        self._calls += 1
        if self._calls > MAX_CALLS:
            raise NotSupportedError(f"that unrolls to over {MAX_CALLS:,} operators")
        rule, given = RULES.get(op.name), [x for x in inputs if x]
        keeps_weights = rule and rule.moves and given and isinstance(given[0], Dequantized)
        folds = all(x.is_known for x in given) and not (rule and rule.always) and not keeps_weights
        if folds and folding.is_foldable(op, has_rule=bool(rule)):
            return self._folder.fold(op, inputs), None
        if not rule:
            raise NotSupportedError("on computed inputs" if folding.is_foldable(op, has_rule=False) else "")

        rule.require_attributes(op.attributes)
        for x in given:
            if x.dtype not in TYPES and not x.is_known and not rule.always:
                raise NotSupportedError(f"on {type_name(x.dtype)}")
        declared = infer(op, inputs)
        if rule.pointwise and (tabled := folding.tabulate(op, inputs, declared[0])):
            return [tabled], None
        call = Call(op, [None if x.dtype == "V0" else x.dtype for x in declared], readers, self)
        try:
            with np.errstate(all="ignore"):
                results = rule(call, inputs)
        except (ArithmeticError, IndexError, TypeError, ValueError) as error:
            # ONNX's inference lets some faults through, such as a list of sizes that has no axis.
            raise InvalidError(str(error)) from error
        values = [_value(*pair) for pair in zip(results, call.dtypes, strict=False)]
        if values and (checked := overflow.checked(call, inputs, values[0])):
            values[0] = checked
            self._checks += 1
        return values, call.macs


def _value(result: Result, dtype: np.dtype | None) -> Value | None:
    """A rule's result, in the type that ONNX gives it."""
    if result is None:
        return None
    if isinstance(result, Node):
        dtype = result.dtype if dtype is None else dtype
        node = plain.astype(result, held_type(dtype))
        result = Computed(node, dtype) if node.data is None else Known(node.data.astype(dtype, copy=False))
    if not result.size:
        return Known(np.zeros(result.shape, result.dtype))
    return result if result.is_known else _within_limits(result)


def _placeholder(dtype: np.dtype, shape: Sequence[int]) -> Value:
    return Computed(ir.input(shape, held_type(dtype) if dtype in TYPES else np.int32), dtype)


def _within_limits(value: Value) -> Value:
    if value.ndim > MAX_AXES or value.size > MAX_ELEMENTS:
        raise NotSupportedError(f"with {_excess(value)}")
    return value


def _excess(value: Value) -> str:
    return f"the shape {value.shape}: the limits are {MAX_AXES} axes and 2**30 elements"
