"""`Vector` commands with their steps, random or plain, over a scratchpad of a known layout."""

import functools
import random

from polaris.isa.vector import (
    ADDRESS_BITS,
    PROGRAM_STEPS,
    REGISTERS,
    STRIP_BEATS,
    Element,
    Factor,
    Form,
    Merge,
    Step,
    Stream,
    Vector,
)
from polaris_sim.golden.vector_machine import DTYPES, as_values

# Where the scratchpad holds float32, float16, any bytes, and results.
SINGLES, HALVES, BYTES, RESULTS, END = range(0, 20480, 4096)


def stream(address, element, counts, strides, *, broadcast=False):
    """`counts` and `strides` are of beats, rows, planes, taps and rows of taps."""
    beat, row, plane, tap, tap_row = strides
    row_span = (counts[0] - 1) * beat
    jumps = (
        beat,
        row - row_span,
        plane - row_span - (counts[1] - 1) * row,
        tap,
        tap_row - (counts[3] - 1) * tap,
    )
    names = ("beat_jump", "row_jump", "plane_jump", "tap_jump", "tap_row_jump")
    fields = {name: jump % (1 << ADDRESS_BITS) for name, jump in zip(names, jumps, strict=True)}
    return Stream(address=address, element=element, broadcast=broadcast, **fields).pack()


def random_stream(config, lanes, counts, *, floating, stored):
    broadcast = not stored and random.random() < 0.25
    choices = [Element.FLOAT16, Element.WORD] if floating else set(Element) - {Element.FLOAT16}
    element = random.choice(
        [e for e in choices if broadcast or DTYPES[e].itemsize * lanes <= config.bus_bytes]
    )
    unit = DTYPES[element].itemsize if floating and not stored else 1
    region = RESULTS if stored else BYTES if not floating else SINGLES if unit == 4 else HALVES
    strides = [random.randint(-reach, reach) * unit for reach in (380 // unit // count for count in counts)]
    return stream(region + 2000 + random.randrange(8) * unit, element, counts, strides, broadcast=broadcast)


def random_step(written, *, floating, holds, **fixed):
    """A step that reads no register outside `written`."""
    if floating:
        # Floats stay finite, since integer steps would show a NaN's payload.
        b, c = (int(bits) % 2**32 for bits in as_values([random.uniform(-1, 1), random.uniform(-1, 1)]))
        fields = {"form": Form.FLOAT_MULTIPLY, "merges_floats": True, "merge": Merge(random.randrange(5))}
    else:
        b, c = random.getrandbits(32), random.getrandbits(32)
        fields = {
            "form": Form(random.choice([0, 0, 1, 1, 2, 3])),
            "merge": random.choice([*Merge, Merge.ADD, Merge.SUBTRACT, Merge.XOR]),
            "shift": random.choice([0, 0, random.randrange(32)]),
            "relations": random.randrange(16),
        }
    factors = [Factor.CONSTANT] + [Factor.REGISTER] * (bool(written) and not floating) + [Factor.HELD] * holds
    fields |= {f"{operand}_register": random.choice([*written] or [0]) for operand in "abc"}
    fields |= {
        "loads": not written or random.random() < 0.5,
        "source": random.randrange(2),
        "target": random.randrange(2, 4),
        "b_from": random.choice(factors),
        "c_from_register": bool(written) and random.random() < 0.7,
        "result_register": random.randrange(REGISTERS),
    }
    step = Step(**fields | fixed, b_constant=b, c_constant=c)
    if not step.stores:
        written.add(step.result_register)
    return step


def random_job(config):
    """A command and its steps, which store every register that they wrote."""
    floating = config.float_lanes > 0 and random.random() < 0.4
    hold, accumulates = random.random() < 0.3, random.random() < 0.3
    written = set()
    draw = functools.partial(random_step, written, floating=floating, holds=False)

    steps = [draw() for _ in range(random.randint(accumulates, 2))]
    first_loop = len(steps)
    if hold:
        steps.append(Step(loads=True, source=random.randrange(2)))
    if accumulates:
        total = steps[0].result_register
        factor = Factor.HELD if hold else Factor.CONSTANT
        steps.append(
            draw(loads=True, b_from=factor, c_from_register=True, c_register=total, result_register=total)
        )
    else:
        steps += [draw(holds=hold, stores=random.random() < 0.2) for _ in range(random.randint(1, 2))]
    last_loop = len(steps) - 1
    if not written or accumulates or random.random() < 0.8:
        steps += [draw(stores=True)]
        steps += [
            Step(a_register=register, stores=True, target=2 + i % 2) for i, register in enumerate(written)
        ][:2]

    counts = [
        random.choice(sizes)
        for sizes in ([1, 2, 3, 7, 17, 33], [1, 1, 2, 3], [1, 1, 2], [1, 2, 3], [1, 1, 2])
    ]
    lanes = random.choice(
        [most := config.float_lanes if floating else config.vector_lanes, random.randint(1, most)]
    )
    streams = [random_stream(config, lanes, counts, floating=floating, stored=i >= 2) for i in range(4)]
    first = random.randint(0, PROGRAM_STEPS - len(steps))
    command = Vector(
        **{f"stream{index}": packed for index, packed in enumerate(streams)},
        **dict(zip(("beats", "rows", "planes", "taps", "tap_rows"), counts, strict=True)),
        lanes=lanes,
        last_lanes=random.randint(1, lanes),
        strip_beats=random.choice(
            [STRIP_BEATS, STRIP_BEATS, random.randint(max(1, counts[0] // 3), STRIP_BEATS)]
        ),
        first_step=first,
        first_loop_step=first + first_loop,
        last_loop_step=first + last_loop,
        last_step=first + len(steps) - 1,
        floating=floating,
        hold=hold,
        accumulates=accumulates,
        saturate=random.random() < 0.5,
        low=random.randint(-128, 0),
        high=random.randint(0, 127),
    )
    return command, steps


def one_row(beats, steps, *, element=Element.INT8, lanes=1, taps=1, **fields):
    counts, stride = (beats, 1, 1, taps, 1), lanes * DTYPES[element].itemsize
    source, target = (stream(at, element, counts, (stride, 0, 0, 4, 0)) for at in (SINGLES, RESULTS))
    places = {"first_step": 0, "first_loop_step": 0, "last_loop_step": steps - 1, "last_step": steps - 1}
    sizes = {"lanes": lanes, "last_lanes": lanes, "beats": beats, "taps": taps}
    return Vector(stream0=source, stream1=target, **sizes, **places | fields)
