"""What the blocks of the matrix engine say to one another. N is the side of the array."""

from amaranth import Shape, signed
from amaranth.hdl import ShapeLike
from amaranth.lib.data import ArrayLayout, StructLayout

from polaris.isa import Config, Matrix
from polaris_hw.ports import layout_of

OPERAND = signed(9)
"""A byte less its zero point."""

ZERO_POINT = StructLayout({"byte": 8, "signed": 1})


def _as_in_command(*names: str) -> dict:
    return {name: layout_of(Matrix)[name].shape for name in names}


def _optional(present: bool, **shapes: ShapeLike) -> dict[str, ShapeLike]:
    return shapes if present else dict.fromkeys(shapes, 0)


def offset_shape(config: Config) -> Shape:
    """Offsets into the input reach past both its ends, into the padding."""
    return signed(config.address_bits + 2)


def weight_address_bits(config: Config) -> int:
    return (config.weight_bytes // config.bus_bytes - 1).bit_length()


def sum_shape(terms: int) -> Shape:
    """Operands lie within -255 to 255."""
    return signed((terms * 255 * 255).bit_length() + 1)


def pass_layout(config: Config) -> StructLayout:
    """A block of weights for each array, and the sweep over all output pixels that uses them.

    The fields of a feature that the configuration lacks have no bits, and so read as 0.
    """
    address, word = config.address_bits, weight_address_bits(config)
    return StructLayout(
        {
            "input_address": address,
            "row_start": offset_shape(config),
            "row_limit": address + 1,
            "row_stride": address,
            "column_start": offset_shape(config),
            "column_limit": address + 1,
            "column_stride": address,
            **_as_in_command("rows", "columns", "hop", "tail", "depthwise", "transposed", "start"),
            "last_tail": layout_of(Matrix)["tail"].shape,
            "depth": range(config.bus_bytes + 1),
            "input_zero": ZERO_POINT,
            "weight_zero": ZERO_POINT,
            "group_weight_address": word,
            "weight_stride": word,
            "parameter_address": word,
            **_optional(config.arrays > 1, paired=1, weight_group_stride=word, parameter_stride=word),
            **_optional(
                config.line_words > 0,
                stacked=1,
                rows_between=range(Matrix.highest("row_hop")),
                line_delay=range(config.line_words),
            ),
            "opens_command": 1,
            "opens_group": 1,
            "closes_group": 1,
        }
    )


def tag_layout(config: Config) -> StructLayout:
    """Goes beside a pixel through the array, and tells the accumulators what to do with its sums."""
    return StructLayout(
        {
            "row": range(config.accumulator_rows),
            **_as_in_command("start"),
            "finished": 1,
            "ends_row": 1,
            "ends_group": 1,
        }
    )


def sums_layout(config: Config) -> StructLayout:
    """One pixel's finished sums."""
    sums = ArrayLayout(signed(32), config.array_columns)
    return StructLayout({"sums": sums, "ends_row": 1, "ends_group": 1})


def parameters_layout(config: Config) -> ArrayLayout:
    """For each array, its group's channel parameters, as they lie in the weight buffer."""
    words, exponents = ArrayLayout(signed(32), config.bus_bytes), ArrayLayout(signed(8), config.bus_bytes)
    group = StructLayout({"biases": words, "multipliers": words, "exponents": exponents})
    return ArrayLayout(group, config.arrays)


def group_layout(config: Config) -> StructLayout:
    """Where the results of a group go, and in what form. From the arrays on, a pair counts as one group."""
    address = config.address_bits
    return StructLayout(
        {
            "address": address,
            "row_stride": address,
            "column_stride": address,
            "last_channel": range(config.array_columns),
            **_as_in_command("result", "output_zero", "output_low", "output_high"),
            "closes_command": 1,
        }
    )
