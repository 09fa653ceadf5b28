"""From an int32 sum to an output code."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.lib.wide_product import multiply_wide, wide_cycles


class Requantizer(wiring.Component):
    """Multiplies `value` by `multiplier * 2**(exponent - 31)`, and saturates the result to ten bits.

    It rounds twice, as TFLite's `MultiplyByQuantizedMultiplier` does: ties go up in the high half of the
    product, then away from zero in the right shift. Ten bits hold any byte less any zero point.

    One value a cycle, after `latency_cycles`, with four multipliers, or two if `frugal`.
    """

    value: Signal
    multiplier: Signal
    exponent: Signal
    scaled: Signal

    def __init__(self, *, frugal: bool = False) -> None:
        self._dsps = 2 if frugal else 4
        self.latency_cycles = 4 + wide_cycles(self._dsps)
        super().__init__(
            {
                "value": In(signed(32)),
                "multiplier": In(signed(32)),
                "exponent": In(signed(6)),
                "scaled": Out(signed(10)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        p = Pipeline(m, multiplier=self.multiplier)

        shrinks = self.exponent < 0
        p.stage(
            value=(self.value << Mux(shrinks, 0, self.exponent[:5]))[:32],
            right=Mux(shrinks, -self.exponent, 0)[:5],
        )

        product = multiply_wide(m, p.value, p.multiplier, rounds=Const(1), dsps=self._dsps)
        p.wait(wide_cycles(self._dsps) - 1)
        p.stage(under_half=Cat(p.right > bit + 1 for bit in range(30)), rounds=p.right.any())
        p.join(product=product[31:].as_signed())
        p.stage(rounded=_add(p.product, p.under_half, carry=p.rounds & (p.product >= 0)))

        p.stage(coarse=_saturate(p.rounded >> Cat(0, 0, 0, p.right[3:]), 17))
        p.stage(scaled=_saturate(p.coarse >> p.right[:3], 10))

        assert p.latency == self.latency_cycles
        m.d.comb += self.scaled.eq(p.scaled)
        return m


def _add(a: Any, b: Any, carry: Any) -> Any:
    """`a + b + carry` in one carry chain, for signed `a` and unsigned `b`."""
    return (Cat(1, a).as_signed() + Cat(carry, b))[1:].as_signed()


def _saturate(value: Any, bits: int) -> Any:
    sign, top = value[-1], value[bits - 1 :]
    return Mux(top.all() | ~top.any(), value[:bits], Cat((~sign).replicate(bits - 1), sign)).as_signed()
