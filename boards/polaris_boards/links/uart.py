"""A UART with 8 data bits, no parity and one stop bit."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

MIN_CYCLES_PER_BIT = 8

_PHASE_BITS = 20
_FRAME_BITS = 10


def _bit_clock(m: Module, running: Any, cycles_per_bit: float, first_bit: float) -> Signal:
    """Pulses `first_bit` of a bit after `running` rises, and then once a bit.

    It accumulates phase, so the clock need not be a multiple of the baud rate.
    """
    assert cycles_per_bit >= MIN_CYCLES_PER_BIT
    step = round((1 << _PHASE_BITS) / cycles_per_bit)
    phase, pulse = Signal(_PHASE_BITS), Signal()
    with m.If(running):
        m.d.sync += Cat(phase, pulse).eq(phase + step)
    with m.Else():
        # Starting and pulsing take a cycle each.
        m.d.sync += [phase.eq(round((1 - first_bit) * (1 << _PHASE_BITS)) + 2 * step), pulse.eq(0)]
    return pulse


class Receiver(wiring.Component):
    """Samples each bit in its middle. A byte without its stop bit is dropped."""

    pin: Signal
    o: Any

    def __init__(self, cycles_per_bit: float) -> None:
        self._cycles_per_bit = cycles_per_bit
        super().__init__({"pin": In(1, init=1), "o": Out(stream.Signature(8, always_ready=True))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        line, bits_left = Signal(), Signal(range(_FRAME_BITS + 1))
        m.submodules.synchronizer = FFSynchronizer(self.pin, line, init=1)
        sample = _bit_clock(m, bits_left != 0, self._cycles_per_bit, 0.5)

        m.d.sync += self.o.valid.eq(0)
        with m.If(bits_left == 0):
            with m.If(~line):
                m.d.sync += bits_left.eq(_FRAME_BITS)
        with m.Elif(sample):
            m.d.sync += bits_left.eq(bits_left - 1)
            with m.If((bits_left == _FRAME_BITS) & line):  # A glitch, not a start bit.
                m.d.sync += bits_left.eq(0)
            with m.If(bits_left == 1):
                m.d.sync += self.o.valid.eq(line)
            with m.Else():
                m.d.sync += self.o.p.eq(Cat(self.o.p[1:], line))
        return m


class Transmitter(wiring.Component):
    """Sends bytes back to back."""

    i: Any
    pin: Signal

    def __init__(self, cycles_per_bit: float) -> None:
        self._cycles_per_bit = cycles_per_bit
        super().__init__({"i": In(stream.Signature(8)), "pin": Out(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        bits, bits_left = Signal(9), Signal(range(_FRAME_BITS))
        with m.If(_bit_clock(m, 1, self._cycles_per_bit, 1)):
            with m.If(bits_left != 0):
                m.d.sync += [Cat(self.pin, bits).eq(bits), bits_left.eq(bits_left - 1)]
            with m.Else():
                m.d.comb += self.i.ready.eq(1)
                with m.If(self.i.valid):
                    m.d.sync += [Cat(self.pin, bits).eq(Cat(0, self.i.p, 1)), bits_left.eq(_FRAME_BITS - 1)]
        return m
