"""The command format.

A job is a run of commands in device memory. Each is a `Header` and then its engine's record, little-endian,
padded with zeros to a multiple of `COMMAND_ALIGN_BYTES`. An engine runs its own commands in order.
"""

from enum import IntEnum
from typing import ClassVar

from polaris.isa.config import Config
from polaris.isa.record import Record, bits, signed_bits

COMMAND_ALIGN_BYTES = 16

PARAMETER_WORDS = 9
"""Words of channel parameters for each N channels: N int32 biases, N int32 multipliers, N int8 exponents."""

BASES = 8
"""Base registers, from which transfers count their addresses in device memory."""

LINE_LATENCY = 3
"""The shortest delay of a line buffer. A stacked row has this many words more than a segment has cells."""

OFFSET_WORDS = 16
"""Bus words in `Space.OFFSETS`."""
OFFSET_BYTES = 4


def indexed_rows(config: Config) -> int:
    """The most rows of an indexed `Load`: as many as `Space.OFFSETS` holds offsets."""
    return OFFSET_WORDS * config.bus_bytes // OFFSET_BYTES


class Engine(IntEnum):
    """The engines. A command's opcode is its engine's number."""

    LOAD = 1
    MATRIX = 2
    VECTOR = 3
    STORE = 4


class Space(IntEnum):
    """The on-chip memories. A `Load` fills any but the trace. A `Store` reads that, or the scratchpad."""

    SCRATCHPAD = 0
    WEIGHTS = 1
    ACTIVATION_TABLE = 2
    """256 words. Word `i` holds, in every byte, the result for the byte `i`."""
    VECTOR_TABLE = 3
    VECTOR_PROGRAM = 4
    OFFSETS = 5
    """16 words of uint32 offsets, for indexed loads. Both addresses must be multiples of 4."""
    TRACE = 6
    """The register `TRACE`. A store's two addresses must differ by a multiple of the bus width."""


class Header(Record):
    """What every command starts with. Waits count from the start of the job, and point backwards."""

    opcode: int = bits(8, "The engine that runs the command.", low=1, high=len(Engine))
    after_load: int = bits(14, "Load commands that must have retired first.", default=0)
    after_matrix: int = bits(14, "Matrix commands that must have retired first.", default=0)
    after_vector: int = bits(14, "Vector commands that must have retired first.", default=0)
    after_store: int = bits(14, "Store commands that must have retired first.", default=0)
    stamp: int = bits(
        8, "The entry of `TRACE` to add to on retiring, counted from 1; or 0 for none.", default=0
    )


