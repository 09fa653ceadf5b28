"""The compiler on one page: from a graph of the IR to an image.

graph -> passes -> steps and buffers -> schedule -> commands -> image
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from polaris.compiler import assembly
from polaris.compiler.codegen.generate import RefusedError, generate
from polaris.compiler.codegen.printer import command_lines
from polaris.compiler.codegen.program import Program
from polaris.compiler.image import Image
from polaris.compiler.passes.conversions import HostConversions, detach_conversions, expand_conversions
from polaris.compiler.passes.formulas import fuse_formulas
from polaris.compiler.passes.padding import fold_padding
from polaris.compiler.passes.signs import skip_sign_flips
from polaris.compiler.passes.slices import slice_parts
from polaris.compiler.passes.tables import fuse_tables, tabulate
from polaris.compiler.passes.transposes import sink_transposes
from polaris.compiler.schedule.layout import lay_out
from polaris.compiler.schedule.narrow import fill_array
from polaris.compiler.schedule.printer import memory_lines, schedule_lines
from polaris.compiler.schedule.search import Judge, plan
from polaris.compiler.schedule.stages import Schedule
from polaris.compiler.target import Target
from polaris.compiler.view import View
from polaris.ir import Graph, Layer, State
from polaris.ir.printer import graph_lines
from polaris.ir.verifier import verify

__all__ = ["PASSES", "STAGES", "Dump", "RefusedError", "Target", "compile_graph", "compile_in_place"]

PASSES: Sequence[Callable[[Graph], Graph]] = (
    sink_transposes,
    expand_conversions,
    slice_parts,
    fold_padding,
    tabulate,
    fuse_tables,
    skip_sign_flips,
    fuse_formulas,
)

STAGES = ("graph", "schedule", "memory", "commands")

Dump = Callable[[str, Iterable[str]], object]
"""Is given the name of each of the `STAGES`, and its lines, which are only made if they are read."""


def compile_graph(
    graph: Graph, target: Target, dump: Dump | None = None, judge: Judge | None = None
) -> Image:
    """An image with regions of its own for the graph's inputs, outputs and state."""
    verify(graph, "the front end")
    conversions = HostConversions([None] * len(graph.inputs), [None] * len(graph.outputs), [])
    if not target.config.float_lanes:
        graph, conversions = detach_conversions(graph)
    edges = assembly.Edges.of(graph)
    target.require_room(edges.size_bytes)

    graph = _optimized(graph)
    layers = assembly.numbered_layers(graph)
    schedule = _scheduled(graph, target, edges.inputs, edges.outputs, edges.states, judge)
    target.require_room(edges.size_bytes + schedule.arena_bytes)
    if dump:
        dump("graph", graph_lines(graph))
        dump("schedule", schedule_lines(schedule))
        dump("memory", memory_lines(schedule))

    program = generate(schedule, target._replace(reserved_bytes=edges.size_bytes), layers, edges.output_bytes)
    if dump:
        dump("commands", command_lines(program.jobs, list(layers)))
    image = assembly.assemble(graph, program, schedule, layers, edges, conversions)
    target.require_room(image.device_bytes)
    return image


def compile_in_place(
    graph: Graph, target: Target, inputs: Sequence[View], outputs: Sequence[View]
) -> Program:
    """Commands for a graph whose inputs and outputs already lie somewhere, with any strides."""
    verify(graph, "building")
    return generate(
        _scheduled(_optimized(graph), target, inputs, outputs, {}, None), target, dict[Layer, int]()
    )


def _optimized(graph: Graph) -> Graph:
    for rewrite in PASSES:
        graph = rewrite(graph)
        verify(graph, rewrite.__name__)
    return graph


def _scheduled(
    graph: Graph,
    target: Target,
    inputs: Sequence[View],
    outputs: Sequence[View],
    states: Mapping[State, View],
    judge: Judge | None,
) -> Schedule:
    return plan(fill_array(lay_out(graph, inputs, outputs, states), target), target, judge)
