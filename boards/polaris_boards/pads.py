"""Plain input and output pads."""

from typing import Any

from amaranth import Module, Value
from amaranth.lib import io


def sense(m: Module, pins: Any) -> Value:
    m.submodules += (pad := io.Buffer(io.Direction.Input, pins))
    return pad.i


def drive(m: Module, pins: Any, value: Any) -> None:
    m.submodules += (pad := io.Buffer(io.Direction.Output, pins))
    m.d.comb += pad.o.eq(value)
