"""Known answers for each part of a device. Each test leans only on the parts tested before it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from polaris import Context, DeviceError, Quant, ops
from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.transfer import transfer
from polaris.compiler.target import Target
from polaris.compiler.view import INPUTS, OUTPUTS, View
from polaris.isa import Register, Space
from polaris.runtime.device import Device

_PATTERN_BYTES = 1024


class _WrongAnswerError(Exception):
    pass


def _expect(what: str, actual: Any, expected: Any) -> None:
    actual, expected = np.ravel(actual), np.ravel(expected)
    if len(wrong := np.flatnonzero(actual != expected)):
        first = wrong[0]
        raise _WrongAnswerError(
            f"{what}: {len(wrong)} of {actual.size} values are wrong; "
            f"number {first} is {actual[first]}, not {expected[first]}"
        )


def _noise(shape: Any, dtype: Any, seed: int = 0) -> Any:
    limits = np.iinfo(dtype)
    return np.random.default_rng(seed).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def _link(ctx: Context) -> None:
    words, echoes = [0, 0xFFFFFFFF, 0x55555555, 0xAAAAAAAA, *_noise(4, np.uint32).tolist()], []
    for word in words:
        ctx.write_register(Register.SCRATCH, word)
        echoes.append(ctx.read_register(Register.SCRATCH))
    _expect("a register read back", echoes, words)


def _memory(device: Device) -> None:
    """A block of noise, and a different word for each address line. The context has nothing there yet."""
    memory = device.transport.memory
    offsets = [1 << line for line in range(_PATTERN_BYTES.bit_length() - 1, (len(memory) - 9).bit_length())]
    blocks = {0: _noise(_PATTERN_BYTES, np.uint8)}
    blocks |= {offset: _noise(4, np.uint8, offset) for offset in (*offsets, len(memory) - 4)}
    for offset, block in blocks.items():
        device.write(memory.start + offset, block)
    for offset, block in blocks.items():
        address = memory.start + offset
        _expect(f"memory at {address:#x}", np.frombuffer(device.read(address, len(block)), np.uint8), block)


def _dma(ctx: Context, device: Device) -> None:
    """A row goes into each bank of the scratchpad, and out again."""
    rows = _noise((ctx.config.scratchpad_bytes // ctx.config.bank_bytes, 67), np.uint8)
    staged = View(Space.SCRATCHPAD, 1, rows.shape, (ctx.config.bank_bytes, 1), rows.dtype)
    program = Program(Target(ctx.config, device.memory_timing))
    transfer(program, View.packed(INPUTS, 0, rows.shape, rows.dtype), staged)
    transfer(program, staged, View.packed(OUTPUTS, 0, rows.shape, rows.dtype))
    jobs = program.link()

    commands = ctx.tensor(np.frombuffer(program.constants, np.uint8))
    source, destination = ctx.tensor(rows), ctx.tensor(~rows)
    bases = [int(commands.ptr), 0, 0, int(source.ptr), int(destination.ptr)]
    device.run([(bases[0] + job.offset, job.size_bytes) for job in jobs], bases=bases)
    _expect("a copy through every bank of the scratchpad", destination.numpy(), rows)


def _matrix(ctx: Context) -> None:
    side = ctx.config.bus_bytes
    a, b = _noise((5, 2 * side + 1), np.int8), _noise((2 * side + 1, side + 1), np.int8, 1)
    exact = a.astype(np.int32) @ b
    _expect("an int8 product", ops.matmul(ctx.tensor(a), ctx.tensor(b)).numpy(), exact)

    small = b % 3 - 1  # With these scales, the result is twice the sum, so no rounding comes into it.
    quantized = ops.matmul(
        ctx.tensor(a >> 4, Quant(1.0)), ctx.tensor(small, Quant(1.0)), out_quant=Quant(0.5, 3)
    )
    _expect(
        "a requantized product", quantized.numpy(), np.clip(2 * ((a >> 4).astype(int) @ small) + 3, -128, 127)
    )


def _vector(ctx: Context) -> None:
    a, b = _noise(37, np.int32), _noise(37, np.int32, 1)
    x, y = ctx.tensor(a), ctx.tensor(b)
    _expect("int32 arithmetic", (x * y + x).numpy(), a * b + a)
    _expect("a reduction", ops.max(x).numpy(), a.max())


def _float(ctx: Context) -> None:
    a, b = np.random.default_rng(0).standard_normal((2, 37), np.float32)
    x, y = ctx.tensor(a), ctx.tensor(b)
    _expect("float32 arithmetic", (x * y + x).numpy(), a * b + a)


def run(ctx: Context, device: Device) -> Iterator[tuple[str, str | None]]:
    """The name of each test, and what went wrong, if anything did. `ctx` is new, and on `device`."""
    tests: dict[str, Callable[[Context], None]] = {
        "link": _link,
        "memory": lambda _: _memory(device),
        "load, store": lambda _: _dma(ctx, device),
        "matrix": _matrix,
        "vector": _vector,
        **({"float lanes": _float} if ctx.config.float_lanes else {}),
    }
    for name, test in tests.items():
        try:
            test(ctx)
        except (_WrongAnswerError, DeviceError) as error:
            yield name, str(error)
        else:
            yield name, None
