"""Turns accesses of 16 bits into an SDRAM's commands, in order, and keeps the chip refreshed.

Each bank's row stays open until another is needed. An access to an open row takes one cycle. Any other stalls
the stream, and so does a change of direction: a write must wait for the chip to let go of the data pins, and
a read gets one cycle (tWTR). At 90 MHz, with a dot for each cycle in which there is no command:

    another row     READ  PRECHARGE . ACTIVATE . READ
    turning round   READ  . . . . WRITE . READ
    a refresh       READ  PRECHARGE . REFRESH . . . . . . ACTIVATE . READ

Whether to stall is settled as an access enters, so `i.ready` comes straight from a register.
"""

from typing import Any

from amaranth import Array, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from polaris.isa.link import SDRAM_CAS_LATENCY
from polaris_boards.memories.sdram_chip import ALL_BANKS, BANKS, LOCATION, Opcode, Pauses


class _Pause:
    """Counts in a shift register, so that `over` needs no comparison."""

    def __init__(self, m: Module, name: str, longest: int) -> None:
        self._m, self._left = m, Signal(longest, name=name)
        self.over = ~self._left[0]
        m.d.sync += self._left.eq(self._left >> 1)

    def extend(self, cycles: int) -> None:
        """Keeps it from being `over` until `cycles` from now."""
        self._m.d.sync += self._left.eq((self._left >> 1) | ((1 << max(cycles - 1, 0)) - 1))


class SdramSequencer(wiring.Component):
    """`opcode`, `bank` and `address` are a command for each cycle, from logic and not from registers.

    With a READ or a WRITE, `access` is the one that it serves, so `cargo` travels with its command. Until the
    chip is `started`, with every bank closed, no access may come and there is no command.
    """

    i: Any
    started: Signal
    opcode: Any
    bank: Signal
    address: Signal
    access: Any

    def __init__(self, cargo: Any, pauses: Pauses) -> None:
        self._pauses = pauses
        access = data.StructLayout({"write": 1, "location": LOCATION, "cargo": cargo})
        command = {"opcode": Out(Opcode), "bank": Out(range(BANKS)), "address": Out(13)}
        super().__init__(
            {"i": In(stream.Signature(access)), "started": In(1), "access": Out(access), **command}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        pauses, entering, held = self._pauses, self.i.p, Signal.like(self.access, reset_less=True)
        stalled, holding, writing = Signal(), Signal(), Signal()
        must_precharge, must_refresh, must_activate = Signal(), Signal(), Signal()
        is_open = Signal(BANKS)
        rows = Array(Signal.like(held.location.row, name=f"row_{n}", reset_less=True) for n in range(BANKS))

        busy = _Pause(m, "busy", pauses.after_refresh)
        row_in_use = _Pause(m, "row_in_use", pauses.activate_to_precharge)
        chip_drives = _Pause(m, "chip_drives", SDRAM_CAS_LATENCY + 1)
        refresh = self._time_refreshes(m, must_refresh)

        m.d.comb += [self.i.ready.eq(~stalled), self.access.eq(held), self.bank.eq(held.location.bank)]
        with m.If(~stalled):
            with m.If(holding & held.write):
                m.d.comb += self.opcode.eq(Opcode.WRITE)
                row_in_use.extend(pauses.write_to_precharge)
            with m.Elif(holding):
                m.d.comb += self.opcode.eq(Opcode.READ)
                chip_drives.extend(SDRAM_CAS_LATENCY + 1)

            bank_is_open = is_open.bit_select(entering.location.bank, 1)
            misses = ~bank_is_open | (rows[entering.location.bank] != entering.location.row)
            m.d.sync += [
                held.eq(entering),
                holding.eq(self.i.valid),
                must_precharge.eq(refresh | (bank_is_open & misses)),
                must_refresh.eq(refresh),
                must_activate.eq(self.i.valid & (refresh | misses)),
                stalled.eq(refresh | (self.i.valid & (misses | (entering.write != writing)))),
                writing.eq(Mux(self.i.valid, entering.write, writing)),
            ]
        with m.Elif(busy.over):
            with m.If(must_precharge):
                with m.If(row_in_use.over):
                    m.d.comb += self.opcode.eq(Opcode.PRECHARGE)
                    m.d.sync += must_precharge.eq(0)
                    busy.extend(pauses.after_precharge)
            with m.Elif(must_refresh):
                m.d.comb += self.opcode.eq(Opcode.REFRESH)
                m.d.sync += [must_refresh.eq(0), is_open.eq(0)]
                busy.extend(pauses.after_refresh)
            with m.Elif(must_activate):
                m.d.comb += self.opcode.eq(Opcode.ACTIVATE)
                m.d.sync += [must_activate.eq(0), is_open.bit_select(held.location.bank, 1).eq(1)]
                row_in_use.extend(pauses.activate_to_precharge)
                busy.extend(pauses.activate_to_access - 1)  # Ending the stall takes the last cycle.
            with m.Elif(~held.write | chip_drives.over):
                m.d.sync += stalled.eq(0)

        with m.If(must_activate):
            m.d.sync += rows[held.location.bank].eq(held.location.row)
        with m.If(~stalled):
            m.d.comb += self.address.eq(held.location.column)
        with m.Elif(must_precharge):
            m.d.comb += self.address.eq(Mux(must_refresh, ALL_BANKS, 0))
        with m.Else():
            m.d.comb += self.address.eq(held.location.row)
        return m

    def _time_refreshes(self, m: Module, refreshing: Value) -> Value:
        """Returns whether to start one. It takes the first gap in its interval, or else goes near the end."""
        interval = self._pauses.refresh_interval
        elapsed, ends, late, due, start = Signal(range(interval)), Signal(), Signal(), Signal(), Signal()
        m.d.sync += [
            elapsed.eq(Mux(ends, 0, elapsed + self.started)),
            ends.eq(elapsed == interval - 2),
            late.eq(~ends & (late | (elapsed == interval * 3 // 4))),
            due.eq(ends | (due & ~refreshing)),
            start.eq(due & ~refreshing & (late | ~self.i.valid)),
        ]
        return start
