"""An AXI address channel, AR or AW."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import Config, Fault
from polaris_hw.axi import DECERR, Axi
from polaris_hw.bus.ports import PAGE_BITS, WINDOW_LAYOUT, burst_layout, lane_bits
from polaris_hw.faults import FAULTS, fault_port, keep_first, report
from polaris_hw.lib.buffers import Queue

_INCR = 0b01
_NORMAL_BUFFERABLE = 0b0011
_SECURE_DATA = 0b000
"""A Zynq's memory controller, as PYNQ sets it up, answers non-secure accesses with DECERR."""

RESPONSE_LAYOUT = data.StructLayout({"resp": 2, "last": 1})


class AddressChannel(wiring.Component):
    """Issues a burst every other cycle at best, if it lies in the `window`, and follows it to its response.

    `issued` pulses as a burst goes on offer; after `stop`, none does. `responses` belong to the oldest open
    burst, whose mark is `marked`. `culprits` names the owners of unmarked and of marked bursts.
    """

    bursts: Any
    window: Any
    stop: Signal
    axi: Any
    issued: Signal
    responses: Any
    marked: Signal
    idle: Signal
    fault: Any

    def __init__(self, config: Config, *, most_open: int, culprits: tuple[int, int]) -> None:
        self._config, self._most_open, self._culprits = config, most_open, culprits
        super().__init__(
            {
                "bursts": In(stream.Signature(burst_layout(config))),
                "window": In(WINDOW_LAYOUT),
                "stop": In(1),
                "axi": Axi(config.bus_bytes).members["ar"],
                "issued": Out(1),
                "responses": In(stream.Signature(RESPONSE_LAYOUT, always_ready=True)),
                "marked": Out(1),
                "idle": Out(1),
                "fault": Out(FAULTS),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        lanes = Const(0, lane_bits(self._config))

        def address_of(burst: Any) -> Any:
            return Cat(lanes, burst.first_beat, burst.block)

        burst = Signal(burst_layout(self._config), reset_less=True)
        held = Signal()
        too_low, too_high = Signal(reset_less=True), Signal(reset_less=True)
        m.d.comb += self.bursts.ready.eq(~held)
        with m.If(~held):
            new = self.bursts.p
            page = address_of(new)[PAGE_BITS:]
            m.d.sync += [
                held.eq(self.bursts.valid),
                burst.eq(new),
                # A burst that ends before it starts would run on into the next page.
                too_low.eq((page < self.window.first_page) | (new.last_beat < new.first_beat)),
                too_high.eq(page > self.window.last_page),
            ]

        remembered = data.StructLayout(
            {name: burst[name].shape() for name in ("first_beat", "block", "marked")}
        )
        m.submodules.open = opened = Queue(remembered, self._most_open)
        address = Signal.like(self.axi.p.addr, name="address", reset_less=True)
        length = Signal.like(burst.last_beat, name="length", reset_less=True)
        outside = too_low | too_high
        m.d.comb += [
            self.issued.eq(held & ~outside & ~self.axi.valid & opened.room & ~self.stop),
            opened.i.valid.eq(self.issued),
            *(opened.i.p[name].eq(burst[name]) for name in remembered.members),
            opened.o.ready.eq(self.responses.valid & self.responses.p.last),
            self.marked.eq(opened.o.p.marked),
            self.idle.eq(opened.empty),
            self.axi.p.addr.eq(address),
            self.axi.p.len.eq(length),
            self.axi.p.size.eq(len(lanes)),
            self.axi.p.burst.eq(_INCR),
            self.axi.p.cache.eq(_NORMAL_BUFFERABLE),
            self.axi.p.prot.eq(_SECURE_DATA),
        ]
        m.d.sync += self.axi.valid.eq(self.issued | self.axi.valid & ~self.axi.ready)
        with m.If(~self.axi.valid):
            m.d.sync += [address.eq(address_of(burst)), length.eq(burst.last_beat - burst.first_beat)]
        with m.If(self.issued):
            m.d.sync += held.eq(0)

        def blame(port: Any, when: Any, code: Any, burst: Any) -> list[Any]:
            return report(port, when, code, Mux(burst.marked, *self._culprits[::-1]), address_of(burst))

        refused, strayed, resp = fault_port("refused"), fault_port("strayed"), self.responses.p.resp
        code = Mux(resp == DECERR, Fault.DECERR, Fault.SLVERR)
        m.d.comb += blame(refused, self.responses.valid & resp[1], code, opened.o.p)
        m.d.comb += blame(strayed, held & outside, Fault.WINDOW, burst)
        keep_first(m, self.fault, [refused, strayed])
        return m
