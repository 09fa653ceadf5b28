import itertools
import random

import pytest

from polaris.isa import CONFIGS, Matrix, Result, Start
from polaris_hw.matrix.passes import PassGenerator
from polaris_sim import bench


def draw_command(config):
    side, depthwise = config.bus_bytes, random.random() < 0.3
    places = ("input_address", "column_limit", "column_stride", "kernel_row_stride", "kernel_column_stride")
    words = ("weight_address", "weight_group_stride", "parameter_address", "parameter_stride")
    return Matrix(
        **{name: random.randrange(400) for name in (*places, *words, "output_address")},
        **{name: random.randint(-99, 99) for name in ("row_start", "column_start")},
        **{
            name: random.randint(1, 3)
            for name in ("rows", "columns", "kernel_rows", "kernel_columns", "tail")
        },
        channels=random.randint(1, 5 * side),
        depth=random.randint(1, side if depthwise else 2 * side + 1),
        depthwise=depthwise,
        paired=config.arrays > 1 and not depthwise and random.random() < 0.7,
        start=random.choice(list(Start)),
        result=random.choice(list(Result)),
    )


def groups_of(command, side):
    width = side * (1 + command.paired)
    for channel in range(0, command.channels, width):
        yield {
            "address": command.output_address + channel * (4 if command.result == Result.WORDS else 1),
            "last_channel": min(command.channels - channel, width) - 1,
            "result": command.result,
            "closes_command": channel + width >= command.channels,
        }


def passes_of(command, side):
    taps = range(command.kernel_rows), range(command.kernel_columns), range(0, command.depth, side)
    steps = list(itertools.product(*taps))
    groups = zip(itertools.count(step=1 + command.paired), groups_of(command, side))
    for (index, group), step in itertools.product(groups, steps):
        row, column, byte = step
        last, paired = group["closes_command"] and step == steps[-1], group["last_channel"] >= side
        tail = command.depth if last and command.depthwise else command.tail
        yield {
            "input_address": command.input_address + index * side * command.depthwise,
            "row_start": command.row_start + row * command.kernel_row_stride,
            "column_start": command.column_start + column * command.kernel_column_stride + byte,
            "depth": min(command.depth - byte, side),
            "start": command.start if step == steps[0] else Start.PREVIOUS,
            "last_tail": 2 if paired else tail,
            "paired": paired,
            "group_weight_address": command.weight_address + index * command.weight_group_stride,
            "parameter_address": command.parameter_address + index * command.parameter_stride,
            "opens_command": index == 0 and step == steps[0],
            "opens_group": step == steps[0],
            "closes_group": step == steps[-1],
            **{name: getattr(command, name) for name in ("rows", "columns", "column_limit", "column_stride")},
        }


async def cuts_commands_into_passes(dut, name):
    side, commands = CONFIGS[name].bus_bytes, [draw_command(CONFIGS[name]) for _ in range(30)]
    bench.Source(dut.command, gaps=0.3).send(commands)
    passes, groups = (bench.Scoreboard(bench.Sink(port, stalls=0.3)) for port in (dut.passes, dut.groups))
    await passes.expect(item for command in commands for item in passes_of(command, side)).finish()
    await groups.expect(item for command in commands for item in groups_of(command, side)).finish()


@pytest.mark.parametrize("name", ["m16", "m128"])
def test_cuts_commands_into_passes(simulator, name):
    bench.run(PassGenerator(CONFIGS[name]), cuts_commands_into_passes, simulator, name=name)
