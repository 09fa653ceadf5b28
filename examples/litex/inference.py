"""Runs a compiled model on the simulated system, and reads what `firmware/main.c` reports."""

import math
import struct
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from cross import build_firmware
from numpy.typing import NDArray
from system import CLOCK_HZ, RAM_BYTES, Bus, System

from polaris import DeviceError, Executable, InvalidError
from polaris.compiler.image import Slot
from polaris_cli.inputs.samples import Samples

ROOM_BYTES = RAM_BYTES - (1 << 20)
"""For the model and the samples. The rest is for the code and the stack."""

_HEADER = struct.Struct("<QQQ")
_SLOWDOWN = 100
"""How many times its estimate a run may take. The estimate is for a much faster bus."""
_CYCLES_PER_BYTE = 200
"""More than the CPU takes to check, copy or send a byte."""
_SPARE_CYCLES = 2_000_000


class Report(NamedTuple):
    outputs: list[NDArray[Any]]
    core_cycles: int
    cpu_cycles: int
    """What starting and finishing the run adds to the core's."""


def infer(model: Executable, samples: Samples, bus: Bus, *, resets_state: bool) -> Iterator[Report]:
    image = model.image
    all_input_bytes = len(samples) * sum(map(_size_bytes, image.inputs))
    if (needed_bytes := model.device_bytes + model.state_bytes + all_input_bytes) > ROOM_BYTES:
        raise InvalidError(
            f"the model and its samples need {needed_bytes:,} bytes, and the system has {ROOM_BYTES:,}"
        )
    packed = b"".join(
        array.astype(slot.dtype).tobytes()
        for sample in samples
        for slot, array in zip(image.inputs, sample.arrays, strict=True)
    )
    run_cycles = _SLOWDOWN * model.estimated_cycles + _SPARE_CYCLES
    defines = {
        "SAMPLE_COUNT": len(samples),
        "RESETS_STATE": int(resets_state),
        "TIMEOUT_US": min(run_cycles * 10**6 // CLOCK_HZ, 1 << 31),
    }
    system = System(model.config, bus)
    firmware = build_firmware(model, packed, defines, system)
    sample_cycles = run_cycles + _CYCLES_PER_BYTE * (image.output_bytes + model.state_bytes) + _SPARE_CYCLES
    with system.run(firmware, _CYCLES_PER_BYTE * len(firmware) + len(samples) * sample_cycles) as uart:
        for _ in range(len(samples)):
            yield _read_report(uart, model)


def _read_report(uart: IO[bytes], model: Executable) -> Report:
    status, core_cycles, total_cycles = _HEADER.unpack(_read(uart, _HEADER.size))
    if status:
        raise DeviceError(f"the firmware failed with {uart.read().decode(errors='replace')}")
    outputs = []
    for info, slot in zip(model.outputs, model.image.outputs, strict=True):
        stored = np.frombuffer(_read(uart, _size_bytes(slot)), slot.dtype)
        outputs.append(stored.astype(info.dtype).reshape(info.shape))
    return Report(outputs, core_cycles, total_cycles - core_cycles)


def _read(uart: IO[bytes], size_bytes: int) -> bytes:
    data = uart.read(size_bytes)
    if len(data) < size_bytes:
        raise DeviceError("the simulation ended before the firmware had reported on every sample")
    return data


def _size_bytes(slot: Slot) -> int:
    return math.prod(slot.shape) * slot.dtype.itemsize
