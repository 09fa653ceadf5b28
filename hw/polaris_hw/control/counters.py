"""The running totals."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import Config, Engine
from polaris.isa.registers import COUNTERS
from polaris_hw.bus.ports import lane_bits
from polaris_hw.lib.pipeline import Pipeline

TOTALS_LAYOUT = data.ArrayLayout(64, len(COUNTERS))


class Counters(wiring.Component):
    """`totals`, in the order of `COUNTERS`, two cycles late. `written` is the strobes of a moving beat."""

    running: Signal
    read: Signal
    written: Signal
    busy: Signal
    totals: Any

    def __init__(self, config: Config) -> None:
        self._lane_bits = lane_bits(config)
        super().__init__(
            {
                "running": In(1),
                "read": In(1),
                "written": In(config.bus_bytes),
                "busy": In(len(Engine)),
                "totals": Out(TOTALS_LAYOUT),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        p = Pipeline(m)
        p.stage(written_valid=self.written)
        p.stage(written_valid=_count_ones(p.written_valid))
        steps = [self.running, self.read << self._lane_bits, p.written_valid, *self.busy]
        for index, (total, step) in enumerate(zip(self.totals, steps, strict=True)):
            skipped = self._lane_bits if index == 1 else 0
            q = Pipeline(m)
            q.stage(valid=step[skipped:])
            m.d.sync += total[skipped:].eq(total[skipped:] + q.valid)
        return m


def _count_ones(bits: Any) -> Any:
    half = len(bits) // 2
    return _count_ones(bits[:half]) + _count_ones(bits[half:]) if half else bits
