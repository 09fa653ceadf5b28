"""Lays out an image's regions, and gathers what its users need to know about it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from polaris.compiler.allocator import round_up
from polaris.compiler.codegen.program import Program
from polaris.compiler.estimate import estimate_cycles
from polaris.compiler.image import ALIGN_BYTES, Image, Occupant, PlannedLayer, Slot
from polaris.compiler.passes.conversions import HostConversions
from polaris.compiler.schedule.stages import Schedule, Stage
from polaris.compiler.view import INPUTS, OUTPUTS, STATE, Region, View
from polaris.ir import Graph, Layer, State
from polaris.ir.operators import Constant, Convert, Input, ReadState, TensorType, WriteState


class Edges(NamedTuple):
    """Where a graph's inputs, outputs and states lie."""

    inputs: list[View]
    outputs: list[View]
    states: dict[State, View]

    @staticmethod
    def of(graph: Graph) -> "Edges":
        operators = (node.operator for node in graph.nodes)
        states = list(dict.fromkeys(x.state for x in operators if isinstance(x, ReadState | WriteState)))
        return Edges(
            _in_a_row(INPUTS, [node.type for node in graph.inputs]),
            _in_a_row(OUTPUTS, [node.type for node in graph.outputs]),
            dict(zip(states, _in_a_row(STATE, [state.type for state in states]), strict=True)),
        )

    @property
    def output_bytes(self) -> int:
        return _end(self.outputs)

    @property
    def size_bytes(self) -> int:
        return _end(self.inputs) + _end(self.outputs) + _end(list(self.states.values()))


def numbered_layers(graph: Graph) -> dict[Layer, int]:
    """Those that may need commands. An output does even if it is a constant, since it must be copied."""
    computed = (x for x in graph.nodes if not isinstance(x.operator, Constant | Input) or x in graph.outputs)
    labels = dict.fromkeys(node.layer for node in computed if node.layer)
    return {label: number for number, label in enumerate(labels)}


def assemble(
    graph: Graph,
    program: Program,
    schedule: Schedule,
    layers: Mapping[Layer, int],
    edges: Edges,
    conversions: HostConversions,
) -> Image:
    state = bytearray(_end(list(edges.states.values())))
    for variable, view in edges.states.items():
        state[view.address : view.span.stop] = variable.initial.tobytes()
    macs = Counter[Layer | None]()
    for node in graph.nodes:
        macs[node.layer] += node.operator.macs([x.shape for x in node.inputs], node.shape)
    cycles = estimate_cycles(program)
    planned = [
        PlannedLayer(
            label,
            macs[label] if label.macs is None else label.macs,
            frozenset(program.engines.get(number, ())),
            cycles.get(number, 0),
        )
        for label, number in layers.items()
    ]
    jobs = program.link()
    return Image(
        config=program.config,
        constants=bytes(program.constants),
        arena_bytes=program.arena_bytes,
        state=bytes(state),
        input_bytes=_end(edges.inputs),
        output_bytes=program.output_bytes,
        inputs=_slots(edges.inputs, conversions.inputs),
        outputs=_slots(edges.outputs, conversions.outputs),
        jobs=tuple(jobs),
        layers=tuple(planned),
        occupants=tuple(_occupants(schedule, layers)),
        host_ops=tuple(layer.operator for layer in conversions.layers),
    )


def _in_a_row(region: Region, types: Sequence[TensorType]) -> list[View]:
    views: list[View] = []
    for shape, dtype in types:
        views.append(View.packed(region, round_up(_end(views), ALIGN_BYTES), shape, dtype))
    return views


def _end(views: Sequence[View]) -> int:
    return views[-1].span.stop if views else 0


def _slots(views: Sequence[View], conversions: Sequence[Convert | None]) -> tuple[Slot, ...]:
    return tuple(Slot(x.address, x.shape, x.dtype, how) for x, how in zip(views, conversions, strict=True))


def _occupants(schedule: Schedule, layers: Mapping[Layer, int]) -> Iterator[Occupant]:
    def numbers(*stages: Stage) -> list[int]:
        return [layers[step.layer] for stage in stages for step in stage.steps if step.layer]

    for stage in schedule.stages:
        for buffer, block in stage.kept.items():
            if during := numbers(stage, schedule.stages[schedule.last_stages[buffer]]):
                yield Occupant(buffer.name, block.start, len(block), min(during), max(during), False)
        if during := numbers(stage):
            for buffer, (block, *_) in stage.rolling.items():
                yield Occupant(buffer.name, block.start, len(block), min(during), max(during), True)
