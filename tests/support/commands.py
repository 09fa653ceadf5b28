"""Runs commands that a test has written itself, on a `Device`."""

import numpy as np

from polaris.isa import Engine, Header, Load, Matrix, Result, Space, Store

PRODUCT = Matrix(
    input_address=0, column_limit=64, column_stride=4, columns=16, channels=4, depth=4, weight_address=0,
    result=Result.WORDS, output_address=1024, output_column_stride=16,
)  # fmt: skip


def upload(device, data):
    device.write(address := device.memory.allocate(memoryview(data).nbytes), data)
    return address


def run_in_turn(device, commands, stamp=False):
    """Each command waits for the one before it, and for no other."""
    data, counts, waits = b"", dict.fromkeys(Engine, 0), {}
    for command in commands:
        data += command.encode(
            Header(opcode=command.ENGINE, stamp=stamp * (sum(counts.values()) + 1), **waits)
        )
        counts[command.ENGINE] += 1
        waits = {f"after_{command.ENGINE.name.lower()}": counts[command.ENGINE]}
    device.run([(upload(device, data), len(data))], bases=[0])


def load(device, data, space=Space.SCRATCHPAD, at=0):
    return Load(
        space=space, device_address=upload(device, data), chip_address=at, row_bytes=memoryview(data).nbytes
    )


def fetch(device, address, size_bytes):
    store = Store(
        device_address=upload(device, bytes(size_bytes)), chip_address=address, row_bytes=size_bytes
    )
    run_in_turn(device, [store])
    return np.frombuffer(device.read(store.device_address, size_bytes), np.uint8)
