"""The inner loops of a matrix command: convolution windows, made on the fly."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import Config
from polaris.isa.config import STACKED_ROWS
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.matrix.layouts import OPERAND, offset_shape, pass_layout, tag_layout
from polaris_hw.matrix.operand import less_zero
from polaris_hw.ports import ReadPort
from polaris_hw.scratchpad import Scratchpad

_MODES = "depthwise", "stacked", "line_delay"
"""What the array must know of the pass that an input belongs to."""


class WindowGenerator(wiring.Component):
    """Sweeps a pass over the input, a word a cycle, and gives each byte less its zero point.

    Padding, bytes past the pass's depth, and the cycles between passes all give zeros. A pass takes
    `rows * ((columns - 1) * hop + tail)` cycles, and its first word comes `LATENCY` cycles after it is
    accepted. `tags` marks the first word of each output pixel. `read` must never have to wait.

    A `stacked` pass also sweeps *silent* rows, which only fill the line buffers and have no tags: two before
    the first row of results, and `rows_between` before each other one.
    """

    LATENCY = 3 + Scratchpad.READ_LATENCY + 1

    passes: Any
    read: Any
    inputs: Any
    depthwise: Signal
    stacked: Signal
    line_delay: Signal
    tags: Any

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "passes": In(stream.Signature(pass_layout(config))),
                "read": Out(ReadPort(config)),
                "inputs": Out(data.ArrayLayout(OPERAND, config.bus_bytes)),
                **{name: Out(pass_layout(config)[name].shape) for name in _MODES},
                "tags": Out(stream.Signature(tag_layout(config), always_ready=True)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        config, side, new = self._config, self._config.bus_bytes, self.passes.p

        sweeping = Signal()
        now = Signal(pass_layout(config), reset_less=True)
        row = Signal(offset_shape(config), reset_less=True)
        column = Signal(offset_shape(config), reset_less=True)
        rows_left = Signal.like(now.rows, reset_less=True)
        columns_left = Signal.like(now.columns, reset_less=True)
        silent_rows = Signal.like(now.rows_between, reset_less=True)  # to come, this one included
        last_row = Signal(reset_less=True)
        last_column = Signal(reset_less=True)
        words_left = Signal.like(now.hop, reset_less=True)  # of this output pixel
        opens_pixel, ends_pixel = Signal(reset_less=True), Signal(reset_less=True)
        ready = Signal(init=1)  # idle, or at a pass's last word
        m.d.comb += self.passes.ready.eq(ready)

        def begin_pixel(of: Any, in_last_row: Any, in_last_column: Any) -> list:
            def pick(hop: Any, tail: Any, last_tail: Any) -> Any:
                return Mux(in_last_column, Mux(in_last_row, last_tail, tail), hop)

            lengths = of.hop, of.tail, of.last_tail
            return [
                Cat(last_row, last_column, opens_pixel).eq(Cat(in_last_row, in_last_column, 1)),
                words_left.eq(pick(*lengths)),
                ends_pixel.eq(pick(*(length == 1 for length in lengths))),
                ready.eq(in_last_row & in_last_column & (of.last_tail == 1)),
            ]

        def begin_row(of: Any, is_last: Any) -> list:
            restart = [column.eq(of.column_start), columns_left.eq(of.columns)]
            return [*restart, *begin_pixel(of, is_last, of.columns == 1)]

        m.d.sync += column.eq(column + now.column_stride)
        with m.If(ready):
            m.d.sync += [now.eq(new), row.eq(new.row_start), rows_left.eq(new.rows)]
            m.d.sync += [
                sweeping.eq(self.passes.valid),
                *begin_row(new, (new.rows == 1) & ~new.stacked.any()),
            ]
            m.d.sync += silent_rows.eq(Mux(new.stacked, STACKED_ROWS - 1, 0))
            with m.If(~self.passes.valid):
                m.d.sync += ready.eq(1)
        with m.Elif(ends_pixel & last_column):
            silent = silent_rows != 0
            m.d.sync += [row.eq(row + now.row_stride), rows_left.eq(Mux(silent, rows_left, rows_left - 1))]
            m.d.sync += silent_rows.eq(Mux(silent, silent_rows - 1, now.rows_between))
            after_silence = (silent_rows == 1) & (rows_left == 1)
            m.d.sync += begin_row(now, Mux(silent, after_silence, (now.rows_between == 0) & (rows_left == 2)))
        with m.Elif(ends_pixel):
            m.d.sync += [columns_left.eq(columns_left - 1), *begin_pixel(now, last_row, columns_left == 2)]
        with m.Else():
            m.d.sync += [words_left.eq(words_left - 1), opens_pixel.eq(0), ends_pixel.eq(words_left == 2)]
            m.d.sync += ready.eq(last_row & last_column & (words_left == 2))

        p = Pipeline(
            m, valid=sweeping, pixel_valid=sweeping & opens_pixel & (silent_rows == 0), column=column
        )
        p.join(zero=now.input_zero, depth=now.depth, **{name: now[name] for name in _MODES})
        p.join(start=now.start, finished=now.closes_group, ends_row=last_column, last_row=last_row)
        p.join(opens_command=now.opens_command, opens_group=now.opens_group)
        p.stage(
            row_address=(now.input_address + row)[: config.address_bits],
            row_inside=(row >= 0) & (row < now.row_limit),
            room=now.column_limit - column,
        )
        p.stage(
            address=(p.row_address + p.column)[: config.address_bits],
            inside=Cat((p.column >= -lane) & (p.room > lane) for lane in range(side)),
        )
        m.d.comb += [self.read.address.valid.eq(p.valid & p.row_inside), self.read.address.p.eq(p.address)]

        # A depthwise word is one pixel's channels: all of it is inside the image, or none.
        in_depth = Cat(p.depth > lane for lane in range(side))
        mask = Mux(p.depthwise, p.inside[0].replicate(side), p.inside & in_depth)
        p.stage(mask=Mux(p.valid & p.row_inside, mask, 0), tag=self._tag(m, p))
        p.wait(Scratchpad.READ_LATENCY - 1)
        p.stage(
            inputs=[Mux(p.mask[lane], less_zero(self.read.word.p[lane], p.zero), 0) for lane in range(side)]
        )
        assert 1 + p.latency == self.LATENCY

        m.d.comb += [self.inputs[lane].eq(value) for lane, value in enumerate(p.inputs)]
        m.d.comb += [getattr(self, name).eq(getattr(p, name)) for name in _MODES]
        m.d.comb += [self.tags.valid.eq(p.pixel_valid), self.tags.p.eq(p.tag)]
        return m

    def _tag(self, m: Module, p: Pipeline) -> Any:
        """Gives each pixel its accumulator row. Each group's rows follow the last group's."""
        tag = Signal(tag_layout(self._config))
        opens_pass = Signal(init=1)
        group_row = Signal.like(tag.row, reset_less=True)
        next_row = Signal.like(tag.row, reset_less=True)
        first_row = Mux(p.opens_command, 0, Mux(p.opens_group, next_row, group_row))
        m.d.comb += [
            tag.row.eq(Mux(opens_pass, first_row, next_row)),
            tag.start.eq(p.start),
            tag.finished.eq(p.finished),
            tag.ends_row.eq(p.ends_row),
            tag.ends_group.eq(p.ends_row & p.last_row),
        ]
        with m.If(p.pixel_valid):
            m.d.sync += [opens_pass.eq(tag.ends_group), next_row.eq(tag.row + 1)]
            with m.If(opens_pass):
                m.d.sync += group_row.eq(first_row)
        return tag
