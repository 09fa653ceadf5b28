"""The first half of a step: from `a` and `b` to `x`."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from polaris.isa.vector import PAGE_WORDS, TABLE_PAGES, Form
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.vector.bits import add_with_carry, byte_tops, inverted_if, low_mask, top_bit
from polaris_hw.vector.floats.multiply import FloatMultiplier
from polaris_hw.vector.floats.whole import WholePart
from polaris_hw.vector.product import WideMultiplier

TABLE_WORDS = TABLE_PAGES * PAGE_WORDS
TABLE_LATENCY = 3


class Former(wiring.Component):
    """One lane of `form(a, b) >> shift`. Without `floats`, the float forms give undefined values.

    The table is outside: `entry` must be the word at `index`, `TABLE_LATENCY` cycles later.
    One value a cycle, `LATENCY` cycles after `a` and `b`. `form` and `shift` come a cycle before them.
    """

    LATENCY = FloatMultiplier.LATENCY + 1

    a: Signal
    b: Signal
    form: Signal
    shift: Signal
    index: Signal
    entry: Signal
    x: Signal

    def __init__(self, *, floats: bool, frugal: bool = False) -> None:
        self._floats, self._frugal = floats, frugal
        operands = {"a": In(32), "b": In(32), "form": In(Form), "shift": In(5)}
        super().__init__(operands | {"index": Out(range(TABLE_WORDS)), "entry": In(32), "x": Out(32)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        is_form = {form: self.form == form for form in Form}
        early = Pipeline(m)
        early.stage(
            low=is_form[Form.MULTIPLY],
            high=is_form[Form.MULTIPLY_HIGH],
            looks_up=is_form[Form.LOOK_UP],
            rounded=is_form[Form.FLOAT_MULTIPLY] | is_form[Form.TO_FLOAT],
            converts=is_form[Form.TO_FLOAT],
            whole=is_form[Form.TO_INTEGER] | is_form[Form.FLOOR],
            floors=is_form[Form.FLOOR],
            shift=Mux(is_form[Form.FLOOR], 0, self.shift),
        )
        m.submodules.multiplier = multiplier = WideMultiplier(frugal=self._frugal)
        m.d.comb += [
            multiplier.a.eq(self.a),
            multiplier.b.eq(self.b),
            multiplier.rounds.eq(early.high),
            self.index.eq(Cat(self.a[:8], self.b)),
        ]

        flags = ("low", "high", "looks_up", "rounded", "whole", "shift")
        p = Pipeline(m, **{name: getattr(early, name) for name in flags})
        p.stage(**byte_tops(self.a))
        p.stage(zeros=~top_bit(p.filled, p.tops), found=p.filled.any())
        p.wait(TABLE_LATENCY - p.latency)
        p.stage(other=Mux(p.looks_up, self.entry, (p.found << p.zeros)[:32]))

        assert p.latency == WideMultiplier.LATENCY == WholePart.LATENCY
        product = multiplier.product
        # Only -2**31 squared overflows, and to exactly 2**31.
        high = inverted_if(product[62] & ~product[63], product[31:63])
        other = Mux(p.whole, self._whole_part(m, early), p.other) if self._floats else p.other
        p.stage(
            x=Mux(p.high, high, Mux(p.low, product[:32], other)),
            under_half=low_mask(p.shift, 31)[1:],
            shifts=p.shift.any(),
        )

        total = add_with_carry(Cat(p.x, p.x[31]), p.under_half, p.shifts & ~p.x[31])
        p.stage(x=total[:33].as_signed())
        p.stage(x=p.x >> Cat(Const(0, 3), p.shift[3:]))
        p.stage(x=(p.x >> p.shift[:3])[:32])
        p.stage(x=Mux(p.rounded, self._rounded(m, early, multiplier), p.x) if self._floats else p.x)

        assert p.latency == self.LATENCY
        m.d.comb += self.x.eq(p.x)
        return m

    def _whole_part(self, m: Module, early: Pipeline) -> Signal:
        m.submodules.whole_part = whole = WholePart()
        m.d.comb += [whole.a.eq(self.a), whole.floors.eq(early.floors)]
        return whole.result

    def _rounded(self, m: Module, early: Pipeline, multiplier: WideMultiplier) -> Signal:
        m.submodules.float_multiplier = floats = FloatMultiplier()
        m.d.comb += [
            floats.a.eq(self.a),
            floats.b.eq(self.b),
            floats.converts.eq(early.converts),
            floats.product.eq(multiplier.product),
            multiplier.a.eq(Mux(early.rounded, floats.left, self.a)),
            multiplier.b.eq(Mux(early.rounded, floats.right, self.b)),
        ]
        return floats.result
