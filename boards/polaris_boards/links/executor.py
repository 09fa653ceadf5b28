"""Carries out the operations of a request."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import link, registers
from polaris.isa.link import BoardRegister, Target, Verb
from polaris_boards.links.gatekeeper import Errand
from polaris_boards.memories.port import DeviceMemory, MemoryControl, MemoryPort
from polaris_hw.axi import AxiLite
from polaris_hw.lib.buffers import Skid
from polaris_hw.ports import layout_of

_OPERATION_BYTES = link.Operation.WIDTH // 8
_REGISTER_LANE_BITS = 2


def board_ports(memory: DeviceMemory) -> dict[str, Any]:
    """The members of a signature through which a link reaches the rest of the board."""
    return {
        "axil": Out(AxiLite(registers.ADDRESS_BITS)),
        "memory": Out(MemoryPort(memory.bus_bytes, memory.size_bytes)),
        "control": Out(MemoryControl()),
    }


class Executor(wiring.Component):
    """Moves bytes between the errand's streams and memory, the core's registers or the board's.

    Bytes pass through one word, which is fetched before its first byte is given, or stored after its last
    is taken. A byte takes two or three cycles, and 100 Mbit Ethernet brings one every seven at 90 MHz.

    An operation that the end of the request cuts short is dropped. That is what becomes of the CRC.
    """

    errand: Any
    axil: Any
    memory: Any
    control: Any

    def __init__(self, memory: DeviceMemory, clock_hz: int) -> None:
        self._bus_bytes, self._memory_bytes = memory.bus_bytes, memory.size_bytes
        self._facts = {
            BoardRegister.MEMORY_BYTES: memory.size_bytes,
            BoardRegister.CLOCK_HZ: clock_hz,
            BoardRegister.MEMORY_LATENCY: memory.timing.latency_cycles,
            BoardRegister.MEMORY_RATE: round(memory.timing.bytes_per_cycle * link.RATE_CYCLES),
        }
        super().__init__({"errand": In(Errand()), **board_ports(memory)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.operations = operations = Skid(self.errand.operations.p.shape())
        wiring.connect(m, wiring.flipped(self.errand.operations), operations.i)
        i, o = operations.o, self.errand.results
        axil, access, command = self.axil, self.memory.request, self.control.command

        header = Signal(layout_of(link.Operation), reset_less=True)
        count, ended = Signal(range(_OPERATION_BYTES)), Signal()
        address = Signal(max((self._memory_bytes - 1).bit_length(), registers.ADDRESS_BITS), reset_less=True)
        left = Signal.like(header.size_bytes, reset_less=True)
        lane = address[: (self._bus_bytes - 1).bit_length()]

        # `header` holds still during an operation, so these are right a cycle after its last byte.
        writes, waits, in_memory, in_core, in_board = (Signal() for _ in range(5))
        m.d.sync += [
            writes.eq(header.verb == Verb.WRITE),
            waits.eq(header.verb == Verb.WAIT),
            in_memory.eq((header.target == Target.MEMORY) & self.control.ready),
            in_core.eq(header.target == Target.CORE),
            in_board.eq(header.target == Target.BOARD),
        ]
        # And these a cycle after `address` and `left` have moved.
        last_byte, word_ends = Signal(), Signal()
        m.d.sync += [
            last_byte.eq(left == 1),
            word_ends.eq(Mux(in_memory, lane.all(), lane[:_REGISTER_LANE_BITS].all())),
        ]

        fetched = self._fetched_word(m, address, in_memory, in_core)
        value = Signal(32, reset_less=True)
        m.d.comb += [
            axil.ar.p.addr.eq(address),
            axil.aw.p.addr.eq(address),
            axil.w.p.data.eq(value),
            axil.w.p.strb.eq(0b1111),
            axil.r.ready.eq(1),
            axil.b.ready.eq(1),
            access.p.address.eq(address[len(lane) :]),
            access.p.write.eq(writes),
            command.p.eq(value),
        ]
        for channel in (axil.ar, axil.aw, axil.w, access, command, o):
            with m.If(channel.ready):
                m.d.sync += channel.valid.eq(0)
        m.d.sync += self.errand.wrote.eq(0)

        def move_on(to: str) -> None:
            m.d.sync += [address.eq(address + 1), left.eq(left - 1)]
            with m.If(last_byte):
                m.next = "header"
            with m.Else():
                m.next = to

        with m.FSM():
            with m.State("header"):
                m.d.comb += i.ready.eq(~ended)
                with m.If(ended | (i.valid & i.p.end)):
                    m.next = "finish"
                with m.Elif(i.valid):
                    m.d.sync += [header.eq(Cat(header.as_value()[8:], i.p.byte)), count.eq(count + 1)]
                    with m.If(count == _OPERATION_BYTES - 1):
                        m.next = "decode"
            with m.State("decode"):
                m.d.sync += [address.eq(header.address), left.eq(header.size_bytes), count.eq(0)]
                m.d.sync += access.p.mask.eq(0)
                m.next = "start"
            with m.State("start"):
                m.d.sync += self.errand.wrote.eq(writes & self.errand.in_turn)
                with m.If(left == 0):
                    m.next = "header"
                with m.Elif(writes):
                    m.next = "take"
                with m.Elif(waits):
                    m.next = "drain"
                with m.Else():
                    m.next = "fetch"

            with m.State("take"), m.If(i.valid):
                m.d.comb += i.ready.eq(1)
                m.d.sync += [
                    access.p.word.word_select(lane, 8).eq(i.p.byte),
                    access.p.mask.bit_select(lane, 1).eq(1),
                    value.eq(Cat(value[8:], i.p.byte)),
                ]
                with m.If(i.p.end):
                    m.next = "finish"
                with m.Else():
                    m.next = "taken"
            with m.State("taken"):
                with m.If(self.errand.in_turn & (word_ends | last_byte)):
                    m.d.sync += [access.valid.eq(in_memory), command.valid.eq(in_board)]
                    m.d.sync += [axil.aw.valid.eq(in_core), axil.w.valid.eq(in_core)]
                    m.next = "store"
                with m.Else():
                    move_on("take")
            with m.State("store"), m.If(Mux(in_core, axil.b.valid, ~access.valid)):
                m.d.sync += access.p.mask.eq(0)
                move_on("take")

            # A wait ends when the next request comes, which it sees only from the end of its own.
            with m.State("drain"):
                m.d.comb += i.ready.eq(1)
                with m.If(i.valid & i.p.end):
                    m.d.sync += ended.eq(1)
                    m.next = "fetch"
            with m.State("fetch"):
                m.d.sync += [access.valid.eq(in_memory), axil.ar.valid.eq(in_core)]
                m.next = "fetching"
            with (
                m.State("fetching"),
                m.If(self.memory.response.valid | axil.r.valid | ~(in_memory | in_core)),
            ):
                m.next = "fetched"
            with m.State("fetched"):
                with m.If(waits & fetched[0] & ~self.errand.hurry):
                    m.next = "fetch"
                with m.Else():
                    m.next = "give"
            with m.State("give"), m.If(~o.valid):
                m.d.sync += [o.valid.eq(1), o.p.eq(fetched.word_select(lane, 8))]
                m.next = "given"
            with m.State("given"):
                with m.If(word_ends):
                    move_on("fetch")
                with m.Else():
                    move_on("give")

            with m.State("finish"), m.If(~o.valid):
                m.d.sync += [o.valid.eq(1), o.p.end.eq(1), count.eq(0), ended.eq(0)]
                m.next = "header"
        return m

    def _fetched_word(self, m: Module, address: Signal, in_memory: Signal, in_core: Signal) -> Signal:
        """The latest word that was read. A register's value stands in every group of four lanes."""
        values = {**self._facts, BoardRegister.MEMORY_READY: self.control.ready}
        board_value = Signal(32)
        with m.Switch(address[_REGISTER_LANE_BITS : max(BoardRegister).bit_length()]):
            for register, value in values.items():
                with m.Case(register // 4):
                    m.d.comb += board_value.eq(value)

        word = Signal(8 * self._bus_bytes, reset_less=True)
        response, copies = self.memory.response, self._bus_bytes // 4
        with m.If(in_memory):
            with m.If(response.valid):
                m.d.sync += word.eq(response.p.word)
        with m.Elif(in_core):
            with m.If(self.axil.r.valid):
                m.d.sync += word.eq(self.axil.r.p.data.replicate(copies))
        with m.Else():
            m.d.sync += word.eq(board_value.replicate(copies))
        return word
