"""Reads what a `.tflite` file's author says about its pictures and labels.

The entry `TFLITE_METADATA` is a FlatBuffer of its own, defined by `metadata_schema.fbs` in tflite-support.
Files of labels are in a ZIP archive at the end of the model. Neither matters to the result, so a model whose
metadata is damaged counts as having none.
"""

import io
import math
import struct
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress

from flatbuffers import number_types
from flatbuffers.table import Table

from polaris import Source
from polaris.frontends.tflite import Tensor, TFLiteFile

# Each field's number in its table.
_MODEL_SUBGRAPHS = 3
_SUBGRAPH_INPUTS, _SUBGRAPH_OUTPUTS = 2, 3
_TENSOR_PROCESS_UNITS, _TENSOR_FILES = 4, 6
_UNIT_KIND, _UNIT_OPTIONS = 0, 1
_NORMALIZATION_MEAN, _NORMALIZATION_STD = 0, 1
_FILE_NAME, _FILE_KIND = 0, 2

_NORMALIZATION = 1
_LABEL_KINDS = (2, 3)
"""TENSOR_AXIS_LABELS and TENSOR_VALUE_LABELS."""

_MAX_ENTRIES = 1024
_MAX_LABEL_BYTES = 16 << 20
_DAMAGE = (struct.error, TypeError, ValueError, LookupError, RuntimeError, EOFError, zipfile.BadZipFile)


def normalization(source: Source, position: int) -> tuple[Sequence[float], Sequence[float]] | None:
    """The means and standard deviations for that input's pixels, which count from 0 to 255."""
    if not isinstance(file := source.file, TFLiteFile):
        return None
    with suppress(*_DAMAGE):
        tensor = file.subgraph(source.signature, source.cut).inputs[position]
        for unit in _tables(_entry(file, _SUBGRAPH_INPUTS, tensor), _TENSOR_PROCESS_UNITS):
            if _byte(unit, _UNIT_KIND) == _NORMALIZATION:
                options = Table(unit.Bytes, unit.Indirect(unit.Pos + _offset(unit, _UNIT_OPTIONS)))
                mean, std = _floats(options, _NORMALIZATION_MEAN), _floats(options, _NORMALIZATION_STD)
                if mean and std and all(map(math.isfinite, mean + std)) and all(std):
                    return mean, std
    return None


def labels(source: Source, position: int) -> bytes | None:
    """The contents of that output's file of labels."""
    if not isinstance(file := source.file, TFLiteFile):
        return None
    with suppress(*_DAMAGE, zlib.error):
        tensor = file.subgraph(source.signature, source.cut).outputs[position]
        for entry in _tables(_entry(file, _SUBGRAPH_OUTPUTS, tensor), _TENSOR_FILES):
            if _byte(entry, _FILE_KIND) in _LABEL_KINDS:
                name = entry.String(entry.Pos + _offset(entry, _FILE_NAME)).decode()
                with zipfile.ZipFile(io.BytesIO(source.contents)) as archive:
                    return archive.read(name) if archive.getinfo(name).file_size <= _MAX_LABEL_BYTES else None
    return None


def _entry(file: TFLiteFile, field: int, tensor: Tensor) -> Table:
    """The metadata of one of a subgraph's inputs or outputs. Without any, a `LookupError`."""
    data = file.metadata["TFLITE_METADATA"]
    described = _tables(Table(data, struct.unpack_from("<I", data)[0]), _MODEL_SUBGRAPHS)
    for subgraph, table in zip(file.subgraphs, described, strict=False):
        tensors = subgraph.inputs if field == _SUBGRAPH_INPUTS else subgraph.outputs
        if tensor in tensors:
            return _tables(table, field)[tensors.index(tensor)]
    raise LookupError(tensor)


def _offset(table: Table, field: int) -> int:
    return table.Offset(4 + 2 * field)


def _byte(table: Table, field: int) -> int:
    return table.GetSlot(4 + 2 * field, 0, number_types.Uint8Flags)


def _floats(table: Table, field: int) -> list[float]:
    offset = _offset(table, field)
    return table.GetVectorAsNumpy(number_types.Float32Flags, offset).tolist() if offset else []


def _tables(table: Table, field: int) -> list[Table]:
    if not (offset := _offset(table, field)):
        return []
    count = min(table.VectorLen(offset), _MAX_ENTRIES)
    return [Table(table.Bytes, table.Indirect(table.Vector(offset) + 4 * index)) for index in range(count)]
