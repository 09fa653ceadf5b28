"""Carries out the driver's requests."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import link, registers
from polaris.isa.link import BoardRegister, Operation
from polaris_boards.links.framing import SYMBOL
from polaris_boards.memories.port import MemoryControl, MemoryPort
from polaris_hw.axi import AxiLite
from polaris_hw.ports import fired, layout_of

_REQUEST_BYTES, _REPLY_BYTES = link.Request.WIDTH // 8, link.Reply.WIDTH // 8


class Bridge(wiring.Component):
    """Takes checked messages on `i` and answers on `o`, one at a time.

    It moves memory byte by byte, which is still many times faster than the line.
    """

    i: Any
    o: Any
    axil: Any
    memory: Any
    control: Any

    def __init__(self, *, bus_bytes: int, memory_bytes: int, clock_hz: int) -> None:
        self._bus_bytes, self._memory_bytes, self._clock_hz = bus_bytes, memory_bytes, clock_hz
        super().__init__(
            {
                "i": In(stream.Signature(SYMBOL)),
                "o": Out(stream.Signature(SYMBOL)),
                "axil": Out(AxiLite(registers.ADDRESS_BITS)),
                "memory": Out(MemoryPort(bus_bytes, memory_bytes)),
                "control": Out(MemoryControl()),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        i, o, axil, access = self.i, self.o, self.axil, self.memory.request
        request = Signal(layout_of(link.Request), reset_less=True)
        reply = Signal(layout_of(link.Reply), reset_less=True)
        count, byte = Signal(range(_REQUEST_BYTES)), Signal(8)
        left, of_registers = Signal(range(link.MAX_DATA_BYTES + 1)), Signal()  # Or else of bytes.
        lane_bits = (self._bus_bytes - 1).bit_length()
        register_address = request.address[: registers.ADDRESS_BITS]
        lane = request.address[:lane_bits]

        m.d.comb += [
            axil.ar.p.addr.eq(register_address),
            axil.aw.p.addr.eq(register_address),
            axil.w.p.data.eq(request.value),
            axil.w.p.strb.eq(0b1111),
            axil.r.ready.eq(1),
            axil.b.ready.eq(1),
            access.p.address.eq(request.address[lane_bits:]),
            access.p.word.eq(byte.replicate(self._bus_bytes)),
            access.p.mask.eq(1 << lane),
            self.control.command.p.eq(request.value),
        ]
        for channel in (axil.ar, axil.aw, axil.w, access, self.control.command):
            with m.If(channel.ready):
                m.d.sync += channel.valid.eq(0)
        next_byte = [request.address.eq(request.address + 1), left.eq(left - 1)]

        with m.FSM():
            with m.State("header"), m.If(i.valid):
                m.d.comb += i.ready.eq(1)
                m.d.sync += [request.eq(Cat(request.as_value()[8:], i.p.byte)), count.eq(count + 1)]
                with m.If(i.p.end):
                    m.d.sync += count.eq(0)
                with m.Elif(count == _REQUEST_BYTES - 1):
                    m.next = "decode"

            with m.State("decode"):
                m.d.sync += [
                    reply.operation.eq(request.operation | link.ANSWER),
                    reply.sequence.eq(request.sequence),
                    reply.value.eq(self._board_register(m, request.address)),
                    count.eq(0),
                    left.eq(0),
                    of_registers.eq(0),
                ]
                m.next = "skip"
                with m.Switch(request.operation):
                    with m.Case(Operation.READ_BOARD):
                        m.next = "reply"
                    with m.Case(Operation.READ_REGISTERS):
                        m.d.sync += [left.eq(request.value), of_registers.eq(1)]
                        m.next = "reply"
                    with m.Case(Operation.WRITE_REGISTER):
                        m.d.sync += [axil.aw.valid.eq(1), axil.w.valid.eq(1)]
                        m.next = "write register"
                    with m.Case(Operation.READ_MEMORY), m.If(self.control.ready):
                        m.d.sync += [left.eq(request.value), access.p.write.eq(0)]
                        m.next = "reply"
                    with m.Case(Operation.WRITE_MEMORY), m.If(self.control.ready):
                        m.d.sync += [left.eq(request.value), access.p.write.eq(1)]
                        m.next = "take byte"
                    with m.Case(Operation.SDRAM_COMMAND):
                        m.d.sync += self.control.command.valid.eq(1)
                        m.next = "reply"

            with m.State("write register"), m.If(axil.b.valid):
                m.next = "reply"

            with m.State("take byte"):
                with m.If(left == 0):
                    m.next = "reply"
                with m.Elif(i.valid & i.p.end):
                    m.next = "skip"
                with m.Elif(i.valid):
                    m.d.comb += i.ready.eq(1)
                    m.d.sync += [byte.eq(i.p.byte), access.valid.eq(1)]
                    m.next = "write byte"
            with m.State("write byte"), m.If(~access.valid):
                m.d.sync += next_byte
                m.next = "take byte"

            with m.State("reply"), m.If(~o.valid):
                m.d.sync += [o.valid.eq(1), o.p.eq(reply.as_value()[:8]), reply.eq(reply.as_value()[8:])]
                m.d.sync += count.eq(count + 1)
                with m.If(count == _REPLY_BYTES - 1):
                    m.next = "ask"
            with m.State("ask"), m.If(~o.valid):
                with m.If(left == 0):
                    m.d.sync += [o.valid.eq(1), o.p.end.eq(1)]
                    m.next = "skip"
                with m.Elif(of_registers):
                    m.d.sync += axil.ar.valid.eq(1)
                    m.next = "give register"
                with m.Else():
                    m.d.sync += access.valid.eq(1)
                    m.next = "give byte"
            with m.State("give register"), m.If(axil.r.valid):
                # It goes out as the last four bytes of a header would.
                m.d.sync += [reply.eq(axil.r.p.data), count.eq(_REPLY_BYTES - 4), left.eq(left - 1)]
                m.d.sync += register_address.eq(register_address + 4)
                m.next = "reply"
            with m.State("give byte"), m.If(self.memory.response.valid):
                m.d.sync += [
                    o.valid.eq(1),
                    o.p.eq(self.memory.response.p.word.word_select(lane, 8)),
                    *next_byte,
                ]
                m.next = "ask"

            with m.State("skip"):
                m.d.comb += i.ready.eq(1)
                m.d.sync += count.eq(0)
                with m.If(i.valid & i.p.end):
                    m.next = "header"

        with m.If(fired(o)):
            m.d.sync += o.valid.eq(0)
        return m

    def _board_register(self, m: Module, address: Any) -> Signal:
        values = {
            BoardRegister.IDENTITY: link.MAGIC << 16 | link.VERSION,
            BoardRegister.MEMORY_BYTES: self._memory_bytes,
            BoardRegister.MEMORY_READY: self.control.ready,
            BoardRegister.CLOCK_HZ: self._clock_hz,
        }
        value = Signal(32)
        with m.Switch(address[:2]):
            for register, content in values.items():
                with m.Case(register):
                    m.d.comb += value.eq(content)
        return value
