"""Reads a `.tflite` file, trusting nothing in it."""

import inspect
import math
import os
import re
import struct
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import tflite
from numpy.typing import NDArray

from polaris._errors import InvalidError, NotSupportedError, PolarisError
from polaris._model.graph import Graph, Operator, Tensor

Source = str | os.PathLike[str] | bytes | bytearray | memoryview

MAX_FILE_BYTES = 1 << 31
MAX_OPERATORS = 10_000
MAX_TENSORS = 40_000
MAX_OPERANDS = 1024
_MAX_RANK = 8
_MAX_NAME_BYTES = 1 << 16


def _names(enum: Any) -> dict[int, str]:
    return {value: name for name, value in vars(enum).items() if not name.startswith("_")}


_TYPES = _names(tflite.TensorType)
_OPERATORS = _names(tflite.BuiltinOperator)
_OPTIONS = _names(tflite.BuiltinOptions)
_NUMPY_TYPE = re.compile(r"bool|float(16|32|64)|u?int(8|16|32|64)")

_CONVERT = "convert it to a full-int8 .tflite first"
_OTHER_FORMATS = {
    rb"\x89HDF": f"a Keras HDF5 file; {_CONVERT}",
    rb"PK\x03\x04": f"a ZIP archive, such as a .keras, PyTorch or .npz file; {_CONVERT}",
    rb"\x80[\x02-\x05]": f"a Python pickle, such as a PyTorch checkpoint; {_CONVERT}",
    rb"\x08\x01\x12": f"a TensorFlow SavedModel; {_CONVERT}",
    rb"\x08[\x02-\x20][\x12\x1a\x22\x28\x32\x3a\x42]": f"an ONNX model; {_CONVERT}",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x1f\x8b": "compressed with gzip; unpack it first",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the file with `git lfs pull`",
    rb"(?i)\s*<(!doctype|html)": "a web page; download the raw file",
    rb"\Z": "empty",
}


def load(source: Source) -> bytes:
    """The contents of a model that is given by its path or as bytes."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if not isinstance(source, str | os.PathLike):
        raise InvalidError(f"model must be a path or bytes, not {type(source).__name__}")
    path = Path(source)
    try:
        if path.is_dir():
            raise InvalidError(f"{path} is a folder, not a .tflite file; for a SavedModel, {_CONVERT}")
        with path.open("rb") as file:
            _check_format(file.read(64), str(path))
            if path.stat().st_size > MAX_FILE_BYTES:
                raise NotSupportedError(f"{path} is too large: a model may have up to 2 GiB")
        return path.read_bytes()
    except OSError as error:
        raise InvalidError(f"cannot read the model {path}: {error.strerror}") from error


def read(source: Source) -> Graph:
    """The main graph of a model, in which each tensor is written at most once."""
    contents = load(source)
    name = str(source) if isinstance(source, str | os.PathLike) else "the model"
    _check_format(contents[:64], name)
    try:
        graph = _Reader(contents).graph()
        _check_order(graph)
    except InvalidError as error:
        raise InvalidError(f"{name} is truncated or damaged: {error}") from None
    except PolarisError:
        raise
    except (struct.error, ValueError, TypeError, IndexError, OverflowError) as error:
        raise InvalidError(
            f"{name} is truncated or damaged: it points outside its {len(contents):,} bytes"
        ) from error
    return graph


def _check_format(start: bytes, name: str) -> None:
    if start[4:8] == b"TFL3":
        return
    for pattern, kind in _OTHER_FORMATS.items():
        if re.match(pattern, start):
            raise InvalidError(f"{name} is not a .tflite model: it is {kind}")
    raise InvalidError(f"{name} is not a .tflite model, or is damaged: it lacks the identifier TFL3")


def _check_order(graph: Graph) -> None:
    known = {*graph.inputs, *(tensor for tensor in graph.tensors if tensor.data is not None)}
    for operator in graph.operators:
        for tensor in operator.outputs:
            if tensor in known or tensor in operator.inputs:
                raise InvalidError(f"{operator} writes {tensor}, which has a value already")
            known.add(tensor)
        if not operator.outputs and not operator.inputs:
            raise InvalidError(f"{operator} has no inputs and no outputs")
    for tensor in graph.tensors:
        if tensor.size == 0 and tensor not in known:  # The file cannot tell an empty constant from none.
            tensor.data = np.zeros(tensor.shape, tensor.dtype)
    if len(set(graph.inputs)) != len(graph.inputs):
        raise InvalidError("it lists an input twice")
    if not graph.outputs:
        raise InvalidError("it has no outputs")


def _vector(values: Any) -> NDArray[Any]:
    """The schema's accessors give 0 for a vector that is absent."""
    return values if isinstance(values, np.ndarray) else np.zeros(0, np.int32)


def _within(what: str, count: int, most: int) -> range:
    if count > most:
        raise NotSupportedError(f"the model has {count:,} {what}, and the limit is {most:,}")
    return range(count)


