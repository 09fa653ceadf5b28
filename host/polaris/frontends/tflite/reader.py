"""Reads the FlatBuffer of a `.tflite` file, trusting nothing in it."""

import inspect
import math
import re
import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import tflite
from numpy.typing import NDArray

from polaris._errors import InvalidError, NotSupportedError, PolarisError
from polaris.frontends.limits import MAX_ELEMENTS, MAX_OPERATORS, MAX_TENSORS
from polaris.frontends.tflite import encodings
from polaris.frontends.tflite.subgraph import Operator, Signature, Subgraph, Tensor

MAX_SUBGRAPHS = 1024
MAX_OPERANDS = 1024
_MAX_RANK = 8
_MAX_NAME_BYTES = 1 << 16


def _names(enum: Any) -> dict[int, str]:
    return {value: name for name, value in vars(enum).items() if not name.startswith("_")}


# The schema has grown since the `tflite` package was generated from it.
_TYPES = _names(tflite.TensorType) | {19: "INT2", 20: "UINT4", 21: "FLOAT8_E4M3FN", 22: "FLOAT8_E5M2"}
_OPERATORS = _names(tflite.BuiltinOperator) | {209: "STABLEHLO_CASE"}
_OPTIONS = _names(tflite.BuiltinOptions)
_OPTIONS_2 = _names(tflite.BuiltinOptions2)
_NUMPY_TYPE = re.compile(r"bool|float(16|32|64)|u?int(8|16|32|64)")

_BUILTIN_CODE_SLOT = 10
"""Of `OperatorCode`. The package's accessor gives `deprecated_builtin_code` for any code under 127."""
_EXTERNAL_BUFFER_SLOT = 24
"""Of `Tensor`. The package has no accessor."""


def parse(contents: bytes, name: str) -> tuple[list[Subgraph], list[Signature], dict[str, bytes]]:
    """The subgraphs, signatures and metadata."""
    try:
        return _Reader(contents).parts()
    except InvalidError as error:
        raise InvalidError(f"{name} is truncated or damaged: {error}") from None
    except PolarisError:
        raise
    except (struct.error, ValueError, TypeError, IndexError, OverflowError) as error:
        raise InvalidError(
            f"{name} is truncated or damaged: it points outside its {len(contents):,} bytes"
        ) from error


