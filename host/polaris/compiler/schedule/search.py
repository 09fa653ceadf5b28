"""Finds the cheapest way to group steps into stages, by dynamic programming over the steps in order.

Between two stages, all that matters to the rest is which buffers are in the scratchpad, and where. So for
each boundary, the search keeps the few cheapest *paths* that differ in that. It extends them by each stage
that ends at the next boundary: the step alone, or a cascade of any length and band that fits.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from polaris.compiler import placement
from polaris.compiler.schedule import costs
from polaris.compiler.schedule.bands import Banding, Direction
from polaris.compiler.schedule.cascade import Cascade
from polaris.compiler.schedule.lifetimes import Lifetimes
from polaris.compiler.schedule.stages import Rolling, Schedule, Stage
from polaris.compiler.schedule.steps import Buffer, Place, Step, Unfold
from polaris.compiler.target import Target

_PATHS = 4
"""Kept at each boundary. More found nothing better on the benchmark's models."""
_MAX_CASCADE = 30
"""Steps. With more than the 32 entries of the smallest trace, that would be saved in every round."""
_BANDS = (2, 3, 4, 5, 7, 10, 14, 20, 28, 40, 56, 80, 112, 160, 224)
"""The numbers of bands that are tried."""

_MAX_HIDING_BANDS = 10
"""Where everything fits on the chip, a cascade can only hide vector work, and a few bands do that."""
_WORTH_HIDING_CYCLES, _WORTH_HIDING_SHARE = 600, 0.5
"""The least vector work for which such a cascade is tried: in all, and against the array's work in it."""

_STAGING_SHARE = 0.2
"""This much of the scratchpad stays free in one piece, for a kernel that works on tiles of its operands."""
_SMALL_STAGING_SHARE = 0.08
"""Likewise in a cascade, where a kernel has only a band to work on."""

Judge = Callable[[float], float]
"""Turns a stage's cost into what the search compares. Tests pass a random one, to get any legal schedule."""


def plan(steps: Sequence[Step], target: Target, judge: Judge | None = None) -> Schedule:
    return Schedule.of(_Search(steps, target, judge).run())


class _Path(NamedTuple):
    """The stages up to a boundary, the latest first, and the scratchpad as they leave it."""

    cost: float
    held: dict[Buffer, range]
    given_back: tuple[range, ...] = ()
    stage: Stage | None = None
    before: "_Path | None" = None


class _Option(NamedTuple):
    """A stage that could follow a path, before it is known to fit."""

    cost: float
    path: _Path
    start: int
    kept: tuple[Buffer, ...]
    room_bytes: int
    """What it must leave free."""
    cascade: Cascade | None = None
    rolling: Sequence[tuple[Buffer, Rolling]] = ()
    """With blocks that have their size, but no address yet."""


