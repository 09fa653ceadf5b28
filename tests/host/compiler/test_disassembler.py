"""The disassembler gives back what was encoded, and says it in words."""

import random

from polaris.isa import Engine, Header, Load, Matrix, Space, Store, Vector
from polaris.isa.disassembler import command_text, decode
from polaris.isa.vector import Element, Stream


def drawn(rng, record, **fixed):
    extremes = {f.name: (f.low, f.high, rng.randint(f.low, f.high)) for f in record.FIELDS}
    return record(**{name: rng.choice(values) for name, values in extremes.items()} | fixed)


def test_any_job_decodes_to_its_commands():
    rng = random.Random(0)
    records = rng.choices([Load, Matrix, Vector, Store], k=200)
    job = [(drawn(rng, Header, opcode=record.ENGINE), drawn(rng, record)) for record in records]
    assert list(decode(b"".join(command.encode(header) for header, command in job))) == job


def test_bytes_laid_out_by_the_documented_bit_positions():
    fields = {0: 1, 22: 3, 50: 2, 72: 4096, 104: 2**32 - 8, 136: 64, 176: 5, 196: 2, 212: 4, 215: 1}
    ((header, command),) = decode(sum(value << bit for bit, value in fields.items()).to_bytes(32, "little"))
    assert command_text(header, command) == (
        "load device_address=4096 device_stride=-8 chip_address=64 row_bytes=5 rows=2 base=4 "
        f"space={Space.WEIGHTS.name}; after matrix 3, store 2"
    )


def test_a_stream_is_shown_by_its_fields():
    stream = Stream(address=24, beat_jump=8, element=Element.INT16)
    command = drawn(random.Random(0), Vector, stream0=stream.pack(), stream1=0, stream2=0, stream3=0)
    text = command_text(Header(opcode=Engine.VECTOR), command)
    assert text.startswith("vector stream0=(address=24 beat_jump=8 element=INT16) ") and "after" not in text
