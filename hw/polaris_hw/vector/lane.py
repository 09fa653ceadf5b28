"""One lane: registers, a copy of the table, and both halves of a step."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import Config, Space
from polaris.isa.vector import REGISTERS, STRIP_BEATS, Factor, Form, Merge
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.lib.ram import block_ram
from polaris_hw.ports import fill_signature
from polaris_hw.vector.bits import choose
from polaris_hw.vector.form import TABLE_LATENCY, TABLE_WORDS, Former
from polaris_hw.vector.memories import WORD_BYTES, filled_columns
from polaris_hw.vector.merge import Merger

_REGISTER_WORDS = REGISTERS * STRIP_BEATS
_ADDRESS = range(_REGISTER_WORDS)
_MERGE_CONTROLS = ("merge", "merges_floats", "relations", "floating")

READ_LATENCY = 2
"""Cycles from a register's address to the controls that choose between it and the alternatives."""

CONTROLS = data.StructLayout(
    {
        "a_address": _ADDRESS,
        "b_address": _ADDRESS,
        # After READ_LATENCY:
        "loads": 1,
        "holds": 1,
        "b_from": Factor,
        "b_constant": 32,
        "form": Form,
        "shift": 5,
        # READ_LATENCY before c is chosen, a cycle before the former's result:
        "c_address": _ADDRESS,
        "c_from_register": 1,
        "c_constant": 32,
        # As c is chosen:
        "merge": Merge,
        "merges_floats": 1,
        "relations": 4,
        "floating": 1,
        # With its result:
        "result_address": _ADDRESS,
    }
)
"""What all lanes share. Each field comes in the cycle that needs it."""


class Lane(wiring.Component):
    """Runs one beat of a step each cycle. `element` comes with `controls.loads`, `writes` with `result`."""

    fill: Any
    controls: Any
    element: Signal
    writes: Signal
    result: Signal

    def __init__(self, config: Config, *, floats: bool) -> None:
        self._floats, self._frugal = floats, config.frugal
        self._columns = config.bus_bytes // WORD_BYTES
        inputs = {"fill": In(fill_signature(config)), "controls": In(CONTROLS), "element": In(32)}
        super().__init__(inputs | {"writes": In(1), "result": Out(32)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.former = former = Former(floats=self._floats, frugal=self._frugal)
        m.submodules.merger = merger = Merger(floats=self._floats)
        controls = self.controls
        a, b, c = (self._register(m, name) for name in "abc")

        held = Signal(32, reset_less=True)
        with m.If(controls.holds):
            m.d.sync += held.eq(self.element)

        factors = {Factor.CONSTANT: controls.b_constant, Factor.REGISTER: b, Factor.HELD: held}
        p = Pipeline(m)
        p.stage(
            a=Mux(controls.loads, self.element, a),
            b=choose(controls.b_from, [factors[factor] for factor in Factor]),
        )
        m.d.comb += [
            former.a.eq(p.a),
            former.b.eq(p.b),
            former.form.eq(controls.form),
            former.shift.eq(controls.shift),
            former.entry.eq(self._look_up(m, former.index)),
            merger.x.eq(former.x),
            merger.c.eq(Mux(controls.c_from_register, c, controls.c_constant)),
            *(getattr(merger, name).eq(controls[name]) for name in _MERGE_CONTROLS),
            self.result.eq(merger.result),
        ]
        p.join(odd=p.b[0])
        p.wait(Former.LATENCY - 1)
        m.d.comb += merger.odd.eq(p.odd)
        return m

    def _register(self, m: Module, operand: str) -> Any:
        """Each operand has a copy of the registers to itself."""
        read, write = block_ram(m, f"{operand}_registers", 32, _REGISTER_WORDS)
        m.d.comb += [
            write.en.eq(self.writes),
            write.addr.eq(self.controls.result_address),
            write.data.eq(self.result),
            read.addr.eq(self.controls[f"{operand}_address"]),
        ]
        p = Pipeline(m)
        p.wait(1)
        p.stage(word=read.data)
        assert p.latency == READ_LATENCY
        return p.word

    def _look_up(self, m: Module, index: Any) -> Any:
        rows = TABLE_WORDS // self._columns
        reads = filled_columns(m, "table", self.fill, Space.VECTOR_TABLE, columns=self._columns, rows=rows)
        column_bits = (self._columns - 1).bit_length()
        p = Pipeline(m, row=index[column_bits:], column=index[:column_bits])
        p.wait(1)
        m.d.comb += [read.addr.eq(p.row) for read in reads]
        p.wait(1)
        p.stage(words=[read.data for read in reads])
        assert p.latency == TABLE_LATENCY
        return choose(p.column, p.words)
