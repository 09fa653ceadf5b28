"""Random `Load` and `Store` commands, and what they mean."""

import random

from polaris.isa import Load, Space
from polaris_hw.axi import BURST_BEATS
from polaris_hw.dma.bursts import space_bytes


def draw(config, record, device=range(1 << 32)):
    """A command that stays within `device` and its on-chip memory. It often meets an edge of either."""
    space = random.choice([Space.SCRATCHPAD, *Space]) if record is Load else Space.SCRATCHPAD
    burst_bytes = BURST_BEATS * config.bus_bytes
    row_bytes = random.choice([1, 2, config.bus_bytes, burst_bytes, 2 * burst_bytes]) + random.randrange(3)
    row_bytes = random.choice([row_bytes, max(row_bytes - 3, 1), random.randint(1, 40)])
    row_bytes = min(row_bytes, space_bytes(config)[space])
    room = space_bytes(config)[space] - row_bytes
    rows = random.choice([1, 1, 2, 3, 5])
    chip_stride = random.randint(0, room // rows)
    device_stride = random.choice([0, row_bytes, random.randint(-len(device) // 16, len(device) // 16)])
    reach = device_stride * (rows - 1)
    lowest, highest = device.start - min(reach, 0), device.stop - row_bytes - max(reach, 0)
    anywhere = random.randint(lowest, highest)
    near_a_page = max(lowest, (anywhere & -4096) - random.randrange(burst_bytes))
    room -= chip_stride * (rows - 1)
    return record(
        device_address=random.choice([lowest, highest, *[anywhere, near_a_page] * 2]),
        device_stride=device_stride,
        chip_address=random.choice([0, room, random.randint(0, room), random.randint(0, room)]),
        chip_stride=chip_stride,
        row_bytes=row_bytes,
        rows=rows,
        **({"space": space} if record is Load else {}),
    )


def pairs(command, offsets=None):
    """The device address and the chip address of each byte, in order."""
    offsets = offsets or [row * command.device_stride for row in range(command.rows)]
    return [
        (
            command.device_address + offsets[row] + byte,
            command.chip_address + row * command.chip_stride + byte,
        )
        for row in range(command.rows)
        for byte in range(command.row_bytes)
    ]


def byte_at(address):
    """The contents of a memory in which every address bit matters."""
    return hash((address, 1)) % 251


def word_at(address, config):
    return int.from_bytes(bytes(byte_at(address + lane) for lane in range(config.bus_bytes)), "little")


def beats_of(burst, config):
    """The address of each beat of a burst of `polaris_hw.bus.ports`."""
    assert burst["first_beat"] <= burst["last_beat"]
    beats = range(burst["first_beat"], burst["last_beat"] + 1)
    return [(burst["block"] * BURST_BEATS + beat) * config.bus_bytes for beat in beats]
