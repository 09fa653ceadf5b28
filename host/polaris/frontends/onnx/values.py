"""What a tensor of the file stands for while it is translated.

ONNX writes a quantized layer as float arithmetic, between a `DequantizeLinear` and a `QuantizeLinear`:

    bytes -> DequantizeLinear -> Conv -> Relu -> Reshape -> QuantizeLinear -> bytes

No pattern is searched for. Instead a float value remembers what it is made of. The first result here is
`Dequantized`, so `Conv` can take its bytes. The convolution's result has an *integer form*: given a scale,
it can give itself as bytes, with no floats on the way. `Relu` and `Reshape` hand that on, and
`QuantizeLinear` asks for it. A float node that nothing asks for never reaches the graph.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from polaris import ir
from polaris._check import DTYPES
from polaris._errors import NotSupportedError
from polaris._quant import Quant
from polaris.ir import Node
from polaris.ir.expression import formula as f
from polaris.ir.layer import current_layer
from polaris.ir.operators import Convert

IntegerForm = Callable[[Quant], Node | None]
"""Gives a value as the bytes of a quantized type, or None for a type that it cannot reach in integers."""

TYPES = (*DTYPES, np.dtype(np.int64))
"""What a tensor that is computed on the device may be."""

HELD_AS = {"int64": "i4", "uint16": "i4", "int4": "i1", "uint4": "u1"}
"""Types that the device lacks. All but the first only go from a quantizer to a dequantizer."""


def held_type(dtype: np.dtype) -> np.dtype:
    held = np.dtype(HELD_AS.get(dtype.name, dtype))
    if held not in DTYPES:
        raise NotSupportedError(f"on {type_name(dtype)}")
    return held


def type_name(dtype: np.dtype) -> str:
    return {"O": "strings", "U": "strings"}.get(dtype.kind, "a sequence" if dtype == "V0" else dtype.name)


class Table(NamedTuple):
    """A function of one byte: `entries[argument]`, where a negative int8 counts from the end."""

    argument: Node
    entries: NDArray[Any]


class Value:
    """A tensor, with the file's type. Nodes that it builds later get the label under which it was made."""

    def __init__(self, shape: Sequence[int], dtype: DTypeLike) -> None:
        self.shape, self.dtype = tuple(shape), np.dtype(dtype)
        self._layer = current_layer.get()
        self._quantized: dict[Quant, Node] = {}

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape, dtype=object))

    @property
    def is_known(self) -> bool:
        """Whether it is the same in every call."""
        return False

    @property
    def has_integer_form(self) -> bool:
        return False

    @property
    def table(self) -> Table | None:
        return None

    @cached_property
    def data(self) -> NDArray[Any]:
        raise NotSupportedError("with an input that must be known when compiling, but is computed")

    @cached_property
    def node(self) -> Node:
        """The value as the device holds it."""
        held = held_type(self.dtype)
        narrow = self.data.astype(held, copy=False)
        if self.dtype == np.int64 and not np.array_equal(narrow, self.data):
            raise NotSupportedError("with an int64 constant that does not fit 32 bits")
        return ir.constant(narrow)

    def quantized(self, quant: Quant) -> Node:
        """The value in `quant`, which is a type of bytes with one scale."""
        if quant not in self._quantized:
            with ir.labelled(self._layer):
                direct = self._in_integers(quant)
            self._quantized[quant] = direct or ir.quantize(self.node, quant, ties_to_even=True)
        return self._quantized[quant]

    def _in_integers(self, quant: Quant) -> Node | None:
        if self.is_known:
            return ir.constant(quantize(self.data, quant))
        if table := self.table:
            return ir.table(table.argument, quantize(table.entries, quant))
        return None


class Known(Value):
    def __init__(self, data: NDArray[Any]) -> None:
        super().__init__(data.shape, data.dtype)
        self.data = data

    @property
    def is_known(self) -> bool:
        return True


class Computed(Value):
    def __init__(self, node: Node, dtype: DTypeLike, integer_form: IntegerForm | None = None) -> None:
        super().__init__(node.shape, dtype)
        self.node, self._integer_form = node, integer_form

    @property
    def has_integer_form(self) -> bool:
        return self._integer_form is not None

    def _in_integers(self, quant: Quant) -> Node | None:
        return self._integer_form(quant) if self._integer_form else None


class Tabled(Value):
    """Floats that each depend on one byte, such as an activation of dequantized bytes."""

    def __init__(self, table: Table) -> None:
        super().__init__(table.argument.shape, table.entries.dtype)
        self.node, self._table = ir.table(*table), table

    @property
    def has_integer_form(self) -> bool:
        return True

    @property
    def table(self) -> Table | None:
        return self._table


