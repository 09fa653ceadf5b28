"""The way from the accumulators back to the scratchpad."""

from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import fifo, stream, wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import Config, Result
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.lib.ram import block_ram
from polaris_hw.matrix.activation import Activation
from polaris_hw.matrix.layouts import group_layout, parameters_layout, sums_layout
from polaris_hw.matrix.requantizer import Requantizer
from polaris_hw.ports import WritePort, fill_signature, fired

_GROUPS_IN_FLIGHT = 6


class Drain(wiring.Component):
    """Adds the bias to finished sums, requantizes and activates them, and writes them to the scratchpad.

    With a lane for each channel, byte results leave as fast as they come. A group of int32 results, or one
    wider than the lanes, is slow: it takes several beats a pixel, and waits in a queue while the array goes
    on. The queue holds one group, so `groups` takes no other until a slow one has left.

    `parameters` are read as a group's first pixel leaves the queue, `PARAMETER_CYCLES` after it came.
    `write` must never have to wait.
    """

    PARAMETER_CYCLES = 3

    groups: Any
    finished: Any
    parameters: Any
    fill: Any
    write: Any

    def __init__(self, config: Config) -> None:
        self._config = config
        self._lanes = config.requantizer_lanes
        self._word_lanes = min(config.requantizer_lanes, config.bus_bytes // 4)
        super().__init__(
            {
                "groups": In(stream.Signature(group_layout(config))),
                "finished": In(stream.Signature(sums_layout(config), always_ready=True)),
                "parameters": In(parameters_layout(config)),
                "fill": In(fill_signature(config)),
                "write": Out(WritePort(config)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ends_pixel, ends_group = Signal(), Signal()
        group, last_beat = self._queue_groups(m, take=ends_group)
        valid, pixel = self._queue_pixels(m, take=ends_pixel)

        opens_group = Signal(init=1)
        channel = Signal(range(self._config.array_columns))  # the first of this beat
        # `channel` has sinks all over the drain, so the handshake, which must be quick, counts for itself.
        beat = Signal.like(last_beat)
        row_offset = Signal.like(group.address)
        column_offset = Signal.like(group.address)
        m.d.comb += ends_pixel.eq(beat == last_beat)
        m.d.comb += ends_group.eq(valid & ends_pixel & pixel.ends_group)
        with m.If(valid):
            step = Mux(group.result == Result.WORDS, self._word_lanes, self._lanes)
            m.d.sync += [opens_group.eq(ends_group), channel.eq(Mux(ends_pixel, 0, channel + step))]
            m.d.sync += beat.eq(Mux(ends_pixel, 0, beat + 1))
            with m.If(ends_pixel):
                m.d.sync += column_offset.eq(Mux(pixel.ends_row, 0, column_offset + group.column_stride))
            with m.If(ends_pixel & pixel.ends_row):
                m.d.sync += row_offset.eq(Mux(pixel.ends_group, 0, row_offset + group.row_stride))

        parameters = Signal(parameters_layout(self._config), reset_less=True)
        with m.If(opens_group):
            m.d.sync += parameters.eq(self.parameters)

        p = Pipeline(m, valid=valid, last=ends_group & group.closes_command, channel=channel)
        p.join(result=group.result, base=group.address, zero=group.output_zero)
        p.join(low=group.output_low, high=group.output_high)
        p.stage(
            sums=self._pick(pixel.sums, channel, self._word_lanes),
            offset=(row_offset + column_offset)[: len(row_offset)],
            channels_after=(group.last_channel - channel)[: len(channel)],
        )
        self._convert(m, p, parameters)
        return m

    def _convert(self, m: Module, p: Pipeline, parameters: Any) -> None:
        biases, multipliers, exponents = (
            [value for group in parameters for value in group[name]]
            for name in ("biases", "multipliers", "exponents")
        )
        biases = self._pick(biases, p.channel, self._word_lanes)
        wide = p.result == Result.WORDS
        present = [p.channels_after >= lane for lane in range(self._lanes)]
        word_mask = Cat(bit.replicate(4) for bit in present[: self._word_lanes])
        p.stage(
            values=[(total + bias)[:32] for total, bias in zip(p.sums, biases, strict=True)],
            multipliers=self._pick(multipliers, p.channel, self._lanes),
            exponents=self._pick(exponents, p.channel, self._lanes),
            address=(p.base + p.offset)[: len(p.base)],
            mask=Mux(p.result == Result.KEEP, 0, Mux(wide, word_mask, Cat(present))),
            skip_bytes=Mux(wide, p.channel << 2, p.channel),
        )
        p.join(words=Cat(p.values[: self._word_lanes]))
        p.join(address=(p.address + p.skip_bytes)[: len(p.address)])

        requantizers = [Requantizer(frugal=self._config.frugal) for _ in range(self._lanes)]
        for lane, unit in enumerate(requantizers):
            m.submodules[f"requantizer{lane}"] = unit
            m.d.comb += [
                unit.value.eq(p.values[lane]),
                unit.multiplier.eq(p.multipliers[lane]),
                unit.exponent.eq(p.exponents[lane]),
            ]
        p.wait(requantizers[0].latency_cycles)

        activations = [Activation(self._config, lane) for lane in range(self._lanes)]
        for lane, unit in enumerate(activations):
            m.submodules[f"activation{lane}"] = unit
            wiring.connect(m, wiring.flipped(self.fill), unit.fill)
            m.d.comb += [
                unit.value.eq(requantizers[lane].scaled),
                unit.zero.eq(p.zero),
                unit.low.eq(p.low),
                unit.high.eq(p.high),
                unit.look_up.eq(p.result == Result.TABLE),
            ]
        p.wait(Activation.LATENCY)

        p.stage(
            word=Mux(p.result == Result.WORDS, p.words, Cat(unit.byte for unit in activations)),
            write_valid=p.valid & (p.mask.any() | p.last),
        )
        write = self.write.write
        m.d.comb += write.valid.eq(p.write_valid)
        m.d.comb += [write.p[name].eq(getattr(p, name)) for name in ("address", "word", "mask", "last")]

    def _pick(self, values: Any, channel: Any, narrowest: int) -> list[Any]:
        """`values[channel + lane]` for each lane. Lanes under `narrowest` also serve beats of that width."""
        steps = [narrowest if lane < narrowest else self._lanes for lane in range(self._lanes)]
        return [
            Value.cast(Array(values[i] for i in range(lane, len(values), step))[channel[_log2(step) :]])
            for lane, step in enumerate(steps)
        ]

    def _queue_groups(self, m: Module, take: Signal) -> tuple[Any, Value]:
        """The oldest group, and the number of the last beat of each of its pixels."""
        new, layout = self.groups.p, group_layout(self._config)
        wide, narrow = (new.last_channel[_log2(step) :] for step in (self._word_lanes, self._lanes))
        new_last_beat = Mux(new.result == Result.WORDS, wide, narrow)
        entry = Cat(new, new_last_beat)
        m.submodules.groups = queue = fifo.SyncFIFOBuffered(width=len(entry), depth=_GROUPS_IN_FLIGHT)
        group, last_beat = layout(queue.r_data[: layout.size]), queue.r_data[layout.size :]
        holds_slow = Signal()
        m.d.comb += [
            self.groups.ready.eq(queue.w_rdy & ~holds_slow),
            queue.w_en.eq(fired(self.groups)),
            queue.w_data.eq(entry),
            queue.r_en.eq(take),
        ]
        with m.If(fired(self.groups)):
            m.d.sync += holds_slow.eq(new_last_beat != 0)
        with m.Elif(take & (last_beat != 0)):
            m.d.sync += holds_slow.eq(0)
        return group, last_beat

    def _queue_pixels(self, m: Module, take: Signal) -> tuple[Signal, Any]:
        """A FIFO that cannot fill, with a register after its RAM."""
        rows = self._config.accumulator_rows
        read, write = block_ram(m, "pixels", sums_layout(self._config), rows)
        written, fetched = Signal(range(2 * rows)), Signal(range(2 * rows))
        fetched_valid, valid = Signal(), Signal()
        pixel = Signal(sums_layout(self._config), reset_less=True)

        m.d.comb += [write.en.eq(self.finished.valid), write.addr.eq(written), write.data.eq(self.finished.p)]
        m.d.sync += written.eq(written + self.finished.valid)

        waiting = written != fetched
        m.d.comb += [read.en.eq(take | ~valid), read.addr.eq(fetched)]
        with m.If(read.en):
            m.d.sync += [fetched_valid.eq(waiting), valid.eq(fetched_valid), pixel.eq(read.data)]
            with m.If(waiting):
                m.d.sync += fetched.eq(fetched + 1)
        return valid, pixel


def _log2(power_of_two: int) -> int:
    return power_of_two.bit_length() - 1
