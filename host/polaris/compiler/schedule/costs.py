"""Rough costs of steps, by which the search compares schedules. `estimate` gives users finer ones."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from polaris.compiler.schedule.depthwise import group_cycles, strips_for
from polaris.compiler.schedule.steps import Buffer, Place, Step, Unfold
from polaris.compiler.target import Target
from polaris.ir import Window
from polaris.ir.operators import Convolution, Copy, Elementwise, Pooling, Reduction, Softmax, Table, Weighted
from polaris.isa import Config
from polaris.isa.commands import PARAMETER_WORDS
from polaris.isa.timing import draining_cycles
from polaris.isa.vector import sweep_cycles

TRAFFIC_WEIGHT = 0.5
"""What a cycle of traffic counts as even while it hides behind the array. Queues are short, so it never
hides fully, and it takes the memory from the rest of the system."""

_STEPS_PER_TERM = 0.45
"""A step of the vector engine covers up to three terms of an expression. This errs high, which gave quicker
schedules than exact counts: vector work that does not hide also breaks the array's stride."""
_SOFTMAX_STEPS = 12
_HALO_SHARE = 1.15
"""How much of an image in device memory a window reads, since its tiles overlap."""
_RESIDENT_SHARE = 0.8
"""The share of a memory that can hold data for good, while the rest takes what streams past."""


class Work(NamedTuple):
    """What a step takes, wherever its operands lie."""

    cycles: float
    """Of the array or of the vector engine."""
    pixels: int
    """The results for each channel, among which the array shares a block of weights."""
    constant_bytes: tuple[int, ...]
    """For each input, which is 0 unless it is a constant."""
    stages_on_chip: bool
    """Whether its kernel borrows room in the scratchpad even if all its operands are there."""
    spill_bytes: int = 0
    """How much free room straight after its result would make it quicker."""


