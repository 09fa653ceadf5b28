"""Operands that find faults, as int32 in int64 arrays, and ways to drive blocks that never stall."""

import itertools

import numpy as np

from polaris_sim import bench
from polaris_sim.golden import wrap
from polaris_sim.golden.vector_machine import as_floats, as_values

INTEGER_CORNERS = wrap(
    sorted({sign * ((1 << bit) + step) for sign in (1, -1) for bit in range(32) for step in (-1, 0, 1)})
)
SMALL_EXPONENTS = (0, 1, 2, 23, 24, 25, 63, 64, 102, 103, 112, 113, 126)
LARGE_EXPONENTS = (127, 128, 142, 143, 149, 150, 151, 157, 158, 190, 191, 230, 253, 254, 255)
FLOAT_CORNERS = wrap(
    [
        sign << 31 | exponent << 23 | fraction
        for sign in (0, 1)
        for exponent in SMALL_EXPONENTS + LARGE_EXPONENTS
        for fraction in (0, 1, 2, 0x1000, 0x3FFFFF, 0x400000, 0x400001, 0x7FF000, 0x7FFFFE, 0x7FFFFF)
    ]
)


def pairs(corners):
    return np.repeat(corners, len(corners)), np.tile(corners, len(corners))


def integers(rng, count):
    """Of every length, and a quarter of them at powers of two."""
    spread = rng.integers(-(2**31), 2**31, count) >> rng.integers(0, 32, count)
    return np.where(rng.random(count) < 0.25, rng.choice(INTEGER_CORNERS, count), spread)


def floats(rng, count, exponents=None):
    """Runs of zeros and ones at either end of the fraction make ties, carries and short subnormals."""
    if exponents is None:
        ranges = [(0, 256), (0, 2), (100, 160)]
        exponents = np.choose(rng.integers(0, 3, count), [rng.integers(*limits, count) for limits in ranges])
    bits, mask = rng.integers(0, 1 << 23, count), (1 << rng.integers(0, 24, count)) - 1
    shapes = [bits, bits & mask, bits & ~mask, bits | mask, bits | 0x7FFFFF & ~mask]
    fractions = np.choose(rng.integers(0, len(shapes), count), shapes)
    drawn = wrap(rng.integers(0, 2, count) << 31 | exponents.clip(0, 255) << 23 | fractions)
    return np.where(rng.random(count) < 0.1, rng.choice(FLOAT_CORNERS, count), drawn)


def factors(rng, count):
    """Many of their products are near the least or the greatest float."""
    a = floats(rng, count)
    products = np.choose(rng.integers(0, 3, count), [rng.integers(-26, 3, count), 254, 127])
    return a, floats(rng, count, products + 127 - (a >> 23 & 255))


def addends(rng, count):
    """Mostly of like size, and often nearly equal."""
    a = floats(rng, count)
    like = floats(rng, count, (a >> 23 & 255) + rng.integers(-27, 28, count))
    close = wrap(a + (integers(rng, count) >> 8) ^ rng.integers(0, 2, count) << 31)
    return a, np.choose(rng.integers(0, 5, count), [like, like, close, close, floats(rng, count)])


def differences(actual, expected, *, are_floats, any_zero=False):
    """The indices that differ. A NaN's payload is free, and with `any_zero` so is the sign of zero."""
    same = wrap(actual) == expected
    if are_floats:
        same |= np.isnan(as_floats(actual)) & np.isnan(as_floats(expected))
        same |= any_zero & (wrap(actual) << 33 == 0) & (expected << 33 == 0)
    return np.flatnonzero(~same)


def check(actual, expected, *operands, are_floats=True, any_zero=False):
    expected = as_values(expected) if are_floats else expected.astype(np.int64)
    wrong = differences(actual, expected, are_floats=are_floats, any_zero=any_zero)
    rows = [[f"{int(x[i]) % 2**32:08x}" for x in (*operands, actual, expected)] for i in wrong[:5]]
    assert not rows, f"{wrong.size} wrong; the operands, the result and NumPy's: {rows}"


def delayed(beats, *names):
    """The same beats, with the ports in `names` set a cycle after the others."""
    early = [{name: value for name, value in beat.items() if name not in names} for beat in beats]
    late = [{name: beat[name] for name in names} for beat in beats]
    return [first | second for first, second in zip([*early, {}], [{}, *late], strict=True)]


async def drive(dut, latency, beats, read):
    """Sets the ports that each beat names, one beat a cycle, and returns what `read()` gave for each."""
    results = []
    for beat in itertools.chain(beats, [{}] * latency):
        for name, value in beat.items():
            port = getattr(dut, name)
            for each, item in zip(port, value, strict=True) if isinstance(port, list) else [(port, value)]:
                each.value = item
        await bench.tick()
        results.append(read() if len(results) >= latency else None)
    return results[latency:]


async def fill(port, config, space, address, content):
    """As the load engine would, from any multiple of four bytes."""
    size = config.bus_bytes
    for start in range(0, len(content), size):
        word, rows, mask = [0] * size, [0] * size, 0
        for place, byte in enumerate(content[start : start + size], address + start):
            row, lane = divmod(place, size)
            word[lane], rows[lane], mask = byte, row, mask | 1 << lane
        port.payload.value = {"space": space, "rows": rows, "word": word, "mask": mask}
        port.valid.value = 1
        await bench.tick()
    port.valid.value = 0
