"""A lane's multiplier."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from polaris_hw.lib.wide_product import multiply_wide, wide_cycles


class WideMultiplier(wiring.Component):
    """The 64 bits of `a * b` for int32 operands, plus `2**30` with `rounds`.

    One product a cycle, after `LATENCY` cycles, with four multipliers, or three if `frugal`.
    """

    LATENCY = wide_cycles(dsps=4)

    a: Signal
    b: Signal
    rounds: Signal
    product: Signal

    def __init__(self, *, frugal: bool = False) -> None:
        self._dsps = 3 if frugal else 4
        assert wide_cycles(self._dsps) == self.LATENCY
        super().__init__({"a": In(32), "b": In(32), "rounds": In(1), "product": Out(64)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.comb += self.product.eq(multiply_wide(m, self.a, self.b, self.rounds, dsps=self._dsps))
        return m