class _Reader:
    def __init__(self, contents: bytes) -> None:
        self._contents = contents
        self._model: Any = tflite.Model.GetRootAs(contents, 0)

    def parts(self) -> tuple[list[Subgraph], list[Signature], dict[str, bytes]]:
        if self._contents[4:8] != b"TFL3":
            raise InvalidError("it lacks the identifier TFL3")
        if self._model.Version() != 3:
            raise NotSupportedError(f"the model's schema version is {self._model.Version()}; only 3 is known")
        metadata = {
            _text(entry.Name()): self._buffer(entry.Buffer()).tobytes()
            for entry in self._tables(self._model, "Metadata", "entries of metadata", 64)
        }
        if "COMPRESSION_METADATA" in metadata:
            raise NotSupportedError("the model has TFLite Micro's compressed tensors; use the original file")
        tables = self._tables(self._model, "Subgraphs", "subgraphs", MAX_SUBGRAPHS)
        self._count("tensors", sum(table.TensorsLength() for table in tables), MAX_TENSORS)
        self._count("operators", sum(table.OperatorsLength() for table in tables), MAX_OPERATORS)
        subgraphs = list(map(self._subgraph, tables))
        if not subgraphs:
            raise InvalidError("it has no graph")
        tables = self._tables(self._model, "SignatureDefs", "signatures", MAX_SUBGRAPHS)
        signatures = [self._signature(table, subgraphs) for table in tables]
        if not (signatures[0].subgraph if signatures else subgraphs[0]).outputs:
            raise InvalidError("it has no outputs")
        return subgraphs, signatures, metadata

    def _count(self, what: str, count: int, most: int) -> None:
        if 4 * count > len(self._contents):
            raise InvalidError(f"it claims {count:,} {what}, which is more than it has room for")
        if count > most:
            raise NotSupportedError(f"the model has {count:,} {what}, and the limit is {most:,}")

    def _tables(self, parent: Any, field: str, what: str, most: int) -> list[Any]:
        count = getattr(parent, f"{field}Length")()
        self._count(what, count, most)
        return list(map(getattr(parent, field), range(count)))

    def _pick(self, tensors: Sequence[Tensor], vector: Any) -> list[Tensor | None]:
        self._count("tensors in one list of inputs or outputs", len(_vector(vector)), MAX_OPERANDS)
        return [
            None if index == -1 else _item(tensors, index, "tensor") for index in _vector(vector).tolist()
        ]

    def _subgraph(self, table: Any) -> Subgraph:
        fed = set(_vector(table.InputsAsNumpy())[:MAX_OPERANDS].tolist())
        tensors = [self._tensor(at, table.Tensors(at), at in fed) for at in range(table.TensorsLength())]
        operators = [
            self._operator(at, table.Operators(at), tensors) for at in range(table.OperatorsLength())
        ]
        inputs, outputs = (
            list(filter(None, self._pick(tensors, vector)))
            for vector in (table.InputsAsNumpy(), table.OutputsAsNumpy())
        )
        if len(set(inputs)) != len(inputs):
            raise InvalidError("it lists an input twice")
        known = {*inputs, *(tensor for tensor in tensors if tensor.data is not None)}
        for operator in operators:
            for tensor in operator.outputs:
                if tensor in known or tensor in operator.inputs:
                    raise InvalidError(f"{operator} writes {tensor}, which has a value already")
                known.add(tensor)
        return Subgraph(tensors, operators, inputs, outputs)

    def _signature(self, table: Any, subgraphs: Sequence[Subgraph]) -> Signature:
        subgraph = _item(subgraphs, table.SubgraphIndex(), "subgraph")
        inputs, outputs = (
            {
                _item(subgraph.tensors, entry.TensorIndex(), "tensor"): _text(entry.Name())
                for entry in self._tables(table, field, "tensors in a signature", MAX_OPERANDS)
            }
            for field in ("Inputs", "Outputs")
        )
        return Signature(_text(table.SignatureKey()), subgraph, inputs, outputs)

    def _tensor(self, index: int, table: Any, is_input: bool) -> Tensor:
        self._count(f"axes in tensor {index}", table.ShapeLength(), _MAX_RANK)
        stored = _vector(table.ShapeAsNumpy()).tolist()
        if min(stored, default=0) < -1:
            raise InvalidError(f"tensor {index} has the shape {stored}")
        marked = _vector(table.ShapeSignatureAsNumpy())[: len(stored)].tolist() or stored
        shape = tuple(map(abs, stored))
        type_name = _TYPES.get(table.Type(), f"type {table.Type()}").lower()
        fields: dict[str, Any] = {}
        if (quantization := table.Quantization()) is not None:
            if quantization.DetailsType():
                type_name = f"{type_name} with scales for blocks"
            elif quantization.ScaleLength():
                zero_points = _vector(quantization.ZeroPointAsNumpy())
                fields["scales"] = quantization.ScaleAsNumpy()
                fields["zero_points"] = zero_points if zero_points.size else np.zeros(1, np.int64)
                fields["scale_axis"] = quantization.QuantizedDimension()
        if _word(table, _EXTERNAL_BUFFER_SLOT):
            raise NotSupportedError("the model keeps weights in another file; export it as a single file")
        dtype = np.dtype(type_name if _NUMPY_TYPE.fullmatch(type_name) else "V1")
        data = None if is_input else self._values(index, table, shape, type_name, dtype)
        if data is not None and type_name == "int4":
            type_name, dtype = "int8", data.dtype
        return Tensor(
            index,
            _text(table.Name()),
            shape,
            dtype,
            type_name,
            free_axes=tuple(axis for axis, count in enumerate(marked) if count < 0),
            data=data,
            is_variable=bool(table.IsVariable()),
            **fields,
        )

    def _values(
        self, index: int, table: Any, shape: tuple[int, ...], type_name: str, dtype: np.dtype
    ) -> NDArray[Any] | None:
        raw, size, sparsity = self._buffer(table.Buffer()), math.prod(shape), table.Sparsity()
        if not raw.size and sparsity is None:
            return None
        if type_name == "int4":
            values = encodings.unpack_nibbles(raw)
        elif dtype.kind == "V":
            return raw
        else:
            values = raw[: raw.size - raw.size % dtype.itemsize].view(dtype)
        if sparsity is not None:
            if size > MAX_ELEMENTS:
                raise NotSupportedError(f"tensor {index} has the shape {shape}: the limit is 2**30 elements")
            return encodings.densify(values, shape, sparsity)
        if values.size < size:
            raise InvalidError(f"tensor {index} needs {size:,} values, but has {values.size:,}")
        return values[:size].reshape(shape)

    def _buffer(self, index: int) -> NDArray[np.uint8]:
        if index == 0:
            return np.zeros(0, np.uint8)
        if index >= self._model.BuffersLength():
            raise InvalidError(f"it uses buffer {index}, but has {self._model.BuffersLength()}")
        buffer = self._model.Buffers(index)
        if buffer.Offset() > 1:  # Newer converters can put the data after the FlatBuffer.
            return np.frombuffer(self._contents, np.uint8, buffer.Size(), buffer.Offset())
        return _vector(buffer.DataAsNumpy()).view(np.uint8)

    def _operator(self, index: int, table: Any, tensors: Sequence[Tensor]) -> Operator:
        if table.OpcodeIndex() >= self._model.OperatorCodesLength():
            raise InvalidError(f"operator {index} has no entry in the table of opcodes")
        code = self._model.OperatorCodes(table.OpcodeIndex())
        number = max(_word(code, _BUILTIN_CODE_SLOT), code.DeprecatedBuiltinCode())  # Writers fill either.
        name, custom_options = _OPERATORS.get(number, f"BUILTIN_{number}"), None
        if name == "CUSTOM":
            name, custom_options = _text(code.CustomCode())[:100], self._custom_options(table)
            if name in _OPERATORS.values() or not name.isidentifier():
                name = f"CUSTOM {name!r}"
        options = _options(_OPTIONS.get(table.BuiltinOptionsType()), table.BuiltinOptions())
        options |= _options(_OPTIONS_2.get(table.BuiltinOptions2Type()), table.BuiltinOptions2())
        inputs, outputs, intermediates = (
            self._pick(tensors, vector)
            for vector in (table.InputsAsNumpy(), table.OutputsAsNumpy(), table.IntermediatesAsNumpy())
        )
        return Operator(
            index,
            name,
            tuple(inputs),
            tuple(filter(None, outputs)),
            options,
            tuple(filter(None, intermediates)),
            custom_options,
        )

    def _custom_options(self, table: Any) -> bytes:
        if (start := table.LargeCustomOptionsOffset()) > 1:
            return self._contents[start : start + table.LargeCustomOptionsSize()]
        return _vector(table.CustomOptionsAsNumpy()).tobytes()