class Command(Record):
    """The part of a command that its engine sees."""

    ENGINE: ClassVar[Engine]

    @classmethod
    def size_bytes(cls) -> int:
        """The size in a job, header and padding included."""
        return -(-(Header.WIDTH + cls.WIDTH) // (8 * COMMAND_ALIGN_BYTES)) * COMMAND_ALIGN_BYTES

    def encode(self, header: Header) -> bytes:
        return (header.pack() | self.pack() << Header.WIDTH).to_bytes(self.size_bytes(), "little")


class Transfer(Command):
    """Rows of bytes, at any alignment, between device memory and the chip."""

    device_address: int = bits(32, "The first byte in device memory, counted from the base.")
    device_stride: int = signed_bits(32, "Bytes from one row to the next in device memory.", default=0)
    chip_address: int = bits(20, "The first byte on the chip.")
    chip_stride: int = bits(20, "Bytes from one row to the next on the chip.", default=0)
    row_bytes: int = bits(20, "Bytes in a row.", low=1)
    rows: int = bits(16, "Rows.", low=1, default=1)
    base: int = bits(3, "The word of `BASES` that is added to `device_address`, wrapping.", default=0)


class Load(Transfer):
    """Copies rows from device memory to an on-chip memory.

    In an `indexed` load, row `r` lies `OFFSETS[r]` bytes after the first byte, and `device_stride` is unused.
    An offset of `offset_limit` or more reads nothing, and ends the job with the fault `INDEX`.
    """

    ENGINE = Engine.LOAD

    space: Space = bits(3, "The memory to fill.", high=Space.OFFSETS, default=Space.SCRATCHPAD)
    indexed: bool = bits(
        1, "Each row has its own offset, so `rows` is at most `4 * bus_bytes`.", default=False
    )
    offset_limit: int = bits(32, "The least offset that an indexed load refuses.", default=0)


class Store(Transfer):
    """Copies rows from the scratchpad to device memory. It retires on the last write response."""

    ENGINE = Engine.STORE

    trace: bool = bits(1, "Reads the trace instead, once every stamp so far is in it.", default=False)


class Start(IntEnum):
    """What a `Matrix` command's sums start from."""

    ZERO = 0
    PREVIOUS = 1
    SHIFTED = 2
    """The previous sums times 256: Horner's rule over the bytes of wider integers."""


class Result(IntEnum):
    """What a `Matrix` command does with its sums."""

    KEEP = 0
    """Leaves them in the accumulators, where pixels times column groups must fit."""
    BYTES = 1
    """Adds the bias, rescales, clamps, and writes bytes."""
    TABLE = 2
    """As `BYTES`, then through the activation table."""
    WORDS = 3
    """Adds the bias and writes int32."""


class Matrix(Command):
    """Convolves a tile of the scratchpad with weights from the weight buffer. With N the bus width:

        for each group of N output channels:
          for ky, kx, and each N bytes of `depth`:      # one pass: one N x N block of weights
            for y, x:                                   # one cycle
              row    = row_start    + y * row_stride    + ky * kernel_row_stride
              column = column_start + x * column_stride + kx * kernel_column_stride + byte
              sum[y, x, channel] += input[input_address + row + column] * weight[channel, ky, kx, byte]

    An input outside `0 <= row < row_limit` and `0 <= column < column_limit` is padding, and adds nothing.
    A matrix product is the case of one row and a 1 x 1 kernel.

    With `depthwise`, a pass slides `depth` taps, `column_stride` apart, along each row: tap `t` of output `x`
    is at `column_start + (x * hop + t) * column_stride`, and channel `c` reads `c` bytes further on. A
    frugal core takes only N / 2 taps, and no `transposed` ones.

    If it is also `stacked`, a pass takes three rows of the kernel, `row_stride` apart: row `r` for output `y`
    is at `row_start + (y * row_hop + r) * row_stride`. Each has `depth` taps, at most `segment_cells`. The
    words swept along a row, `(columns - 1) * hop + tail`, must be from `segment_cells + 3` to `line_words`,
    and `hop` is 1 or 2. If that is the only pass, and its results are bytes, it needs no accumulators.
    """

    ENGINE = Engine.MATRIX

    input_address: int = bits(20, "The scratchpad address of row 0, column 0.")
    row_start: int = signed_bits(21, "The first window's offset down the input, in bytes.", default=0)
    row_limit: int = bits(20, "Row offsets from here on are padding.", default=1)
    row_stride: int = bits(20, "Bytes from one row of windows to the next.", default=0)
    kernel_row_stride: int = bits(20, "Bytes from one kernel row to the next.", default=0)
    column_start: int = signed_bits(21, "The first window's offset along a row, in bytes.", default=0)
    column_limit: int = bits(20, "Column offsets from here on are padding.")
    column_stride: int = bits(20, "Bytes from one window, or depthwise tap, to the next.")
    kernel_column_stride: int = bits(20, "Bytes from one kernel column to the next.", default=0)

    rows: int = bits(10, "Output rows. Rows times columns must fit the accumulators.", low=1, default=1)
    columns: int = bits(10, "Output columns.", low=1)
    channels: int = bits(14, "Output channels.", low=1)
    kernel_rows: int = bits(8, "Kernel rows.", low=1, default=1)
    kernel_columns: int = bits(8, "Kernel columns, or 1 where `depth` takes them all in.", low=1, default=1)
    depth: int = bits(16, "Adjacent bytes summed at each kernel position, or up to N depthwise taps.", low=1)
    depthwise: bool = bits(1, "Each output channel reads its own input channel.", default=False)
    hop: int = bits(5, "Depthwise taps from one output to the next; otherwise 1.", low=1, default=1)
    tail: int = bits(
        5, "Depthwise taps from a row's last output to the next row; otherwise 1.", low=1, default=1
    )

    weight_address: int = bits(13, "The first word of weights.")
    weight_stride: int = bits(13, "Words from one word of a pass's weights to the next.", default=1)
    weight_group_stride: int = bits(13, "Words from one group's weights to the next.", default=0)
    transposed: bool = bits(
        1, "A word holds N depths of one channel, not one depth of N channels.", default=False
    )
    parameter_address: int = bits(13, "The first word of channel parameters.", default=0)
    parameter_stride: int = bits(13, "Words from one group's parameters to the next.", default=0)

    input_signed: bool = bits(1, "Inputs are int8, not uint8.", default=True)
    input_zero: int = bits(8, "The byte that stands for an input of zero.", default=0)
    weight_signed: bool = bits(1, "Weights are int8, not uint8.", default=True)
    weight_zero: int = bits(8, "The byte that stands for a weight of zero.", default=0)

    start: Start = bits(2, "What the sums start from.", high=max(Start), default=Start.ZERO)
    result: Result = bits(2, "What becomes of the sums.")
    output_address: int = bits(20, "The scratchpad address of the first result.", default=0)
    output_row_stride: int = bits(20, "Bytes from one output row to the next.", default=0)
    output_column_stride: int = bits(20, "Bytes from one output column to the next.", default=0)
    output_zero: int = signed_bits(9, "Added after rescaling.", default=0)
    output_low: int = signed_bits(9, "The least result.", default=-128)
    output_high: int = signed_bits(9, "The greatest result.", default=127)

    paired: bool = bits(1, "Groups go two at a time, one on each array. Not with `depthwise`.", default=False)
    stacked: bool = bits(1, "A depthwise pass takes three kernel rows, by the line buffers.", default=False)
    row_hop: int = bits(2, "Stacked rows from one output row to the next; otherwise 1.", low=1, default=1)
