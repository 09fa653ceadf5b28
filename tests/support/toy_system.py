"""A design that takes the place of a board's system, so that the real tools finish in seconds."""

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out


class Toy(wiring.Component):
    """A chain of four adders, which an ECP5 cannot clock at 133 MHz."""

    def __init__(self):
        super().__init__({"rx": In(1), "tx": Out(1), "leds": Out(4)})

    def elaborate(self, platform):
        m, total = Module(), Signal(24)
        value = total
        for step in range(1, 5):
            value = (value + Cat(self.rx, total)).rotate_left(step + 4)[:24]
        m.d.sync += [total.eq(value), Cat(self.tx, self.leds).eq(total)]
        return m