def _item(items: Sequence[Any], index: int, what: str) -> Any:
    if not 0 <= index < len(items):
        raise InvalidError(f"it uses {what} {index}, but has {len(items)}")
    return items[index]


def _word(table: Any, slot: int) -> int:
    """An int32 field, by the place of its entry in the table's vtable."""
    raw = table._tab
    offset = raw.Offset(slot)
    return struct.unpack_from("<i", raw.Bytes, raw.Pos + offset)[0] if offset else 0


def _text(stored: bytes | None) -> str:
    return (stored or b"")[:_MAX_NAME_BYTES].decode(errors="replace")


def _vector(values: Any) -> NDArray[Any]:
    """The schema's accessors give 0 for a vector that is absent."""
    return values if isinstance(values, np.ndarray) else np.zeros(0, np.int32)


def _options(kind: str | None, stored: Any) -> dict[str, Any]:
    table = getattr(tflite, kind or "", None)
    if table is None or stored is None:
        return {}
    reader = table()
    reader.Init(stored.Bytes, stored.Pos)
    return {field: get(reader) for field, get in _fields(table).items()}


@cache
def _fields(table: type) -> dict[str, Callable[[Any], Any]]:
    """The accessors of an options table, by the names in the schema."""
    fields: dict[str, Callable[[Any], Any]] = {}
    for name, get in vars(table).items():
        if inspect.isfunction(get) and get.__code__.co_argcount == 1:
            field = re.sub(r"(?<!^)(?=[A-Z])", "_", name.removesuffix("AsNumpy")).lower()
            if name.endswith("AsNumpy"):
                fields[field] = lambda reader, get=get: _vector(get(reader))[:MAX_OPERANDS].tolist()
            elif not name.endswith(("Length", "IsNone")):
                fields[field] = get
    return fields
