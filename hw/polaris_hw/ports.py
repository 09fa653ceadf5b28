"""The interfaces between the blocks of the core. Each signature is seen from the engine's side."""

from typing import Any

from amaranth import Shape, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from polaris.isa import Config, Record, Space
from polaris.isa.commands import BASES
from polaris.isa.registers import trace_bytes
from polaris_hw.axi import ADDRESS_BITS

SPACE_BITS = max(Space).bit_length()


def layout_of(record: type[Record]) -> data.StructLayout:
    """The gateware's view of a record of `polaris.isa`."""
    return data.StructLayout({field.name: Shape(field.width, field.signed) for field in record.FIELDS})


def word_layout(config: Config) -> data.ArrayLayout:
    return data.ArrayLayout(8, config.bus_bytes)


class CommandPort(wiring.Signature):
    """From the sequencer to an engine.

    `command` offers a command once its waits are over, and holds it until the engine is `ready`; so an engine
    may work straight from the payload and accept it late. `retired` pulses once for each command, in order,
    when all its reads are done and its writes can be seen.
    """

    def __init__(self, record: type[Record]) -> None:
        super().__init__({"command": In(stream.Signature(layout_of(record))), "retired": Out(1)})


class BasePort(wiring.Signature):
    """Reads a base register. `address` follows `number` by `LATENCY` cycles."""

    LATENCY = 1

    def __init__(self) -> None:
        super().__init__({"number": Out(range(BASES)), "address": In(ADDRESS_BITS)})


def base_ports() -> wiring.Signature:
    return wiring.Signature({"load": Out(BasePort()), "store": Out(BasePort())})


class TracePort(wiring.Signature):
    """Reads the trace. While `wanted` is high and `busy` low, `word` follows `index` by `LATENCY` cycles."""

    LATENCY = 2

    def __init__(self, config: Config) -> None:
        index = range(trace_bytes(config) // 4)
        super().__init__({"wanted": Out(1), "index": Out(index), "busy": In(1), "word": In(32)})


class ReadPort(wiring.Signature):
    """Reads a word of the scratchpad at any byte address.

    Responses come in order and cannot stall, so the reader must have room for all that it asked for. Bytes
    outside the scratchpad are undefined; addresses wrap at `config.address_bits`.
    """

    def __init__(self, config: Config) -> None:
        super().__init__(
            {
                "address": Out(stream.Signature(config.address_bits)),
                "word": In(stream.Signature(word_layout(config), always_ready=True)),
            }
        )


class WritePort(wiring.Signature):
    """Writes the bytes of a word that `mask` picks, at any byte address.

    `done` pulses once for each write marked `last`, when later reads are sure to see it. Only the load
    engine's port heeds `space`.
    """

    def __init__(self, config: Config) -> None:
        write = data.StructLayout(
            {
                "address": config.address_bits,
                "word": word_layout(config),
                "mask": config.bus_bytes,
                "last": 1,
                "space": SPACE_BITS,
            }
        )
        super().__init__({"write": Out(stream.Signature(write)), "done": In(1)})


def fill_signature(config: Config) -> stream.Signature:
    """The load engine's writes to memories other than the scratchpad, already rotated into byte lanes.

    Lane `i` of `word` goes to word `rows[i]` of `space` if `mask[i]` is set. In a load whose two addresses
    are multiples of the bus width, all rows are equal. A memory may register this once more before it writes.
    """
    row_bits = config.address_bits - (config.bus_bytes - 1).bit_length()
    fill = data.StructLayout(
        {
            "space": SPACE_BITS,
            "rows": data.ArrayLayout(row_bits, config.bus_bytes),
            "word": word_layout(config),
            "mask": config.bus_bytes,
        }
    )
    return stream.Signature(fill, always_ready=True)


def fired(channel: Any) -> Signal:
    """Whether a stream moves a beat in this cycle."""
    return channel.valid & channel.ready