class _Search:
    def __init__(self, steps: Sequence[Step], target: Target, judge: Judge | None) -> None:
        self._steps, self._target, self._config, self._judge = steps, target, target.config, judge
        self._works = [costs.work_of(step, target.config) for step in steps]
        self._staging_bytes = int(_STAGING_SHARE * target.config.scratchpad_bytes)
        # To a judge every step is crowded, so that it gets every kind of stage to choose from.
        self._lives = Lifetimes(steps, -1 if judge else target.config.scratchpad_bytes - self._staging_bytes)
        self._array_before, self._vector_before = map(self._cycles_before, (True, False))
        self._bandings: dict[tuple[int, Direction], Banding | None] = {}
        self._paths = [[_Path(0, {})]]

    def run(self) -> list[Stage]:
        for stop in range(1, len(self._steps) + 1):
            self._paths.append(self._best([*self._alone(stop - 1), *self._cascades(stop)], stop))
        path, stages = min(self._paths[-1], key=lambda path: path.cost), []
        while path.stage and path.before:
            stages.append(path.stage)
            path = path.before
        return stages[::-1]

    def _cycles_before(self, on_array: bool) -> list[float]:
        """For each boundary, the work of the array so far, or that of the vector engine."""
        pairs = zip(self._steps, self._works, strict=True)
        cycles = (work.cycles if step.on_array == on_array else 0 for step, work in pairs)
        return list(itertools.accumulate(cycles, initial=0.0))

    def _keepings(self, new: Sequence[Buffer]) -> list[tuple[Buffer, ...]]:
        """Which of a stage's new buffers might stay on the chip: none, all, or any one."""
        small = [x for x in new if not x.home and x.size_bytes <= self._config.scratchpad_bytes]
        sure = tuple(x for x in small if not self._lives.is_contested(x))
        choices = [sure, tuple(small), *((*sure, x) for x in small if x not in sure), ()]
        return list(dict.fromkeys(choices))

    def _alone(self, at: int) -> Iterator[_Option]:
        step, work, config = self._steps[at], self._works[at], self._config
        buffers = list(dict.fromkeys(place.buffer for place in step.places()))
        keepings = self._keepings([buffer for buffer in buffers if self._lives.first[buffer] == at])
        for path, kept in itertools.product(self._paths[at], keepings):
            on_chip = {*path.held, *kept}
            free_bytes = config.scratchpad_bytes - sum(buffer.size_bytes for buffer in on_chip)
            stages = work.stages_on_chip or not on_chip.issuperset(buffers)
            room_bytes = self._staging_bytes if stages or not self._lives.is_crowded(at, at + 1) else 0
            if free_bytes >= room_bytes:
                traffic = costs.traffic_alone(step, work, on_chip.__contains__, free_bytes, config)
                yield _Option(self._cost(path, work.cycles, traffic), path, at, kept, room_bytes)

    def _cost(self, path: _Path, cycles: float, traffic_bytes: float) -> float:
        price = costs.price(cycles, traffic_bytes, self._target)
        return path.cost + (self._judge(price) if self._judge else price)

    def _banding(self, at: int, direction: Direction) -> Banding | None:
        if (at, direction) not in self._bandings:
            self._bandings[at, direction] = Banding.of(self._steps[at], direction)
        return self._bandings[at, direction]

    def _cascades(self, stop: int) -> Iterator[_Option]:
        starts, counts = range(max(stop - _MAX_CASCADE, 0), stop), _BANDS
        if not self._lives.is_crowded(max(stop - 3, 0), stop):
            starts, counts = self._hiding_starts(stop), [n for n in _BANDS if n <= _MAX_HIDING_BANDS]
        directions = [Direction.ROWS, Direction.CHANNELS] if starts else []
        if stop > 1 and isinstance(self._steps[stop - 2].operator, Unfold):  # Its strips share no input.
            directions.append(Direction.COLUMNS)
        for direction in directions:
            if last := self._banding(stop - 1, direction):
                unit = self._config.array_columns if last.axis == len(last.step.output.shape) - 1 else 1
                bands = {math.ceil(last.length / count / unit) * unit for count in counts}
                for band in sorted(band for band in bands if band < last.length):
                    options = list(self._grown(Cascade(self._config, band), starts, direction))
                    if not options:  # Taller bands would need yet more room.
                        break
                    yield from options

    def _hiding_starts(self, stop: int) -> range:
        """The steps from which a cascade up to `stop` could hide vector work behind the array."""
        array, vector = self._array_before, self._vector_before
        for start in range(max(stop - _MAX_CASCADE, 0), stop - 1):
            between_cycles = array[stop - 1] - array[start + 1]
            least_cycles = max(_WORTH_HIDING_SHARE * between_cycles, _WORTH_HIDING_CYCLES)
            if array[stop] > array[start] and vector[stop] - vector[start] >= least_cycles:
                return range(start, stop)
        return range(0)

    def _grown(self, cascade: Cascade | None, starts: range, direction: Direction) -> Iterator[_Option]:
        """Options for ever longer cascades, until what rolls between the steps alone is too much."""
        stop = starts.stop
        for start in reversed(starts):
            output, banding = self._steps[start].output.buffer, self._banding(start, direction)
            is_needed_whole = bool(output.home) or self._lives.last[output] >= stop
            cascade = banding and cascade and cascade.after(banding, self._works[start], is_needed_whole)
            if not cascade:
                return
            is_roomy = not self._lives.is_crowded(start, stop)
            inner = [
                (buffer, Rolling.of(buffer, use, is_roomy=is_roomy))
                for buffer, use in cascade.uses.items()
                if start <= self._lives.first[buffer]
                and self._lives.last[buffer] < stop
                and use.line_bytes
                and not buffer.home
            ]
            if sum(len(held.block) for _, held in inner) > self._config.scratchpad_bytes:
                return
            if inner:
                yield from self._options(cascade, start, inner)

    def _options(
        self, cascade: Cascade, start: int, inner: list[tuple[Buffer, Rolling]]
    ) -> Iterator[_Option]:
        config, inside = self._config, dict(inner)
        edges = {buffer: use for buffer, use in cascade.uses.items() if buffer not in inside}
        cycles = cascade.cycles(inside)
        inner_bytes = sum(len(held.block) for held in inside.values())
        keepings = self._keepings([buffer for buffer in edges if self._lives.first[buffer] >= start])
        for path, kept in itertools.product(self._paths[start], keepings):
            free_bytes = config.scratchpad_bytes - inner_bytes
            free_bytes -= sum(buffer.size_bytes for buffer in (*path.held, *kept))
            if free_bytes < 0:
                continue
            rolling, traffic, stages = list(inner), cascade.fixed_traffic_bytes, cascade.stages_on_chip
            for buffer, use in edges.items():
                if buffer in path.held or buffer in kept:
                    continue
                stored = use.written_bytes > 0
                # A buffer that is filled partly here and partly before would have to be loaded and stored.
                if not use.line_bytes or (stored and use.read and self._lives.first[buffer] < start):
                    traffic, stages = traffic + use.moved_bytes, True
                    continue
                held = Rolling.of(buffer, use, loaded=not stored, stored=stored)
                rolling.append((buffer, held))
                free_bytes -= len(held.block)
                traffic += use.written_bytes or buffer.size_bytes
            room_bytes = int(_SMALL_STAGING_SHARE * config.scratchpad_bytes) if stages else 0
            if free_bytes >= room_bytes:
                yield _Option(
                    self._cost(path, cycles, traffic), path, start, kept, room_bytes, cascade, rolling
                )

    def _best(self, options: list[_Option], stop: int) -> list[_Path]:
        """The cheapest paths that fit, and one that keeps nothing contested, from which there is a way on."""

        def held_after(option: _Option) -> frozenset[Buffer]:
            return frozenset(x for x in (*option.path.held, *option.kept) if self._lives.last[x] >= stop)

        def outlook(option: _Option) -> float:
            """What stays on the chip need not be loaded again."""
            return option.cost - costs.price(0, sum(x.size_bytes for x in held_after(option)), self._target)

        paths: dict[frozenset[Buffer], _Path] = {}
        has_way_on = False
        for option in sorted(options, key=outlook):
            held = held_after(option)
            is_way_on = not any(map(self._lives.is_contested, held))
            is_wanted = (is_way_on and not has_way_on) or (len(paths) < _PATHS and not is_way_on)
            if is_wanted and held not in paths and (path := self._placed(option, stop)):
                paths[held] = path
                has_way_on |= is_way_on
        return list(paths.values())

    def _placed(self, option: _Option, stop: int) -> _Path | None:
        """The path with that stage added, if its buffers fit among those that are there."""
        steps, config = self._steps[option.start : stop], self._config
        blocks, given_back = dict(option.path.held), option.path.given_back
        sizes = [(buffer, buffer.size_bytes) for buffer in option.kept]
        sizes += sorted(
            ((buffer, len(held.block)) for buffer, held in option.rolling), key=lambda item: -item[1]
        )
        meetings = _meetings(steps)
        for buffer, size_bytes in sizes:
            is_contested = self._lives.is_contested(buffer) and buffer in option.kept
            find = functools.partial(
                placement.find_block,
                free=placement.holes(blocks.values(), config),
                config=config,
                apart_from=[blocks[x] for met in meetings if buffer in met for x in met if x in blocks],
                given_back=given_back,
                leaving_bytes=option.room_bytes,
                at_edge=is_contested,
            )
            block, spill_bytes = find(size_bytes), self._works[stop - 1].spill_bytes
            if block and spill_bytes and not option.cascade and buffer is steps[0].output.buffer:
                block = (find(size_bytes + spill_bytes) or block)[: len(block)]
            if block is None:
                return None
            blocks[buffer] = block
        if max(map(len, placement.holes(blocks.values(), config)), default=0) < option.room_bytes:
            return None

        rolling = {buffer: held._replace(block=blocks.pop(buffer)) for buffer, held in option.rolling}
        stage = Stage(steps, {buffer: blocks[buffer] for buffer in option.kept}, option.cascade, rolling)
        given_back += tuple(block for buffer, block in blocks.items() if self._lives.last[buffer] < stop)
        held = {buffer: block for buffer, block in blocks.items() if self._lives.last[buffer] >= stop}
        return _Path(option.cost, held, given_back[-8:], stage, option.path)


def _meetings(steps: Sequence[Step]) -> list[set[Buffer]]:
    """Buffers that had best lie in different banks. The array starves whatever else reads in its bank."""
    reads = [{x.buffer for x in step.inputs if isinstance(x, Place)} for step in steps]
    by_array = [buffers for buffers, step in zip(reads, steps, strict=True) if step.on_array]
    by_vector = [buffers for buffers, step in zip(reads, steps, strict=True) if not step.on_array]
    meetings = [{place.buffer for place in step.places()} for step in steps]
    return meetings + [first | second for first, second in itertools.product(by_array, by_vector)]