class Dequantized(Value):
    """`(stored - zero) * scale`. Those two are constants that broadcast, made `compact`."""

    def __init__(self, stored: Node, scale: NDArray[Any], zero: NDArray[Any], dtype: DTypeLike) -> None:
        super().__init__(stored.shape, dtype)
        self.stored = stored
        self.scale = compact(scale.astype(np.float32, copy=False), stored.ndim)
        self.zero = compact(zero.astype(np.int32, copy=False), stored.ndim)

    @property
    def is_known(self) -> bool:
        return self.stored.data is not None

    @property
    def has_integer_form(self) -> bool:
        return self.quant is not None

    @property
    def is_bytes(self) -> bool:
        """Whether it is stored in bytes, with scales that are positive and finite."""
        return self.stored.dtype.itemsize == 1 and bool(np.all((self.scale > 0) & np.isfinite(self.scale)))

    @cached_property
    def quant(self) -> Quant | None:
        """The type of bytes that have one scale and one zero point."""
        if not self.is_bytes or self.scale.size != 1 or self.zero.size != 1:
            return None
        return Quant(self.scale.item(), self.zero.item(), self.stored.dtype)

    @property
    def table(self) -> Table | None:
        if not self.quant:
            return None
        codes = np.arange(256).astype(self.stored.dtype)
        return Table(self.stored, self.quant.dequantize(codes).astype(self.dtype))

    @cached_property
    def data(self) -> NDArray[Any]:
        if self.stored.data is None:
            return super().data
        return np.asarray((self.stored.data - self.zero).astype(np.float32) * self.scale, self.dtype)

    @cached_property
    def node(self) -> Node:
        if self.is_known:
            return ir.constant(self.data)
        with ir.labelled(self._layer):
            if self.quant and self.dtype == np.float32:
                return ir.dequantize(self.stored, self.quant)
            return dequantize(self.stored, ir.constant(self.scale), ir.constant(self.zero), self.dtype)

    def _in_integers(self, quant: Quant) -> Node | None:
        return self.stored if quant == self.quant else super()._in_integers(quant)


def quant_of(x: Value) -> Quant | None:
    """The type of a value that is dequantized from bytes with one scale."""
    return x.quant if isinstance(x, Dequantized) else None


def stored(x: Value) -> Node:
    """The integers of a value that is dequantized."""
    assert isinstance(x, Dequantized)
    return x.stored


def quantize(real: NDArray[Any], quant: Quant) -> NDArray[Any]:
    """On the host. A NaN gives the zero point, as it does on the device."""
    return Convert(quant, ties_to_even=True).of_array(np.where(np.isnan(real), np.zeros_like(real), real))


def dequantize(integers: Node, scale: Node, zero: Node, dtype: DTypeLike) -> Node:
    return ir.elementwise(
        lambda q, step, offset: f.to_float(q - offset) * step, [integers, scale, zero], dtype
    )


def compact(array: NDArray[Any], rank: int) -> NDArray[Any]:
    """`array` with `rank` axes, of which each that it does not vary along has one element."""
    array = array.reshape((1,) * (rank - array.ndim) + array.shape)
    for repeats_only in (True, False):
        for axis in range(rank):
            first = array[(*[slice(None)] * axis, slice(1))]
            if not array.strides[axis] if repeats_only else np.all(array == first):
                array = first
    return array


def moved(move: Callable[..., Node], *values: Value) -> Value:
    """`move` of the values' nodes, for a move that only places or chooses among their elements.

    Such a move commutes with quantizing, so it is done on bytes wherever they are to be had.
    """
    first = values[0]
    if isinstance(first, Dequantized) and first.quant and all(quant_of(x) == first.quant for x in values):
        return Dequantized(
            move(*map(stored, values)), first.scale.ravel()[0], first.zero.ravel()[0], first.dtype
        )
    if isinstance(first, Dequantized) and first.is_known and len(values) == 1:
        spread = (ir.constant(np.broadcast_to(x, first.shape)) for x in (first.scale, first.zero))
        scale, zero = (move(x).data for x in spread)
        if scale is not None and zero is not None:
            return Dequantized(move(first.stored), scale, zero, first.dtype)

    def integer_form(quant: Quant) -> Node:
        return move(*(x.quantized(quant) for x in values))

    node = move(*(x.node for x in values))
    if node.data is not None:
        return Known(node.data.astype(first.dtype, copy=False))
    return Computed(node, first.dtype, integer_form if any(x.has_integer_form for x in values) else None)
