"""The base registers."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In

from polaris.isa.commands import BASES
from polaris_hw.axi import ADDRESS_BITS
from polaris_hw.ports import base_ports


class Bases(wiring.Component):
    """Holds the addresses that transfers count from, for a reader in each transfer's dispatcher.

    The addresses are in LUT RAM, which no reset can clear. So each has a flag, and reads as zero until it has
    been written.
    """

    write: Any
    reads: Any

    def __init__(self) -> None:
        write = data.StructLayout({"number": range(BASES), "address": ADDRESS_BITS})
        super().__init__({"write": In(stream.Signature(write, always_ready=True)), "reads": In(base_ports())})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        attrs: dict[str, Any] = {"ram_style": "distributed"}
        m.submodules.ram = ram = Memory(shape=ADDRESS_BITS, depth=BASES, init=[], attrs=attrs)
        write, new = ram.write_port(), self.write.p
        m.d.comb += [write.en.eq(self.write.valid), write.addr.eq(new.number), write.data.eq(new.address)]

        written = Signal(BASES)
        with m.If(self.write.valid):
            m.d.sync += written.bit_select(new.number, 1).eq(1)

        for name, port in (("load", self.reads.load), ("store", self.reads.store)):
            read = ram.read_port(domain="comb")
            address = Signal(ADDRESS_BITS, name=f"{name}_address", reset_less=True)
            m.d.sync += address.eq(Mux(written.bit_select(port.number, 1), read.data, 0))
            m.d.comb += [read.addr.eq(port.number), port.address.eq(address)]
        return m
