"""Properties of an Amaranth design, written beside it and not in it."""

import sys

from amaranth import Assert, Assume, Cat, Const, Fragment, Module, Signal, Value
from amaranth.asserts import AnySeq
from amaranth.back import rtlil
from amaranth.lib import wiring

_WATCHED = "elaborate", "_queue_groups", "_queue_pixels", "_pause", "_repeat_for_second"
"""The methods whose variables a property can name."""


class Scope:
    """A block of an elaborated design.

    Its attributes are its submodules, ports and pipeline registers, and the variables of its `elaborate`.
    """

    def __init__(self, fragment, variables):
        self._fragment, self._variables = fragment, variables

    @classmethod
    def elaborate(cls, design):
        variables = {}

        def trace(frame, event, _):
            if event == "return":
                variables.setdefault(id(frame.f_locals.get("self")), {}).update(frame.f_locals)
            return trace if frame.f_code.co_name in _WATCHED else None

        sys.settrace(trace)
        try:
            return cls(Fragment.get(design, None), variables)
        finally:
            sys.settrace(None)

    def __getattr__(self, name):
        component, inner = self._fragment.origins[0], self._fragment.subfragments
        stages = [
            part.statements["sync"] for part, label, _ in inner if not label and "sync" in part.statements
        ]
        return {
            **{signal.name: signal for stage in stages for signal in stage._lhs_signals()},
            **self._fragment.generated,
            **self._variables[id(component)],
            **vars(type(component)),
            **vars(component),
            **{label: Scope(part, self._variables) for part, label, _ in inner},
        }[name]


def do_anything(component, platform):
    """In place of a block's `elaborate`: whatever is proved then holds for any such block."""
    m = Module()
    for _, member, port in component.signature.flatten(component):
        if member.flow == wiring.Out and isinstance(port := Value.cast(port), Signal):
            m.d.comb += port.eq(AnySeq(len(port)))
    return m


class Proof:
    """`dut` is the design, whose inputs, `rst` among them, are free but for what is assumed.

    A rule is what is to be shown. A lemma is proved too, and only serves the induction. If `only` names
    a rule, nothing else is checked.
    """

    def __init__(self, design, only=None):
        self.m, self._only = Module(), only
        self.dut = Scope.elaborate(design)
        self.m.submodules.dut = self.dut._fragment
        ports = [(member, Value.cast(port)) for _, member, port in design.signature.flatten(design)]
        self._inputs = [
            port for member, port in ports if member.flow == wiring.In and isinstance(port, Signal)
        ]

    def rule(self, name, holds, when=1):
        if self._only in (None, name):
            self.m.d.comb += Assert(~Value.cast(when).bool() | holds, name)

    def lemma(self, holds, when=1):
        self.rule("lemma", holds, when)

    def assume(self, holds, when=1):
        self.m.d.comb += Assume(~Value.cast(when).bool() | holds)

    def past(self, value, cycles=1):
        """Zero just after a reset."""
        earlier = Signal(len(Value.cast(value)))
        self.m.d.sync += earlier.eq(value)
        return earlier if cycles == 1 else self.past(earlier, cycles - 1)

    def sampled(self, value, when):
        kept = Signal.like(value)
        with self.m.If(when):
            self.m.d.sync += kept.eq(value)
        return kept

    def balance(self, ups, downs):
        """How many more cycles had `ups` than `downs`."""
        count = Signal(8)
        self.m.d.sync += count.eq(count + ups - downs)
        return count

    def marks(self, mark, pushed, level, most):
        """A bit for each of the `level` words in a queue, the newest lowest; and the oldest word's bit."""
        history = Signal(most)
        with self.m.If(pushed):
            self.m.d.sync += history.eq(Cat(mark, history))
        held = Cat(bit & (level > age) for age, bit in enumerate(history))
        return held, Cat(Const(0, 1), history).bit_select(level, 1)

    def holds_while_stalled(self, channel):
        payload = Value.cast(channel.p)
        return ~self.past(channel.valid & ~channel.ready) | channel.valid & (payload == self.past(payload))

    def queue(self, queue, name):
        """Adds the rule that a `Queue` never overflows, and returns how many words it holds."""
        self.rule(f"{name} never overflows", queue.level <= queue._depth)
        self.lemma(queue.stored == queue.level.any())
        return queue.level + queue.fetched

    def tally(self, tally):
        self.lemma(tally.any == tally.count.any())
        return tally.count

    def netlist(self):
        return rtlil.convert(self.m, ports=self._inputs)
