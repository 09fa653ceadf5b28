"""The outer loops of a matrix command."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import Config, Matrix, Result, Start
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.matrix.layouts import group_layout, pass_layout
from polaris_hw.matrix.winograd import WinogradArray
from polaris_hw.ports import layout_of

_COPIED = (
    *("row_limit", "row_stride", "column_limit", "column_stride", "rows", "columns"),
    *("hop", "tail", "depthwise", "transposed", "stacked"),
    *("weight_stride", "weight_group_stride", "parameter_stride"),
)


class PassGenerator(wiring.Component):
    """Cuts a command into passes: for each group of N channels, each kernel position and N bytes of depth.

    It offers a pass every four cycles at best, which is as short as a pass can be. A group's last pass is
    offered only once `groups` has taken the description of its results. It works from the payload of
    `command`, and accepts that after the last pass. A `paired` command's groups go two at a time.
    """

    command: Any
    passes: Any
    groups: Any

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "command": In(stream.Signature(layout_of(Matrix))),
                "passes": Out(stream.Signature(pass_layout(config))),
                "groups": Out(stream.Signature(group_layout(config))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        side, command, now, group = self._config.bus_bytes, self.command.p, self.passes.p, self.groups.p

        def doubled(value: Any) -> Any:
            """What goes with one group, for a pair."""
            return Mux(command.paired, value << 1, value) if self._config.arrays > 1 else value

        def register(like: Any, name: str) -> Signal:
            return Signal.like(like, name=name, reset_less=True)

        # What is left of each loop, this turn included.
        channels, kernel_rows, kernel_columns, depth = (
            register(command[name], f"{name}_left")
            for name in ("channels", "kernel_rows", "kernel_columns", "depth")
        )
        last_group, last_row, last_column, last_chunk = (
            register(Signal(), f"last_{name}") for name in ("group", "row", "column", "chunk")
        )
        tap_start = register(now.column_start, "tap_start")
        moving = {
            name: register(now[name], name)
            for name in (
                *("input_address", "row_start", "column_start", "group_weight_address", "parameter_address"),
                *("opens_command", "opens_group", "closes_group", "last_tail", "paired", "line_delay"),
            )
        }
        output_address = register(group.address, "output_address")

        m.d.comb += [now[name].eq(command[name]) for name in _COPIED]
        m.d.comb += [now[name].eq(value) for name, value in moving.items()]
        m.d.comb += [
            now.depth.eq(Mux(last_chunk, depth, side)),
            now.rows_between.eq(command.row_hop - 1),
            now.start.eq(Mux(now.opens_group, command.start, Start.PREVIOUS)),
            now.input_zero.eq(Cat(command.input_zero, command.input_signed)),
            now.weight_zero.eq(Cat(command.weight_zero, command.weight_signed)),
            group.address.eq(output_address),
            group.row_stride.eq(command.output_row_stride),
            group.column_stride.eq(command.output_column_stride),
            group.last_channel.eq(Mux(last_group, channels, doubled(side)) - 1),
            group.closes_command.eq(last_group),
            *(
                group[name].eq(command[name])
                for name in ("result", "output_zero", "output_low", "output_high")
            ),
        ]

        hops = Mux(command.hop[1], (command.columns - 1) << 1, command.columns - 1)
        p = Pipeline(m)
        p.stage(hops=hops[: len(now.line_delay)], rest=command.tail - self._config.segment_cells)
        m.d.sync += moving["line_delay"].eq(p.hops + p.rest)

        def begin_tap(start: Any) -> list:
            return [depth.eq(command.depth), tap_start.eq(start), moving["column_start"].eq(start)]

        def begin_kernel_row(start: Any) -> list:
            restart = [kernel_columns.eq(command.kernel_columns), *begin_tap(command.column_start)]
            return [moving["row_start"].eq(start), *restart]

        def begin_group() -> list:
            restart = [kernel_rows.eq(command.kernel_rows), *begin_kernel_row(command.row_start)]
            return [moving["opens_group"].eq(1), *restart]

        def advance(value: Signal, step: Any) -> Any:
            return value.eq(value + step)

        with m.FSM():
            with m.State("IDLE"):
                m.d.sync += [
                    *begin_group(),
                    channels.eq(command.channels),
                    output_address.eq(command.output_address),
                    moving["opens_command"].eq(1),
                    moving["input_address"].eq(command.input_address),
                    moving["group_weight_address"].eq(command.weight_address),
                    moving["parameter_address"].eq(command.parameter_address),
                ]
                with m.If(self.command.valid):
                    m.next = "COMPARE"

            with m.State("COMPARE"):
                lasts = [depth <= side, kernel_columns == 1, kernel_rows == 1]
                m.d.sync += [
                    Cat(last_chunk, last_column, last_row).eq(Cat(lasts)),
                    last_group.eq(channels <= doubled(side)),
                    moving["paired"].eq(command.paired & (channels > side)),
                    moving["closes_group"].eq(Cat(lasts).all()),
                ]
                m.next = "ANNOUNCE"

            with m.State("ANNOUNCE"):
                # The pass after a command's last may not begin with padding, so it cannot lend any.
                alone = command.depthwise & now.closes_group & last_group
                tail = Mux(alone, depth, command.tail)
                if self._config.frugal:
                    tail += WinogradArray.GAP_CYCLES  # 32 wraps to 0, from which the count down is as long.
                m.d.sync += moving["last_tail"].eq(Mux(now.paired, 1 + WinogradArray.GAP_CYCLES, tail))
                m.d.comb += self.groups.valid.eq(now.closes_group)
                with m.If(self.groups.ready | ~now.closes_group):
                    m.next = "OFFER"

            with m.State("OFFER"):
                m.d.comb += self.passes.valid.eq(1)
                with m.If(self.passes.ready):
                    m.next = "ADVANCE"

            with m.State("ADVANCE"):
                m.next = "COMPARE"
                m.d.sync += [moving["opens_command"].eq(0), moving["opens_group"].eq(0)]
                with m.If(~last_chunk):
                    m.d.sync += [advance(depth, -side), advance(moving["column_start"], side)]
                with m.Elif(~last_column):
                    m.d.sync += advance(kernel_columns, -1)
                    m.d.sync += begin_tap(tap_start + command.kernel_column_stride)
                with m.Elif(~last_row):
                    m.d.sync += advance(kernel_rows, -1)
                    m.d.sync += begin_kernel_row(moving["row_start"] + command.kernel_row_stride)
                with m.Elif(~last_group):
                    m.d.sync += [
                        *begin_group(),
                        advance(channels, -doubled(side)),
                        advance(output_address, doubled(Mux(command.result == Result.WORDS, 4 * side, side))),
                        advance(moving["input_address"], Mux(command.depthwise, side, 0)),
                        advance(moving["group_weight_address"], doubled(command.weight_group_stride)),
                        advance(moving["parameter_address"], doubled(command.parameter_stride)),
                    ]
                with m.Else():
                    m.d.comb += self.command.ready.eq(1)
                    m.next = "IDLE"
        return m
