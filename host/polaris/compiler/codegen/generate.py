"""Walks a schedule, and has a kernel emit the commands of each step or band."""

import itertools
from collections.abc import Callable, Mapping

from polaris._errors import NotSupportedError
from polaris.compiler.codegen import dispatch
from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.rolling import RollingBuffer
from polaris.compiler.schedule.cascade import Cascade
from polaris.compiler.schedule.stages import Schedule, Stage
from polaris.compiler.schedule.steps import Buffer, Place, Step
from polaris.compiler.target import Target
from polaris.compiler.view import ARENA, View
from polaris.ir import Layer


class RefusedError(NotSupportedError):
    """The configuration cannot run some layers. `reasons` says why, for each."""

    def __init__(self, reasons: Mapping[Layer, str]) -> None:
        super().__init__("; ".join(f"{layer.operator} {reason}" for layer, reason in reasons.items()))
        self.reasons = dict(reasons)


def generate(
    schedule: Schedule, target: Target, layers: Mapping[Layer, int], output_bytes: int = 0
) -> Program:
    """`layers` numbers the labels, for the trace. It is saved, whenever it is full, after `output_bytes`."""
    generator = _Generator(Program(target, schedule.arena_bytes, output_bytes), schedule, layers)
    for at, stage in enumerate(schedule.stages):
        generator.stage(at, stage)
    if generator.refused:
        raise RefusedError(generator.refused)
    return generator.program


class _Generator:
    def __init__(self, program: Program, schedule: Schedule, layers: Mapping[Layer, int]) -> None:
        self.program = program
        self.refused: dict[Layer, str] = {}
        self._schedule, self._layers = schedule, layers
        self._on_chip: dict[Buffer, View] = {}

    def stage(self, at: int, stage: Stage) -> None:
        scratchpad = self.program.scratchpad
        self._on_chip |= {buffer: scratchpad.claim(block) for buffer, block in stage.kept.items()}
        if stage.cascade:
            self._cascade(stage, stage.cascade)
        else:
            self._step(stage.steps[0], self._find)
        ended = [buffer for buffer in self._on_chip if self._schedule.last_stages[buffer] == at]
        scratchpad.give_back(*map(self._on_chip.pop, ended))

    def _memory(self, buffer: Buffer) -> View:
        """The buffer's bytes, if it is ever whole."""
        if found := self._on_chip.get(buffer) or buffer.home:
            return found
        return View.packed(ARENA, self._schedule.arena[buffer], [buffer.size_bytes], "u1")

    def _find(self, place: Place) -> View:
        return place.view.counted_from(self._memory(place.buffer))

    def _step(self, step: Step, find: Callable[[Place], View], stored: RollingBuffer | None = None) -> None:
        inputs = [find(x) if isinstance(x, Place) else x for x in step.inputs]
        try:
            with self.program.step(step.layer and self._layers[step.layer]):
                dispatch.emit(self.program, step.operator, inputs, find(step.output))
                if stored:
                    stored.written(step.output.view)
        except NotSupportedError as error:
            if step.layer is None:
                raise
            self.refused[step.layer] = f"here: {error}"

    def _cascade(self, stage: Stage, cascade: Cascade) -> None:
        program, members = self.program, cascade.members
        rolling = {
            buffer: RollingBuffer(
                program,
                buffer,
                plan,
                cascade.uses[buffer],
                self._memory(buffer) if plan.loaded or plan.stored else None,
            )
            for buffer, plan in stage.rolling.items()
        }
        last_users = {x.buffer: at for at, step in enumerate(stage.steps) for x in step.places()}

        def find(place: Place) -> View:
            return rolling[place.buffer].find(place.view) if place.buffer in rolling else self._find(place)

        program.keeps_weights = cascade.keeps_weights
        if cascade.keeps_weights:
            program.weights.make_way(cascade.shared_weight_bytes)
        rounds = len(members[0].stops)
        for held in rolling.values():
            held.advance(0)
        for round_, at in _turns(stage, rounds, last_users):
            banding, stops = members[at]
            if indices := range(stops[round_ - 1] if round_ else 0, stops[round_]):
                self._step(banding.band(indices), find, rolling.get(banding.step.output.buffer))
            # Straight after a buffer's last use, a load or a slide has the most time to hide in.
            for buffer, held in rolling.items():
                if last_users[buffer] == at and round_ + 1 < rounds:
                    held.advance(round_ + 1)
        program.keeps_weights = False
        program.scratchpad.give_back(*(held.block for held in rolling.values()))


def _turns(stage: Stage, rounds: int, last_users: Mapping[Buffer, int]) -> list[tuple[int, int]]:
    """Each round and step of a cascade, in the order of their commands.

    A vector step at the front goes as soon as its last band has been read. At the start of its own round, it
    would queue behind the vector work of the round before, which waits for the array.
    """
    first = stage.steps[0]
    goes_early = not first.on_array and not any(last_users[x.buffer] for x in list(first.places())[:-1])

    def place(turn: tuple[int, int]) -> tuple[int, float]:
        round_, at = turn
        return (round_ - 1, last_users[first.output.buffer] + 0.5) if goes_early and at == 0 else turn

    return sorted(itertools.product(range(rounds), range(len(stage.steps))), key=place)
