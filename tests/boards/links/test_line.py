"""The UART, the stuffing and the checksums, against the `cobs` package and zlib."""

import random

import pytest
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from cobs import cobs

from polaris.isa import link
from polaris_boards.links import uart
from polaris_boards.links.checksum import ChecksumAppender, RequestChecker
from polaris_boards.links.stuffing import Stuffer, Unstuffer
from polaris_sim import bench
from tests.support.requests import sealed

CYCLES_PER_BIT = 25 / 3


class Chain(wiring.Component):
    def __init__(self, first, second):
        self.blocks = first, second
        super().__init__({"i": In(first.i.signature.flip()), "o": Out(second.o.signature)})

    def elaborate(self, platform):
        m = Module()
        m.submodules += self.blocks
        first, second = self.blocks
        wiring.connect(m, wiring.flipped(self.i), first.i)
        wiring.connect(m, first.o, second.i)
        wiring.connect(m, second.o, wiring.flipped(self.o))
        return m


class Blocks(wiring.Component):
    """The four blocks side by side, so that one build serves all."""

    def __init__(self):
        self.blocks = {
            "receiver": uart.Receiver(CYCLES_PER_BIT),
            "transmitter": uart.Transmitter(CYCLES_PER_BIT),
            "deframer": Chain(Unstuffer(), RequestChecker(2048)),
            "framer": Chain(ChecksumAppender(), Stuffer()),
        }
        super().__init__({name: Out(block.signature) for name, block in self.blocks.items()})

    def elaborate(self, platform):
        m = Module()
        for name, block in self.blocks.items():
            m.submodules[name] = block
            wiring.connect(m, wiring.flipped(getattr(self, name)), block)
        return m


def messages():
    """Lengths around a full block of the stuffing, with no zeros, some, and nothing else."""
    for length in (1, 249, 250, 253, 254, 255, 523):
        yield bytes(random.randrange(1, 256) for _ in range(length))
    yield bytes(9)
    yield bytes(random.choices([0, 1, 255], k=60))


def frame(message):
    return b"\0" + cobs.encode(sealed(message)) + b"\0"


def asking(message):
    return bytes([link.ASK]) + message


def symbols(message):
    return [*({"byte": byte, "end": 0} for byte in message), {"end": 1}]


async def receives(dut, rate):
    dut, sent = dut.receiver, [0, 255, 0x55, 0xAA, *random.randbytes(12)]
    dut.pin.value = 1
    await bench.tick(200)
    board = bench.Scoreboard(bench.Sink(dut.o)).expect(sent)
    for level, cycles in [(0, 2), (1, 20)]:  # A glitch is no start bit.
        dut.pin.value = level
        await bench.tick(cycles)
    levels = [level for byte in sent for level in (0, *(byte >> bit & 1 for bit in range(8)), 1)]
    for cycle in range(int(len(levels) * CYCLES_PER_BIT / rate)):
        dut.pin.value = levels[int(cycle * rate / CYCLES_PER_BIT)]
        await bench.tick()
    await board.finish(200)


async def transmits(dut):
    dut, sent = dut.transmitter, [0, 255, *random.randbytes(14)]
    bench.Source(dut.i).send(sent)
    await bench.until(lambda: not dut.pin)
    trace = [0]
    for _ in range(int(len(sent) * 10 * CYCLES_PER_BIT)):
        await bench.tick()
        trace.append(dut.pin.value)
    levels = [trace[int((bit + 0.5) * CYCLES_PER_BIT)] for bit in range(10 * len(sent))]
    assert levels == [level for byte in sent for level in (0, *(byte >> bit & 1 for bit in range(8)), 1)]


async def frames(dut, stall):
    dut, sent = dut.framer, list(messages())
    bench.Source(dut.i, gaps=stall).send(symbol for message in sent for symbol in symbols(message))
    sink, line = bench.Sink(dut.o, stalls=stall), b""
    while line.count(0) < len(sent):
        line += bytes(await sink.receive(1))
    assert [cobs.decode(encoded) for encoded in line.split(b"\0")[:-1]] == [*map(sealed, sent)]


async def feed(port, line):
    for byte in line:
        port.payload.value, port.valid.value = byte, 1
        await bench.tick()
        port.valid.value = 0
        await bench.tick(3)


async def deframes(dut, stall, rounds):
    """Good requests among noise, echoed replies, and requests with a byte lost, doubled or changed."""
    dut, line, expected = dut.deframer, bytearray(), []
    for message in [*messages(), *(random.randbytes(random.randrange(1, 20)) for _ in range(rounds))]:
        bad = bytearray(frame(asking(random.randbytes(random.randrange(1, 20)))))
        at = random.randrange(2, len(bad) - 2)
        bad[at : at + 1] = random.choice([[], [bad[at]] * 2, [bad[at] ^ random.randrange(1, 256)]])
        echo = frame(bytes([link.ANSWER]) + message[:20])
        line += random.choice([bad, bad[:at], random.randbytes(9), echo]) + frame(asking(message))
        expected += symbols(sealed(asking(message)))
    board = bench.Scoreboard(bench.Sink(dut.o, stalls=stall)).expect(expected)
    await feed(dut.i, line)
    await board.finish()


async def drops_what_does_not_fit(dut):
    dut = dut.deframer
    kept, dropped, after = map(asking, (random.randbytes(1100), random.randbytes(1100), b"after"))
    await feed(dut.i, frame(kept) + frame(dropped) + frame(after))
    await bench.Scoreboard(bench.Sink(dut.o)).expect(symbols(sealed(kept)) + symbols(sealed(after))).finish()


BLOCKS = Blocks()


@pytest.mark.parametrize("rate", [0.975, 1.025])
def test_receiver_bears_a_wrong_rate(simulator, rate):
    bench.run(BLOCKS, receives, simulator, rate=rate)


def test_transmitter_sends_back_to_back(simulator):
    bench.run(BLOCKS, transmits, simulator)


def test_framer(simulator):
    bench.run(BLOCKS, frames, simulator, stall=0.3)


def test_deframer_under_fuzz(simulator):
    bench.run(BLOCKS, deframes, simulator, stall=0.3, rounds=60)


def test_deframer_drops_what_does_not_fit(simulator):
    bench.run(BLOCKS, drops_what_does_not_fit, simulator)
