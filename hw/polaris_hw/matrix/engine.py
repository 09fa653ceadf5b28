"""The blocks of the matrix engine, wired together."""

from typing import Any

from amaranth import Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from polaris.isa import Config, Matrix
from polaris.isa.commands import PARAMETER_WORDS
from polaris.isa.config import STACKED_ROWS
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.matrix.accumulators import Accumulators
from polaris_hw.matrix.array import SystolicArray
from polaris_hw.matrix.drain import Drain
from polaris_hw.matrix.lines import LineBuffers
from polaris_hw.matrix.passes import PassGenerator
from polaris_hw.matrix.weights import WeightBuffer
from polaris_hw.matrix.window import WindowGenerator
from polaris_hw.ports import CommandPort, ReadPort, WritePort, fill_signature


class MatrixEngine(wiring.Component):
    """Runs `Matrix` commands.

                    +-> windows -> lines -+
        passes -----+                     +-> array -> accumulators -> drain: requantizer -> activation
           |        +-> weights ----------+-------- parameters ---------^ ^
           +----------------------------------------- groups -------------+

    A pass takes as many cycles as the slower of the window generator and the weight buffer needs, and the
    next follows without a gap, from one command to the next too. Nothing after them can stall, so `read` and
    `write` must be the scratchpad's first ports.
    """

    control: Any
    read: Any
    write: Any
    fill: Any

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "control": Out(CommandPort(Matrix)),
                "read": Out(ReadPort(config)),
                "write": Out(WritePort(config)),
                "fill": In(fill_signature(config)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.passes = passes = PassGenerator(self._config)
        m.submodules.windows = windows = WindowGenerator(self._config)
        m.submodules.weights = weights = WeightBuffer(self._config)
        m.submodules.array = array = SystolicArray(self._config)
        m.submodules.accumulators = accumulators = Accumulators(self._config, array.sums.shape())
        m.submodules.drain = drain = Drain(self._config)

        connect(m, flipped(self.control.command), passes.command)
        connect(m, flipped(self.read), windows.read)
        connect(m, flipped(self.write), drain.write)
        connect(m, flipped(self.fill), weights.fill)
        connect(m, flipped(self.fill), drain.fill)
        connect(m, passes.groups, drain.groups)
        connect(m, accumulators.finished, drain.finished)

        m.d.comb += passes.passes.ready.eq(windows.passes.ready & weights.passes.ready)
        for one, other in ((windows.passes, weights.passes), (weights.passes, windows.passes)):
            m.d.comb += [one.valid.eq(passes.passes.valid & other.ready), one.p.eq(passes.passes.p)]

        tags = Pipeline(m, valid=windows.tags.valid & ~windows.stacked.any(), tag=windows.tags.p)
        if self._config.line_words:
            self._stack(m, windows, array, tags)
        tags.wait(array.latency_cycles - Accumulators.LEAD_CYCLES - tags.latency)
        self._check_parameters(array)

        m.d.comb += [
            array.inputs.eq(windows.inputs),
            array.depthwise.eq(windows.depthwise),
            array.weights.eq(weights.weights),
            array.first.eq(weights.first),
            array.transposed.eq(weights.transposed),
            accumulators.tags.valid.eq(tags.valid),
            accumulators.tags.p.eq(tags.tag),
            accumulators.sums.eq(array.sums),
            drain.parameters.eq(weights.parameters),
            self.control.retired.eq(self.write.done),
        ]
        return m

    def _stack(self, m: Module, windows: WindowGenerator, array: SystolicArray, tags: Pipeline) -> None:
        """Adds the line buffers.

        A stacked pixel's tag comes with the bottom row of its window. By then its sum has passed the upper
        segments, so the tag skips as many stages.
        """
        m.submodules.lines = lines = LineBuffers(self._config)
        m.d.comb += [
            lines.inputs.eq(windows.inputs),
            lines.stacked.eq(windows.stacked),
            lines.delay.eq(windows.line_delay),
            array.earlier.eq(lines.earlier),
            array.stacked.eq(windows.stacked),
        ]
        tags.wait((STACKED_ROWS - 1) * self._config.segment_cells)
        skips = windows.tags.valid & windows.stacked
        tags.join(valid=tags.valid | skips, tag=Mux(skips, windows.tags.p, tags.tag))

    def _check_parameters(self, array: SystolicArray) -> None:
        """The drain must take a group's parameters when they are whole, and before the next group's come.

        Cycles count from the first word of the group's last pass.
        """
        lead = self._config.parameter_lead
        taken = array.latency_cycles + Accumulators.LATENCY + Drain.PARAMETER_CYCLES
        assert lead + self._config.arrays * PARAMETER_WORDS - 1 <= taken < 2 * lead + PARAMETER_WORDS
