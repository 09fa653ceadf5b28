"""The systolic array."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import Config
from polaris.isa.config import STACKED_ROWS
from polaris.isa.timing import array_cycles
from polaris_hw.lib.multiplier import Multiplier, multiply
from polaris_hw.lib.pipeline import delays
from polaris_hw.matrix.layouts import OPERAND, sum_shape
from polaris_hw.matrix.winograd import WinogradArray


def multiplier_count(config: Config) -> int:
    side = config.bus_bytes
    if config.frugal:
        return side * side // 2
    return config.array_rows * side + (config.arrays - 1) * side // 2 * (side + 1)


class SystolicArray(wiring.Component):
    """An N x N weight-stationary array: `sums = inputs @ weights`, `latency_cycles` later, every cycle.

    Inputs move right and sums move down, so a pixel crosses the array as a diagonal wavefront. The N words
    of a block of weights enter from the cycle marked `first`, and each cell takes its own as that pixel's
    wavefront reaches it: one block follows another without a gap. Word `i` is row `i` of the block, or
    column `i` if `transposed`.

    With `depthwise`, input `c` goes to every cell of column `c` at once, making the column an FIR filter:
    the sum for cycle `t` is `sum(weights[r, c] * inputs[t + r][c] for r in range(N))`. If there are line
    buffers, a column's upper two segments take `earlier` instead. Rows past N count only if `stacked`.

    With two `arrays`, inputs go on into a `WinogradArray`, whose block is the next N words of `weights`, and
    whose sums are the upper N. A `frugal` core has only such an array. Nothing ever stalls.
    """

    inputs: Any
    earlier: Any
    depthwise: Signal
    stacked: Signal
    weights: Any
    first: Signal
    transposed: Signal
    sums: Any

    def __init__(self, config: Config) -> None:
        self._config, side = config, config.bus_bytes
        self._own_cycles = self.latency_cycles = config.array_rows + side + Multiplier.LATENCY
        self._winograd = None
        if config.frugal or config.arrays > 1:
            self._winograd = WinogradArray(side, frugal=config.frugal)
            self.latency_cycles = (0 if config.frugal else side) + self._winograd.latency_cycles
        assert self.latency_cycles == array_cycles(config)
        word = data.ArrayLayout(OPERAND, side)
        super().__init__(
            {
                "inputs": In(word),
                **({"earlier": In(data.ArrayLayout(word, STACKED_ROWS - 1))} if config.line_words else {}),
                **dict.fromkeys(("depthwise", "stacked", "first", "transposed"), In(1)),
                "weights": In(word),
                "sums": Out(data.ArrayLayout(sum_shape(config.array_rows), config.array_columns)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config, side = self._config, self._config.bus_bytes

        def skewed(name: str, word: Any) -> list[Any]:
            return [delays(m, f"{name}{lane}", word[lane], lane)[-1] for lane in range(side)]

        inputs, weights = skewed("input", self.inputs), skewed("weight", self.weights)
        if (only := self._winograd) and config.frugal:
            m.submodules.winograd = only
            for name in ("first", "transposed", "depthwise"):
                m.d.comb += getattr(only, name).eq(getattr(self, name))
            m.d.comb += [only.inputs.eq(Cat(inputs)), only.weights.eq(Cat(weights)), self.sums.eq(only.sums)]
            return m

        segments = [skewed("earlier", word) for word in self.earlier] if config.line_words else []
        segments.append(inputs)
        first, transposed, depthwise, stacked = (
            delays(m, name, getattr(self, name), config.array_rows + side - 2)
            for name in ("first", "transposed", "depthwise", "stacked")
        )

        from_above: list[Any] = [0] * side
        right_edge = []
        for row in range(config.array_rows):
            taps = segments[min(row // config.segment_cells, len(segments) - 1)]
            from_left, as_filter = (inputs[row], depthwise) if row < side else (0, stacked)
            for column in range(side):
                cell, diagonal = f"cell{row}_{column}", row + column
                operand = Signal(OPERAND, name=f"{cell}_input", reset_less=True)
                weight = Signal(OPERAND, name=f"{cell}_weight", reset_less=True)
                total = Signal(sum_shape(row + 1), name=f"{cell}_sum", reset_less=True)

                m.d.sync += operand.eq(Mux(as_filter[diagonal], taps[column], from_left))
                with m.If(first[diagonal]):
                    across = weights[row if row < side else column]
                    m.d.sync += weight.eq(Mux(transposed[diagonal], across, weights[column]))
                m.d.sync += total.eq(from_above[column] + multiply(m, operand, weight))
                from_left, from_above[column] = operand if row < side else 0, total
            right_edge.append(from_left)

        for column, total in enumerate(from_above):
            cycles = side - 1 - column + self.latency_cycles - self._own_cycles
            m.d.comb += self.sums[column].eq(delays(m, f"sum{column}", total, cycles)[-1])

        if second := self._winograd:
            m.submodules.second = second
            m.d.comb += [second.first.eq(first[side]), second.transposed.eq(transposed[side])]
            for lane in range(side):
                m.d.comb += [second.inputs[lane].eq(right_edge[lane]), second.weights[lane].eq(weights[lane])]
                m.d.comb += self.sums[side + lane].eq(second.sums[lane])
        return m
