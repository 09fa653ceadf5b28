"""The UART and the framing, against the driver's own framing."""

import random

import pytest
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from polaris.transports.serial.framing import Deframer as HostDeframer
from polaris.transports.serial.framing import frame
from polaris_boards.links import uart
from polaris_boards.links.framing import Deframer, Framer
from polaris_sim import bench

CYCLES_PER_BIT = 25 / 3
CRC_BYTES = 4


class Blocks(wiring.Component):
    """The four blocks side by side, so that one build serves all."""

    def __init__(self):
        self.blocks = {
            "receiver": uart.Receiver(CYCLES_PER_BIT),
            "transmitter": uart.Transmitter(CYCLES_PER_BIT),
            "deframer": Deframer(),
            "framer": Framer(),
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
    sink, host, found = bench.Sink(dut.o, stalls=stall), HostDeframer(), []
    while len(found) < len(sent):
        found += host.feed(bytes(await sink.receive(1)))
    assert found == sent


async def feed(port, line):
    for byte in line:
        port.payload.value, port.valid.value = byte, 1
        await bench.tick()
        port.valid.value = 0
        await bench.tick(3)


def with_crc(message):
    return [*symbols(message)[:-1], *[{"end": 0}] * CRC_BYTES, {"end": 1}]


async def deframes(dut, stall, rounds):
    """Good frames among noise, and among frames with a byte lost, doubled or changed."""
    dut, line, expected = dut.deframer, bytearray(), []
    for message in [*messages(), *(random.randbytes(random.randrange(1, 20)) for _ in range(rounds))]:
        bad = bytearray(frame(random.randbytes(random.randrange(1, 20))))
        at = random.randrange(1, len(bad) - 1)
        bad[at : at + 1] = random.choice([[], [bad[at]] * 2, [bad[at] ^ random.randrange(1, 256)]])
        line += random.choice([bad, bad[:at], random.randbytes(9)]) + frame(message)
    for message in HostDeframer().feed(bytes(line)):
        expected += with_crc(message)
    board = bench.Scoreboard(bench.Sink(dut.o, stalls=stall)).expect(expected)
    await feed(dut.i, line)
    await board.finish()


async def drops_what_does_not_fit(dut):
    dut, kept = dut.deframer, random.randbytes(1100)
    await feed(dut.i, frame(kept) + frame(random.randbytes(1100)) + frame(b"after"))
    await bench.Scoreboard(bench.Sink(dut.o)).expect(with_crc(kept) + with_crc(b"after")).finish()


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
