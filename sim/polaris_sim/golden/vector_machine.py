"""What `polaris.isa.vector` means, in NumPy. Lane values are int64 arrays that hold int32."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from polaris.isa import Config
from polaris.isa.vector import (
    PAGE_WORDS,
    REGISTERS,
    STRIP_BEATS,
    TABLE_PAGES,
    Element,
    Factor,
    Form,
    Merge,
    Relation,
    Step,
    Stream,
    Vector,
)
from polaris_sim.golden.fixed_point import INT32_MAX, INT32_MIN, doubling_high_mul, rounding_shift, wide, wrap

DTYPES = {
    Element.INT8: np.dtype(np.int8),
    Element.UINT8: np.dtype(np.uint8),
    Element.INT16: np.dtype(np.int16),
    Element.FLOAT16: np.dtype(np.float16),
    Element.WORD: np.dtype(np.int32),
}


def as_floats(values: NDArray) -> NDArray:
    return np.asarray(values).astype(np.int32).view(np.float32)


def as_values(floats: NDArray) -> NDArray:
    return wide(np.asarray(floats).astype(np.float32).view(np.int32))


@np.errstate(all="ignore")
def form(step: Step, a: NDArray, b: NDArray, table: NDArray) -> NDArray:
    """The first half of a step, with its shift."""
    match Form(step.form):
        case Form.MULTIPLY:
            x = wrap(a * b)
        case Form.MULTIPLY_HIGH:
            x = doubling_high_mul(a, b)
        case Form.LOOK_UP:
            x = table[b % TABLE_PAGES * PAGE_WORDS + a % PAGE_WORDS]
        case Form.HEADROOM:
            x = wrap(np.left_shift(1, 32 - wide(np.frexp(a % 2**32)[1])))
        case Form.TO_INTEGER:
            x = np.nan_to_num(as_floats(a).astype(np.float64)).clip(INT32_MIN, INT32_MAX)
        case Form.FLOAT_MULTIPLY:
            return as_values(as_floats(a) * as_floats(b))
        case Form.TO_FLOAT:
            return as_values(a.astype(np.float64))
        case Form.FLOOR:
            return as_values(np.floor(as_floats(a)))
    return rounding_shift(x, step.shift)


@np.errstate(all="ignore")
def merge(step: Step, x: NDArray, b: NDArray, c: NDArray) -> NDArray:
    """The second half of a step."""
    left, right, back = (as_floats(x), as_floats(c), as_values) if step.merges_floats else (x, c, wrap)
    match Merge(step.merge):
        case Merge.ADD:
            return back(left + right)
        case Merge.SUBTRACT:
            return back(left - right)
        case Merge.SUBTRACT_FROM:
            return back(right - left)
        case Merge.MINIMUM:
            return back(np.minimum(left, right))
        case Merge.MAXIMUM:
            return back(np.maximum(left, right))
        case Merge.COMPARE:
            orders = {
                Relation.LESS: left < right,
                Relation.EQUAL: left == right,
                Relation.GREATER: left > right,
            }
            relation = np.select(list(orders.values()), list(map(int, orders)), int(Relation.UNORDERED))
            return wide(relation & int(step.relations) != 0)
        case Merge.SELECT:
            return np.where(b % 2, x, c)
        case Merge.AND:
            return x & c
        case Merge.OR:
            return x | c
        case Merge.XOR:
            return x ^ c


def widen(elements: NDArray) -> NDArray:
    return as_values(elements) if elements.dtype == np.float16 else wide(elements)


@np.errstate(all="ignore")
def narrow(values: NDArray, element: Element, clamp: tuple[int, int] | None) -> NDArray:
    if element == Element.FLOAT16:
        values = as_floats(values)
    elif element != Element.WORD and clamp:
        values = values.clip(*clamp)
    return values.astype(DTYPES[element])


class VectorMachine:
    """Runs commands on `scratchpad`, an array of bytes, in place."""

    def __init__(self, config: Config, scratchpad: NDArray, steps: Sequence[Step], table: NDArray) -> None:
        self.scratchpad, self.steps, self.table = scratchpad, steps, table
        self._addresses = 1 << config.address_bits
        self._registers = np.zeros((REGISTERS, STRIP_BEATS, config.vector_lanes), np.int64)
        self._held = np.zeros(config.vector_lanes, np.int64)

    def run(self, command: Vector) -> None:
        packed = (command.stream0, command.stream1, command.stream2, command.stream3)
        streams = [Stream.unpack(stream) for stream in packed]
        for strip in _strips(command, streams):
            for index, offsets in _sweeps(command, streams):
                step = self.steps[index]
                source, target = streams[step.source], streams[step.target]
                for beat, (places, lanes) in enumerate(strip):
                    addresses = (places + offsets) % self._addresses
                    if command.hold and index == command.first_loop_step:
                        self._held[: command.lanes] = self._load(
                            source, addresses[step.source], command.lanes
                        )
                        break
                    registers = self._registers[:, beat, :lanes]
                    a = registers[step.a_register]
                    if step.loads:
                        a = self._load(source, addresses[step.source], lanes)
                    result = self._compute(step, a, registers)
                    if step.stores:
                        clamp = (command.low, command.high) if command.saturate else None
                        stored = narrow(result, target.element, clamp).view(np.uint8)
                        self.scratchpad[addresses[step.target] :][: stored.size] = stored
                    else:
                        registers[step.result_register] = result

    def _load(self, stream: Stream, address: int, lanes: int) -> NDArray:
        dtype, count = DTYPES[stream.element], 1 if stream.broadcast else lanes
        return np.resize(widen(np.frombuffer(self.scratchpad.data, dtype, count, address)), lanes)

    def _compute(self, step: Step, a: NDArray, registers: NDArray) -> NDArray:
        b = {
            Factor.CONSTANT: wrap(np.full(a.size, step.b_constant)),
            Factor.REGISTER: registers[step.b_register],
            Factor.HELD: self._held[: a.size],
        }[step.b_from]
        c = registers[step.c_register] if step.c_from_register else wrap(np.full(a.size, step.c_constant))
        return merge(step, form(step, a, b, self.table), b, c)


def _strips(command: Vector, streams: list[Stream]) -> Iterator[list[tuple[NDArray, int]]]:
    """For each beat of each strip, where the streams are and how many lanes it has."""
    places, strip = wide([stream.address for stream in streams]), []
    for _, row, beat in itertools.product(range(command.planes), range(command.rows), range(command.beats)):
        ends_row, ends_plane = beat == command.beats - 1, row == command.rows - 1
        strip.append((places, command.last_lanes if ends_row else command.lanes))
        jump = "beat_jump" if not ends_row else "plane_jump" if ends_plane else "row_jump"
        places = places + [getattr(stream, jump) for stream in streams]
        if len(strip) == command.strip_beats or (command.hold and ends_row):
            yield strip
            strip = []
    if strip:
        yield strip


def _sweeps(command: Vector, streams: list[Stream]) -> Iterator[tuple[int, NDArray]]:
    """The steps that a strip goes through, each with its tap's offset in every stream."""
    offsets = no_offsets = np.zeros(len(streams), np.int64)
    yield from ((index, no_offsets) for index in range(command.first_step, command.first_loop_step))
    for _, tap in itertools.product(range(command.tap_rows), range(command.taps)):
        yield from ((index, offsets) for index in range(command.first_loop_step, command.last_loop_step + 1))
        offsets = offsets + [s.tap_jump if tap < command.taps - 1 else s.tap_row_jump for s in streams]
    yield from ((index, no_offsets) for index in range(command.last_loop_step + 1, command.last_step + 1))