def work_of(step: Step, config: Config) -> Work:
    shape, side = step.output.shape, config.bus_bytes
    channels = shape[-1] if shape else 1
    constant_bytes = [0 if isinstance(x, Place) else _distinct_bytes(x) for x in step.inputs]
    pixels = step.output.view.size // channels
    if not step.on_array:
        is_simple = isinstance(step.operator, Elementwise | Table | Copy | Unfold) and not any(constant_bytes)
        return Work(_vector_cycles(step, config), pixels, tuple(constant_bytes), not is_simple)

    x, w = step.inputs[:2]
    groups, window = math.ceil(channels / side), _depthwise_window(step)
    passing = shape[0] * group_cycles(window, config) if window else max(pixels, side) * _passes(step, side)
    draining = pixels * max(side // config.requantizer_lanes, step.output.dtype.itemsize)
    terms = x.dtype.itemsize * w.dtype.itemsize
    cycles = groups * max(passing * terms, draining)
    if config.arrays > 1 and not window:
        tiles = math.ceil(pixels / config.accumulator_rows)
        passing = max(pixels + tiles, config.array_columns) * _passes(step, side)
        pair = max(passing * terms, 2 * draining + tiles * draining_cycles(config, 0))
        cycles = min(cycles, groups // 2 * pair + groups % 2 * cycles // groups)
    if not isinstance(w, Place):
        words = math.ceil(constant_bytes[1] / channels) + PARAMETER_WORDS
        if strips := window and strips_for(window, config):
            words += strips.passes.kernel * strips.taps + PARAMETER_WORDS
        constant_bytes[1] = groups * side * words
    is_simple = x.dtype.itemsize == 1 and not any(isinstance(other, Place) for other in step.inputs[1:])
    strips = window and strips_for(window, config, window.down.kernel)
    spill_bytes = strips.waste_rows * math.prod(shape[2:]) if strips and strips.spills else 0
    return Work(
        cycles, pixels, (*constant_bytes[:2], *[0] * len(step.inputs[2:])), not is_simple, spill_bytes
    )


def cycles_in_bands(step: Step, work: Work, axis: int, band: int, config: Config) -> float:
    """What a step takes if it is cut along `axis`, that many indices at a time."""
    shape = step.output.shape
    bands = shape[axis] / band
    if isinstance(step.operator, Pooling | Reduction):  # A sum takes a term every few cycles at best.
        beats = step.output.view.size / bands / config.vector_lanes
        return work.cycles * max(sweep_cycles(floating=False, accumulates=True) / beats, 1)
    if not step.on_array or axis == len(shape) - 1:
        return work.cycles
    if axis == 1 and (window := _depthwise_window(step)):
        return (
            work.cycles
            * bands
            * group_cycles(window.band(0, range(band)), config)
            / group_cycles(window, config)
        )
    return work.cycles * max(config.array_columns * bands / work.pixels, 1)  # A pass waits for its weights.


def _depthwise_window(step: Step) -> Window | None:
    operator = step.operator
    if (
        isinstance(operator, Convolution)
        and operator.groups == step.output.shape[3] == step.inputs[0].shape[3] > 1
    ):
        return operator.window
    return None


def _passes(step: Step, side: int) -> int:
    """For one group of channels. Only taps that are adjacent in memory share a pass."""
    x, taps = step.inputs[0], step.macs // step.output.view.size
    runs = 1
    if isinstance(step.operator, Convolution) and isinstance(x, Place) and step.operator.groups == 1:
        runs = 1 if x.view.strides[1] == x.view[0, 0, 0].size_bytes else step.operator.window.down.kernel
    return runs * math.ceil(taps / runs / side)


def _distinct_bytes(array: np.ndarray) -> int:
    counts = (count for count, stride in zip(array.shape, array.strides, strict=True) if stride)
    return math.prod(counts) * array.itemsize


def _vector_cycles(step: Step, config: Config) -> float:
    operands, results = [*step.inputs, step.output], step.output.view.size
    floating = any(x.dtype.kind == "f" for x in operands)
    lanes = config.float_lanes if floating else config.vector_lanes
    lanes = max(min(lanes, config.bus_bytes // max(x.dtype.itemsize for x in operands)), 1)
    match operator := step.operator:
        case Elementwise():
            return results * math.ceil(len(list(operator.expression.terms())) * _STEPS_PER_TERM) / lanes
        case Table():
            return results / lanes
        case Unfold():
            row_bytes = step.output.shape[-1]
            return results / row_bytes * math.ceil(row_bytes / min(4 * lanes, config.bus_bytes))
        case Weighted():
            return step.macs / lanes
        case Pooling():
            return results * (operator.window.down.kernel * operator.window.across.kernel + 2) / lanes
        case Reduction():
            return math.prod(np.broadcast_shapes(*(x.shape for x in step.inputs))) / lanes
        case Softmax():
            return results * _SOFTMAX_STEPS / lanes
    return step.output.view.size_bytes / config.bus_bytes


def traffic_alone(
    step: Step, work: Work, on_chip: Callable[[Buffer], bool], room_bytes: int, config: Config
) -> float:
    """The bytes that a step moves outside a cascade, with `room_bytes` of the scratchpad for its tiles."""
    moved = [
        constant if not isinstance(x, Place) else 0 if on_chip(x.buffer) else touched_bytes(x)
        for x, constant in zip(step.inputs, work.constant_bytes, strict=True)
    ]
    total = sum(moved) + (0 if on_chip(step.output.buffer) else touched_bytes(step.output))
    operator = step.operator
    if isinstance(operator, Convolution | Pooling) and operator.window.down.kernel > 1:
        total += moved[0] * (_HALO_SHARE - 1)
    if step.on_array and not (isinstance(operator, Convolution) and operator.groups > 1):
        # One of the two stays on the chip a part at a time, and the other passes once for each part.
        x, w = moved[:2]
        input_parts = math.ceil(x / (_RESIDENT_SHARE * room_bytes + 1))
        weight_parts = math.ceil(w / (_RESIDENT_SHARE * config.weight_bytes))
        total += max(min(w * (input_parts - 1), x * (weight_parts - 1)), 0)
    return total


def touched_bytes(place: Place) -> int:
    return min(place.view.size_bytes, place.buffer.size_bytes)


def price(cycles: float, traffic_bytes: float, target: Target) -> float:
    """What the search minimizes, in cycles."""
    moving = traffic_bytes / target.memory_timing.bytes_per_cycle
    return max(cycles, moving) + TRAFFIC_WEIGHT * moving
