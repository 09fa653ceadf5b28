"""An array that does N x N products on half as many multipliers: a second one, or a frugal core's only one.

Winograd's inner product (IEEE Transactions on Computers C-17, 1968) takes the terms of a sum two at a time:

    x0 * w0 + x1 * w1 = (x0 + w1) * (x1 + w0) - x0 * x1 - w0 * w1

The *inputs' term*, `x0 * x1`, is the same for every column, so one more column of multipliers serves all.
The *weights' term*, `w0 * w1`, is the same for every pixel, and is what a column gives for a pixel of zeros.
So each block of weights begins with such a pixel, and weights need not be known to the compiler.

A depthwise layer has other inputs in each column, and so no term to share. There `x1` and `w1` are zero,
which leaves `x0 * w0`: one tap for each multiplier. `x0` then moves down a cell in each cycle, while a sum
takes two, so each cell's tap is one word later than that of the cell above.
"""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from polaris_hw.lib.logic_multiplier import LOGIC_LATENCY, multiply_in_logic
from polaris_hw.lib.multiplier import Multiplier, multiply
from polaris_hw.lib.pipeline import Pipeline, delays
from polaris_hw.matrix.layouts import OPERAND, sum_shape


class WinogradArray(wiring.Component):
    """`sums = inputs @ weights`, exactly, `latency_cycles` later, with N / 2 * (N + 1) multipliers.

    Its ports are those of `SystolicArray`, but lane `i` of `inputs` and `weights` comes `i` cycles late, as
    it leaves that array. The pixel of zeros takes the place of the one before `first`, whose sums are lost.

    If `frugal`, the inputs' term is made in logic, and there is a `depthwise` mode: the sum for cycle `t` is
    `sum(weights[2 * r, c] * inputs[t + r][c] for r in range(N // 2))`, if the odd rows of weights are zero.
    Inputs from the pixel of zeros on count as zero.
    """

    GAP_CYCLES = 1
    """What must follow a block's last pixel, before the next block's first."""

    inputs: Any
    weights: Any
    first: Signal
    transposed: Signal
    depthwise: Signal
    sums: Any

    def __init__(self, side: int, *, frugal: bool = False) -> None:
        self._side, self._frugal = side, frugal
        self.latency_cycles = 2 * side + Multiplier.LATENCY + 4
        word = data.ArrayLayout(OPERAND, side)
        super().__init__(
            {
                "inputs": In(word),
                "weights": In(word),
                "first": In(1),
                "transposed": In(1),
                "depthwise": In(1 if frugal else 0),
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

        inputs = [delays(m, f"input{lane}", self.inputs[lane], 2) for lane in range(side)]
        # For the pixel before the one that `first` speaks of, as its inputs are about to enter a cell.
        was_depthwise = delays(m, "depthwise", self.depthwise.any(), 1)[-1]
        filters = delays(m, "filters", was_depthwise & ~self.first, 2 * side - 2)

        input_products: list[Any] = []
        products: list[list[Any]] = [[] for _ in range(side)]
        above = [taps[2] for taps in inputs]
        for row in range(0, side, 2):
            x0 = Mux(first[row + 1], 0, inputs[row][2])
            x1 = Mux(first[row + 1] | filters[row + 1], 0, inputs[row + 1][1])
            for column in range(side):
                w0, w1 = (Signal(OPERAND, name=f"cell{row}_{column}_w{i}", reset_less=True) for i in (0, 1))
                diagonal = row + 1 + column
                with m.If(first[diagonal]):
                    m.d.sync += w0.eq(Mux(transposed[diagonal], waiting[row], waiting[column]))
                    m.d.sync += w1.eq(Mux(transposed[diagonal], self.weights[row + 1], self.weights[column]))
                cell = Pipeline(m)
                cell.stage(x0=Mux(filters[diagonal], above[column], x0) if self._frugal else x0, x1=x1)
                x0, x1 = cell.x0, cell.x1
                above[column] = x0
                if column == 0:
                    input_products.append((multiply_in_logic if self._frugal else multiply)(m, x0, x1))
                cell.stage(a=x0 + w1, b=x1 + w0)
                products[column].append(multiply(m, cell.a, cell.b))

        p = Pipeline(m)
        totals = [self._add_up(m, terms, then_cycles=side - 1 - c) for c, terms in enumerate(products)]
        late_cycles = LOGIC_LATENCY - Multiplier.LATENCY if self._frugal else 0
        input_term = self._add_up(m, input_products, then_cycles=side - late_cycles)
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
