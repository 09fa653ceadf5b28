"""The second array, which does N x N products on half as many multipliers.

Winograd's inner product (IEEE Transactions on Computers C-17, 1968) takes the terms of a sum two at a time:

    x0 * w0 + x1 * w1 = (x0 + w1) * (x1 + w0) - x0 * x1 - w0 * w1

The *inputs' term*, `x0 * x1`, is the same for every column, so one more column of multipliers serves all.
The *weights' term*, `w0 * w1`, is the same for every pixel, and is what a column gives for a pixel of zeros.
So each block of weights begins with such a pixel, and weights need not be known to the compiler.
"""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from polaris_hw.lib.multiplier import Multiplier, multiply
from polaris_hw.lib.pipeline import Pipeline, delays
from polaris_hw.matrix.layouts import OPERAND, sum_shape


class WinogradArray(wiring.Component):
    """`sums = inputs @ weights`, exactly, `latency_cycles` later, with N / 2 * (N + 1) multipliers.

    Its ports are those of `SystolicArray`, but lane `i` of `inputs` and `weights` comes `i` cycles late, as
    it leaves that array. The pixel of zeros takes the place of the one before `first`, whose sums are lost.
    """

    GAP_CYCLES = 1
    """What must follow a block's last pixel, before the next block's first."""

    inputs: Any
    weights: Any
    first: Signal
    transposed: Signal
    sums: Any

    def __init__(self, side: int) -> None:
        self._side = side
        self.latency_cycles = 2 * side + Multiplier.LATENCY + 4
        word = data.ArrayLayout(OPERAND, side)
        super().__init__(
            {
                "inputs": In(word),
                "weights": In(word),
                "first": In(1),
                "transposed": In(1),
                "sums": Out(data.ArrayLayout(sum_shape(side), side)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        side = self._side
        first = delays(m, "first", self.first, self.latency_cycles - 2)
        transposed = delays(m, "transposed", self.transposed, 2 * side - 2)
        # A cell takes its two weights together, when the second comes.
        waiting = delays(m, "weights", self.weights, 1)[-1]

        input_products: list[Any] = []
        products: list[list[Any]] = [[] for _ in range(side)]
        for row in range(0, side, 2):
            p = Pipeline(m, x0=self.inputs[row])
            p.wait(1)
            p.join(x1=self.inputs[row + 1])
            p.wait(1)
            p.stage(x0=Mux(first[row + 1], 0, p.x0), x1=Mux(first[row + 1], 0, p.x1))
            input_products.append(multiply(m, p.x0, p.x1))
            for column in range(side):
                w0, w1 = (Signal(OPERAND, name=f"cell{row}_{column}_w{i}", reset_less=True) for i in (0, 1))
                diagonal = row + 1 + column
                with m.If(first[diagonal]):
                    m.d.sync += w0.eq(Mux(transposed[diagonal], waiting[row], waiting[column]))
                    m.d.sync += w1.eq(Mux(transposed[diagonal], self.weights[row + 1], self.weights[column]))
                cell = Pipeline(m)
                cell.stage(a=p.x0 + w1, b=p.x1 + w0)
                products[column].append(multiply(m, cell.a, cell.b))
                p.wait(1)

        p = Pipeline(m)
        totals = [self._add_up(m, terms, then_cycles=side - 1 - c) for c, terms in enumerate(products)]
        input_term = self._add_up(m, input_products, then_cycles=side)
        p.stage(totals=[self._wrap(total - input_term) for total in totals])
        weight_terms = Signal.like(self.sums, name="weight_terms", reset_less=True)
        with m.If(first[-1]):
            m.d.sync += [term.eq(total) for term, total in zip(weight_terms, p.totals, strict=True)]
        p.stage(sums=[self._wrap(total - term) for total, term in zip(p.totals, weight_terms, strict=True)])
        m.d.comb += [mine.eq(total) for mine, total in zip(self.sums, p.sums, strict=True)]
        return m

    def _add_up(self, m: Module, products: list[Any], then_cycles: int) -> Any:
        """Down a column, in which each product comes two cycles after the one above."""
        p = Pipeline(m)
        p.stage(total=products[0])
        for product in products[1:]:
            p.wait(1)
            p.stage(total=self._wrap(p.total + product))
        p.wait(then_cycles)
        return p.total

    def _wrap(self, value: Any) -> Any:
        """The result fits a sum's width, so what the terms on the way carry out of it cancels."""
        return value[: sum_shape(self._side).width].as_signed()
