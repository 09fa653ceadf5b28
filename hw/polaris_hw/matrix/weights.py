"""The weight buffer, and the walk through it."""

import itertools
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import Config, Space
from polaris.isa.commands import PARAMETER_WORDS
from polaris.isa.config import STACKED_ROWS
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.lib.ram import block_ram
from polaris_hw.matrix.layouts import OPERAND, parameters_layout, pass_layout, weight_address_bits
from polaris_hw.matrix.operand import less_zero
from polaris_hw.matrix.window import WindowGenerator
from polaris_hw.ports import fill_signature, fired


class WeightBuffer(wiring.Component):
    """Holds weights and channel parameters, and reads out a pass's, a word a cycle.

    A pass takes a cycle for each row of cells that it loads. The first word, marked by `first`, comes
    `LATENCY` cycles after the pass is accepted: with its first input. Words past the pass's depth are zero.

    A group's last pass goes on to shift `PARAMETER_WORDS` into `parameters`, from `Config.parameter_lead`
    cycles after its first word. If it is stacked, they are as much later as its first result is. A paired
    pass reads everything twice, the second time a group further on.
    """

    LATENCY = WindowGenerator.LATENCY

    fill: Any
    passes: Any
    weights: Any
    first: Signal
    transposed: Signal
    parameters: Any

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "fill": In(fill_signature(config)),
                "passes": In(stream.Signature(pass_layout(config))),
                "weights": Out(data.ArrayLayout(OPERAND, config.bus_bytes)),
                "first": Out(1),
                "transposed": Out(1),
                "parameters": Out(parameters_layout(config)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config, side, new = self._config, self._config.bus_bytes, self.passes.p

        rams = [block_ram(m, f"lane{lane}", 8, config.weight_bytes // side) for lane in range(side)]
        filling = self.fill.valid & (self.fill.p.space == Space.WEIGHTS)
        for lane, (_, write) in enumerate(rams):
            m.d.comb += [
                write.en.eq(filling & self.fill.p.mask[lane]),
                write.addr.eq(self.fill.p.rows[lane]),
                write.data.eq(self.fill.p.word[lane]),
            ]

        started = Signal()
        idle = Signal(init=1)  # from a pass's last word on
        now = Signal(pass_layout(config), reset_less=True)
        lead = config.parameter_lead
        index = Signal(range(lead + config.arrays * PARAMETER_WORDS), reset_less=True)
        last_but_one = Signal.like(index, reset_less=True)
        pausing = self._pause(m, idle, index == lead)
        m.d.comb += self.passes.ready.eq(idle)
        m.d.sync += [started.eq(fired(self.passes)), index.eq(Mux(pausing, index, index + 1))]
        with m.If(fired(self.passes)):
            m.d.sync += [idle.eq(0), index.eq(0)]
        with m.Elif(index == last_but_one):
            m.d.sync += idle.eq(1)
        with m.If(idle):
            cells = Mux(new.paired, 2 * side - 2, Mux(new.stacked, config.array_rows - 2, side - 2))
            whole = Mux(new.paired, lead + 2 * PARAMETER_WORDS - 2, lead + PARAMETER_WORDS - 2)
            m.d.sync += [now.eq(new), last_but_one.eq(Mux(new.closes_group, whole, cells))]

        p = Pipeline(m, first_valid=started, zero=now.weight_zero, transposed=now.transposed)
        busy = Signal()
        m.d.sync += busy.eq(fired(self.passes) | ~idle)
        p.stage(
            weight_valid=busy & self._has_weights(index, now),
            parameter_valid=busy & (index >= lead) & (index < lead + PARAMETER_WORDS) & ~pausing,
            first_parameter=index == lead,
            now=now,
        )
        p.stage(address=self._walk(m, p))
        p.join(loading_valid=p.parameter_valid)  # a bit for each array's parameters
        if config.arrays > 1:
            self._repeat_for_second(m, p)
        p.wait(self.LATENCY - 1 - p.latency - 3)
        for read, _ in rams:
            m.d.comb += [read.addr.eq(p.address), read.en.eq(p.weight_valid | p.loading_valid.any())]
        p.wait(1)
        p.stage(word=[read.data for read, _ in rams])

        for port, loading in zip(self.parameters, p.loading_valid, strict=True):
            parameters = Signal(Value.cast(port).shape(), reset_less=True)
            m.d.comb += port.eq(parameters)
            with m.If(loading):
                m.d.sync += parameters.eq(Cat(parameters[8 * side :], p.word))

        p.stage(weights=[Mux(p.weight_valid, less_zero(byte, p.zero), 0) for byte in p.word])
        m.d.comb += [self.weights[lane].eq(value) for lane, value in enumerate(p.weights)]
        m.d.comb += [self.first.eq(p.first_valid), self.transposed.eq(p.transposed)]
        return m

    def _has_weights(self, index: Signal, now: Any) -> Value:
        """Whether that row of cells gets a word. Each row of a stacked kernel starts a segment of its own."""
        if self._config.frugal:  # A tap takes the first of a cell's two weights.
            is_tap = ~index[0] & (index[1:] < now.depth)
            return Mux(now.depthwise, is_tap, index < Mux(now.transposed, self._config.bus_bytes, now.depth))
        cells = self._config.segment_cells
        places = itertools.product(range(STACKED_ROWS), range(cells))
        in_stack = Cat((index == row * cells + tap) & (now.depth > tap) for row, tap in places).any()
        return Mux(now.stacked, in_stack, index < Mux(now.transposed, self._config.bus_bytes, now.depth))

    def _pause(self, m: Module, idle: Signal, at_parameters: Value) -> Value:
        """Holds a stacked pass's parameters back, for the delay of both line buffers."""
        new = self.passes.p
        cycles = Signal(len(new.line_delay) + 1, reset_less=True)
        owed = Signal.like(new.stacked, reset_less=True)
        pausing = owed.any() & at_parameters
        with m.If(idle):
            m.d.sync += [cycles.eq(new.line_delay << 1), owed.eq(new.stacked)]
        with m.Elif(pausing):
            m.d.sync += [cycles.eq(cycles - 1), owed.eq(cycles != 1)]
        return pausing

    def _repeat_for_second(self, m: Module, p: Pipeline) -> None:
        """Fills the cycles after the first array's weights, and those after its parameters."""

        def repeat(valid: Value, stride: Value, cycles: int) -> Pipeline:
            again = Pipeline(m, valid=valid & p.now.paired)
            again.stage(address=(p.address + stride)[: len(stride)])
            again.wait(cycles - 1)
            return again

        more_weights = repeat(p.weight_valid, p.now.weight_group_stride, self._config.bus_bytes)
        more_parameters = repeat(p.parameter_valid, p.now.parameter_stride, PARAMETER_WORDS)
        p.stage(
            address=Mux(
                more_weights.valid,
                more_weights.address,
                Mux(more_parameters.valid, more_parameters.address, p.address),
            ),
            weight_valid=p.weight_valid | more_weights.valid,
            loading_valid=Cat(p.parameter_valid, more_parameters.valid),
        )

    def _walk(self, m: Module, p: Pipeline) -> Signal:
        """The address of each word.

        A pass goes on where the last one stopped. If the weights are transposed, it has crossed N channels'
        rows, and the next starts one word further along the first of them.
        """
        address = Signal(weight_address_bits(self._config))
        following = Signal.like(address, reset_less=True)
        pass_address = Signal.like(address, reset_less=True)

        m.d.comb += address.eq(following)
        with m.If(p.first_valid & p.now.opens_group):
            m.d.comb += address.eq(p.now.group_weight_address)
        with m.Elif(p.first_valid & p.transposed):
            m.d.comb += address.eq(pass_address)
        with m.Elif(p.first_parameter & p.parameter_valid):
            m.d.comb += address.eq(p.now.parameter_address)

        with m.If(p.first_valid):
            m.d.sync += pass_address.eq(address + 1)
        with m.If(p.weight_valid | p.parameter_valid):
            m.d.sync += following.eq(address + Mux(p.weight_valid, p.now.weight_stride, 1))
        return address