@cache
def _option_fields(table: type) -> dict[str, Callable[[Any], Any]]:
    """The accessors of an options table, by the names in the schema."""
    return {
        re.sub(r"(?<!^)(?=[A-Z])", "_", name.removesuffix("AsNumpy")).lower(): member
        for name, member in vars(table).items()
        if inspect.isfunction(member) and member.__code__.co_argcount == 1
    }


class _Reader:
    def __init__(self, contents: bytes) -> None:
        self._contents = contents
        self._model: Any = tflite.Model.GetRootAs(contents, 0)
        self._tensors: list[Tensor] = []

    def graph(self) -> Graph:
        if self._model.Version() != 3:
            raise InvalidError(f"its schema version is {self._model.Version()}, not 3")
        if not self._model.SubgraphsLength():
            raise InvalidError("it has no graph")
        main = self._model.Subgraphs(0)
        if 4 * max(main.TensorsLength(), main.OperatorsLength()) > len(self._contents):
            raise InvalidError("its graph is larger than the file")
        tensors = _within("tensors", main.TensorsLength(), MAX_TENSORS)
        operators = _within("operators", main.OperatorsLength(), MAX_OPERATORS)
        self._tensors = [self._tensor(index, main.Tensors(index)) for index in tensors]
        inputs = self._pick(main.InputsAsNumpy())
        for tensor in inputs:
            tensor.data = None
        return Graph(
            self._tensors,
            [self._operator(index, main.Operators(index)) for index in operators],
            inputs,
            self._pick(main.OutputsAsNumpy()),
        )

    def _pick(self, vector: Any) -> list[Tensor]:
        _within("tensors in one list of inputs or outputs", len(_vector(vector)), MAX_OPERANDS)
        indices = [index for index in _vector(vector).tolist() if index != -1]
        for index in indices:
            if not 0 <= index < len(self._tensors):
                raise InvalidError(f"it uses tensor {index}, but has {len(self._tensors)}")
        return [self._tensors[index] for index in indices]

    def _tensor(self, index: int, table: Any) -> Tensor:
        type_name = _TYPES.get(table.Type(), f"type {table.Type()}").lower()
        shape = _vector(table.ShapeAsNumpy())
        _within(f"axes in tensor {index}", len(shape), _MAX_RANK)
        if (shape < 0).any():
            raise InvalidError(f"tensor {index} has the shape {shape.tolist()}")
        if table.Sparsity() is not None:
            type_name = f"sparse {type_name}"
        tensor = Tensor(
            index,
            (table.Name() or b"")[:_MAX_NAME_BYTES].decode(errors="replace"),
            tuple(shape.tolist()),
            np.dtype(type_name if _NUMPY_TYPE.fullmatch(type_name) else "V1"),
            type_name,
            dynamic=bool((_vector(table.ShapeSignatureAsNumpy())[:_MAX_RANK] < 0).any()),
        )
        if (quantization := table.Quantization()) is not None and quantization.ScaleLength():
            tensor.scales = quantization.ScaleAsNumpy()
            zero_points = _vector(quantization.ZeroPointAsNumpy())
            tensor.zero_points = zero_points if zero_points.size else np.zeros(1, np.int64)
            tensor.scale_axis = quantization.QuantizedDimension()
        data = self._buffer(table.Buffer())
        if data.size and tensor.dtype.kind == "V":
            tensor.data = data
        elif data.size:
            size_bytes = math.prod(tensor.shape) * tensor.dtype.itemsize
            if data.size != size_bytes:
                raise InvalidError(f"{tensor} needs {size_bytes:,} bytes, but has {data.size:,}")
            tensor.data = data.view(tensor.dtype).reshape(tensor.shape)
        return tensor

    def _buffer(self, index: int) -> NDArray[Any]:
        if index == 0:
            return _vector(0)
        if index >= self._model.BuffersLength():
            raise InvalidError(f"it uses buffer {index}, but has {self._model.BuffersLength()}")
        buffer = self._model.Buffers(index)
        if buffer.Offset() > 1:  # Newer converters can put the data after the FlatBuffer.
            return np.frombuffer(self._contents, np.uint8, buffer.Size(), buffer.Offset())
        return _vector(buffer.DataAsNumpy())

    def _operator(self, index: int, table: Any) -> Operator:
        if table.OpcodeIndex() >= self._model.OperatorCodesLength():
            raise InvalidError(f"operator {index} has no entry in the table of opcodes")
        code = self._model.OperatorCodes(table.OpcodeIndex())
        number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        name = _OPERATORS.get(number, f"BUILTIN_{number}")
        if name == "CUSTOM":
            name = f"CUSTOM {(code.CustomCode() or b'')[:100].decode(errors='replace')!r}"
        options = {}
        kind = getattr(tflite, _OPTIONS.get(table.BuiltinOptionsType(), ""), None)
        if kind is not None and (stored := table.BuiltinOptions()) is not None:
            reader = kind()
            reader.Init(stored.Bytes, stored.Pos)
            options = {field: get(reader) for field, get in _option_fields(kind).items()}
        return Operator(
            index, name, self._pick(table.InputsAsNumpy()), self._pick(table.OutputsAsNumpy()), options
        )
