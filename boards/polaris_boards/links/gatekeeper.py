"""Reads each request's header, decides what the request may do, and starts its reply."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import link
from polaris_boards.links.messages import MESSAGES
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.ports import layout_of

_REQUEST_BYTES, _REPLY_BYTES = link.Request.WIDTH // 8, link.Reply.WIDTH // 8


class Errand(wiring.Signature):
    """The operations of one admitted request, and their results. Each stream ends with one end mark.

    `in_turn` says that the request may write, and `wrote` pulses if it does. `hurry` says that the next
    request has come.
    """

    def __init__(self) -> None:
        streams = {"operations": Out(MESSAGES), "results": In(MESSAGES)}
        super().__init__({**streams, "in_turn": Out(1), "wrote": In(1), "hurry": Out(1)})


class Gatekeeper(wiring.Component):
    """Answers every request on `i` with one reply on `o`, and holds the session and the sequence.

    A request with the right key and session is admitted: its operations go to `errand`. Without `keyed`, any
    key is right. A header that is cut short counts as padded with zeros.

    From reset until the first request with the right key, the session steps through 2^31 - 1 values, one a
    cycle. So a claim that was made before a restart does not fit the board after it.
    """

    i: Any
    o: Any
    errand: Any
    key: Signal
    busy: Signal

    def __init__(self, *, keyed: bool) -> None:
        self._keyed = keyed
        streams = {"i": In(MESSAGES), "o": Out(MESSAGES), "errand": Out(Errand())}
        super().__init__({**streams, "key": In(8 * link.KEY_BYTES), "busy": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        i, o, operations, results = self.i, self.o, self.errand.operations, self.errand.results
        request = Signal(layout_of(link.Request), reset_less=True)
        reply = Signal(layout_of(link.Reply), reset_less=True)
        session, sequence = Signal(32, init=1), Signal(32)
        greeted, admitted, ended, wrote = Signal(), Signal(), Signal(), Signal()
        count = Signal(range(_REQUEST_BYTES))

        # These strobes enable hundreds of flip-flops, so each comes straight from a register.
        byte, shift_in, judge, load, shift_out, advance = Signal(8), *(Signal() for _ in range(5))
        m.d.sync += [strobe.eq(0) for strobe in (shift_in, judge, load, shift_out, advance)]
        m.d.sync += byte.eq(Mux(i.p.end, 0, i.p.byte))
        with m.If(shift_in):
            m.d.sync += request.eq(Cat(request.as_value()[8:], byte))

        p = Pipeline(m)
        p.stage(
            key=_equal_bytes(request.key, self.key) if self._keyed else 1,
            session=_equal_bytes(request.session, session),
            sequence=_equal_bytes(request.sequence, sequence),
        )
        p.stage(key=p.key.all(), session=p.key.all() & p.session.all(), sequence=p.sequence.all())
        right_key, right_session, in_turn = p.key, p.session, p.sequence

        with m.If(~greeted):
            m.d.sync += session.eq(Cat(session[30] ^ session[27], session[:30]))  # x^31 + x^28 + 1
        with m.If(judge):
            m.d.sync += [greeted.eq(greeted | right_key), admitted.eq(right_session)]
            m.d.sync += [self.errand.in_turn.eq(in_turn), load.eq(1)]
            with m.If(right_session):
                m.d.sync += session.eq(request.next_session)
        with m.If(self.errand.wrote):
            m.d.sync += wrote.eq(1)
        with m.If(advance):
            m.d.sync += [sequence.eq(sequence + 1), wrote.eq(0)]

        with m.If(load):
            m.d.sync += [
                reply.kind.eq(link.ANSWER),
                reply.echo.eq(request.echo),
                reply.identity.eq(link.IDENTITY),
                reply.wrong_key.eq(~right_key),
                reply.tag.eq(request.tag),
                reply.session.eq(Mux(right_key, session, 0)),
                reply.sequence.eq(Mux(right_key, sequence, 0)),
            ]
        with m.Elif(shift_out):
            m.d.sync += reply.eq(reply.as_value()[8:])

        with m.FSM() as fsm:
            with m.State("idle"):
                m.d.sync += [count.eq(0), ended.eq(0)]
                with m.If(i.valid):
                    m.next = "header"
            with m.State("header"), m.If(i.valid):
                m.d.comb += i.ready.eq(~i.p.end)
                m.d.sync += [shift_in.eq(1), count.eq(count + 1)]
                with m.If(count == _REQUEST_BYTES - 1):
                    m.d.sync += count.eq(0)
                    m.next = "compare"
            with m.State("compare"):
                m.d.sync += count.eq(count + 1)
                with m.If(count == p.latency):
                    m.d.sync += [judge.eq(1), count.eq(0)]
                    m.next = "judge"
            with m.State("judge"), m.If(load):
                m.next = "reply"
            with m.State("reply"):
                m.d.comb += [o.valid.eq(1), o.p.byte.eq(reply.as_value()[:8])]
                with m.If(o.ready):
                    m.d.sync += shift_out.eq(1)
                    m.next = "shift"
            with m.State("shift"):
                m.d.sync += count.eq(count + 1)
                with m.If(count != _REPLY_BYTES - 1):
                    m.next = "reply"
                with m.Elif(admitted):
                    m.next = "errand"
                with m.Else():
                    m.next = "skip"

            with m.State("errand"):
                m.d.comb += [operations.valid.eq(i.valid & ~ended), i.ready.eq(operations.ready & ~ended)]
                m.d.comb += [o.valid.eq(results.valid), o.p.eq(results.p), results.ready.eq(o.ready)]
                with m.If(i.valid & i.p.end & operations.ready):
                    m.d.sync += ended.eq(1)
                with m.If(results.valid & results.p.end & o.ready):
                    m.d.sync += advance.eq(wrote)
                    m.next = "idle"

            with m.State("skip"):
                m.d.comb += i.ready.eq(1)
                with m.If(i.valid & i.p.end):
                    m.next = "refuse"
            with m.State("refuse"):
                m.d.comb += [o.valid.eq(1), o.p.end.eq(1)]
                with m.If(o.ready):
                    m.next = "idle"

        m.d.comb += operations.p.eq(i.p)
        m.d.sync += [self.errand.hurry.eq(ended & i.valid), self.busy.eq(~fsm.ongoing("idle"))]
        return m


def _equal_bytes(a: Any, b: Any) -> Any:
    return Cat(a.word_select(index, 8) == b.word_select(index, 8) for index in range(len(a) // 8))
