"""Brings the matrix engine its weights, channel parameters and activation table."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polaris.compiler.allocator import round_up
from polaris.compiler.codegen.matrix.convolution import Convolution, Piece
from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.transfer import transfer
from polaris.compiler.view import Span, View
from polaris.ir.requantization import quantize_multipliers
from polaris.isa import Space
from polaris.isa.commands import PARAMETER_WORDS

_MAX_EXPONENT = 31


class Block(NamedTuple):
    """Weights on the chip, with the fields of a `Matrix` command that find them."""

    span: Span
    fields: dict[str, Any]


class WeightLoader:
    """Loads blocks of one convolution's weights, each followed by its channels' parameters."""

    def __init__(self, program: Program, layer: Convolution, *, packs_taps: bool) -> None:
        self._program, self._layer, self._packs_taps = program, layer, packs_taps
        self._side = program.config.bus_bytes
        self._parameters = _parameters(layer, self._side)
        self._packed: dict[tuple[int, range, Piece], View] = {}

    def fetch(self, limb: int, channels: range, piece: Piece) -> Block:
        """Loads a block, unless it is still there."""
        side, ring = self._side, self._program.weights
        w = self._layer.weights[limb].data[tuple(slice(r.start, r.stop) for r in (channels, *piece))]
        groups = round_up(len(channels), side) // side
        strides, words, fields = self._lay_out(w, groups)

        size_bytes = (words + groups * PARAMETER_WORDS) * side
        key, parameters = (limb, channels, piece), self._parameters[channels.start // side :][:groups].ravel()
        if not isinstance(w, View) and key not in self._packed:
            self._packed[key] = self._program.constant(np.append(_in_groups(w, side), parameters))
        # Constants are known by their contents, so that a layer's next band finds them.
        is_constant = key in self._packed and not isinstance(self._layer.bias, View)
        contents = self._packed[key] if is_constant else (self, key)
        address = ring.find(contents)
        if address is None:
            address = ring.take(size_bytes, contents)
            block = View.packed(Space.WEIGHTS, address, [size_bytes], np.uint8)
            if isinstance(w, View):
                order = (1, 2, 3, 0) if w.strides[0] == 1 else (0, 1, 2, 3)
                on_chip = View(Space.WEIGHTS, address, w.shape, strides, w.dtype)
                transfer(self._program, w.transpose(order), on_chip.transpose(order))
                transfer(self._program, self._program.constant(parameters), block[words * side :])
            else:
                transfer(self._program, self._packed[key], block)
            self._load_bias(channels, block[words * side :])

        fields |= {"weight_address": address // side, "parameter_address": address // side + words}
        return Block(
            Span(Space.WEIGHTS, address, address + size_bytes), fields | {"parameter_stride": PARAMETER_WORDS}
        )

    def _lay_out(self, w: View | NDArray[Any], groups: int) -> tuple[tuple[int, ...], int, dict[str, Any]]:
        """The strides that an array on the device takes on the chip, its words, and how to walk them."""
        side, (_, rows, columns, depth) = self._side, w.shape
        taps = rows * columns * depth
        if not isinstance(w, View):
            return (), groups * taps, {"weight_group_stride": taps}
        if w.strides[0] == 1:
            pitch = groups * side
            strides = 1, columns * depth * pitch, depth * pitch, pitch
            return strides, groups * taps, {"weight_stride": groups, "weight_group_stride": 1}
        column = depth if self._packs_taps else round_up(depth, side)
        row = round_up(columns * column, side)
        words = rows * row // side
        fields = {"transposed": True, "weight_stride": words, "weight_group_stride": words * side}
        return (rows * row, row, column, 1), groups * words * side, fields

    def _load_bias(self, channels: range, parameters: View) -> None:
        """Writes a bias that is on the device over the zeros that stand for it."""
        if not isinstance(bias := self._layer.bias, View):
            return
        side, whole = self._side, len(channels) // self._side
        bias = bias[channels.start : channels.stop]
        slots = View(
            Space.WEIGHTS, parameters.address, (whole + 1, side), (PARAMETER_WORDS * side, 4), bias.dtype
        )
        rows = replace(bias, shape=(whole, side), strides=(side * bias.strides[0], bias.strides[0]))
        transfer(self._program, rows, slots[:whole])
        transfer(self._program, bias[whole * side :], slots[whole, : len(channels) % side])


def load_table(program: Program, table: NDArray[Any] | None) -> list[Span]:
    """Loads an activation table, unless it is still there, and says what a command that uses it reads."""
    if table is None:
        return []
    words = np.repeat(table.view(np.uint8), program.config.bus_bytes)
    on_chip = View.packed(Space.ACTIVATION_TABLE, 0, words.shape, np.uint8)
    if (source := program.constant(words)) != program.activation_table:
        transfer(program, source, on_chip)
        program.activation_table = source
    return [on_chip.span]


def _in_groups(w: NDArray[Any], side: int) -> NDArray[np.uint8]:
    """For each group of channels, a word for each tap."""
    padded = np.zeros((round_up(len(w), side), w[0].size), np.uint8)
    padded[: len(w)] = w.reshape(len(w), -1).view(np.uint8)
    return padded.reshape(-1, side, padded.shape[1]).transpose(0, 2, 1).ravel()


def _parameters(layer: Convolution, side: int) -> NDArray[np.uint8]:
    """A row of `PARAMETER_WORDS` for each group of channels."""
    channels = layer.out.shape[3]
    biases, multipliers, exponents = (np.zeros(round_up(channels, side), t) for t in ("<i4", "<i4", "i1"))
    if isinstance(layer.bias, np.ndarray):
        biases[:channels] = layer.bias
    if layer.requantization.rescale is not None:
        fractions, powers = quantize_multipliers(np.ravel(layer.requantization.rescale))
        fits = powers <= _MAX_EXPONENT  # A left shift wraps, so one past the word leaves nothing.
        multipliers[:channels], exponents[:channels] = fractions * fits, powers * fits
    return np.hstack([array.reshape(-1, side).view(np.uint8) for array in (biases, multipliers, exponents)])
