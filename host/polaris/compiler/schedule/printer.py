"""A schedule as text, for `polaris compile --dump`."""

from collections.abc import Iterator

from polaris.compiler.schedule.stages import Schedule
from polaris.compiler.schedule.steps import Buffer, Operand, Place
from polaris.ir.operators import TensorType
from polaris.ir.printer import call_text


def schedule_lines(schedule: Schedule) -> Iterator[str]:
    """Each stage, with its steps. `b3+8` is an array that starts 8 bytes into buffer 3."""
    numbers = _numbers(schedule)

    def text(x: Operand) -> str:
        offset = f"+{x.view.address}" if isinstance(x, Place) and x.view.address else ""
        where = f"b{numbers[x.buffer]}{offset}" if isinstance(x, Place) else "constant"
        return f"{where} {TensorType(x.shape, x.dtype)}"

    for at, stage in enumerate(schedule.stages):
        title = f"stage {at}"
        if cascade := stage.cascade:
            last = cascade.members[-1].banding
            title += f": a cascade along axis {last.axis}, {cascade.band} of {last.length} at a time"
        yield title
        for step in stage.steps:
            label = f"  # {step.layer.index} {step.layer.operator}" if step.layer else ""
            yield f"  {text(step.output)} = {call_text(step.operator, list(map(text, step.inputs)))}{label}"


def memory_lines(schedule: Schedule) -> Iterator[str]:
    """Each buffer, with the stages that it lives through, and where it lies."""
    numbers, seen = _numbers(schedule), set()
    yield f"arena: {schedule.arena_bytes:,} bytes"
    for at, stage in enumerate(schedule.stages):
        for buffer in stage.buffers():
            if buffer not in seen:
                seen.add(buffer)
                where = "never whole"
                if buffer.home:
                    where = f"{buffer.home.space} at {buffer.home.address:#x}"
                elif buffer in schedule.arena:
                    where = f"arena at {schedule.arena[buffer]:#x}"
                elif buffer in stage.kept:
                    where = f"scratchpad at {stage.kept[buffer].start:#x}"
                stages = f"stages {at} to {schedule.last_stages[buffer]}"
                yield f"b{numbers[buffer]} {buffer.name!r}: {buffer.size_bytes:,} bytes, {stages}, {where}"
        for buffer, held in stage.rolling.items():
            size = f"{len(held.block):,} bytes of scratchpad at {held.block.start:#x}"
            yield f"  in stage {at}, b{numbers[buffer]} rolls through {size}"


def _numbers(schedule: Schedule) -> dict[Buffer, int]:
    return {buffer: number for number, buffer in enumerate(schedule.last_stages)}
