"""Reads an ONNX file and its external data, and checks that it is sound and within the limits."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import inliner, version_converter

from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.formats import MAX_FILE_BYTES
from polaris.frontends.limits import MAX_OPERATORS, MAX_TENSORS
from polaris.frontends.onnx.network import Network, opsets_of

OLDEST_OPSET = 11
"""An older model is first rewritten for this one, by ONNX's converter."""

ONNX_ERRORS = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, RuntimeError, ValueError)
"""What the `onnx` package raises on a model that breaks its rules."""


def parse(contents: bytes, name: str, folder: Path | None) -> tuple[bytes, onnx.ModelProto, Network]:
    """The file with its external data inside, the model in the form that is translated, and its graph."""
    try:
        model = onnx.ModelProto.FromString(contents)
    except (DecodeError, UnicodeDecodeError):
        raise InvalidError(f"{name} is damaged or cut short: it cannot be parsed as ONNX") from None
    if not model.graph.output or not model.opset_import:
        raise InvalidError(f"{name} is damaged or cut short: it has no outputs, or names no opset")
    _require_within_limits(model.graph, name)
    tensors = [*_tensors(model.graph), *(x for f in model.functions for x in _attached(f.node))]
    if external := [x for x in tensors if x.data_location == onnx.TensorProto.EXTERNAL]:
        _embed(external, name, folder, MAX_FILE_BYTES - len(contents))
        contents = model.SerializeToString()
    try:
        network = Network.of(model.graph, opsets_of(model))
        if (plain := _plain(model, name)) is not model:
            _require_within_limits(plain.graph, name)
            network = Network.of(plain.graph, opsets_of(plain))
    except InvalidError as error:
        raise InvalidError(f"{name} is damaged: {error}") from None
    return contents, plain, network


def _require_within_limits(graph: onnx.GraphProto, name: str) -> None:
    operators = sum(node.op_type != "Constant" for node in graph.node)
    tensors = len(graph.input) + len(graph.initializer) + sum(len(node.output) for node in graph.node)
    for count, limit, what in ((operators, MAX_OPERATORS, "operators"), (tensors, MAX_TENSORS, "tensors")):
        if count > limit:
            raise NotSupportedError(f"{name} has {count:,} {what}, and the limit is {limit:,}")


def _plain(model: onnx.ModelProto, name: str) -> onnx.ModelProto:
    """The model without functions of its own, in an opset that the operators' rules know."""
    opset, newest = opsets_of(model).get("", OLDEST_OPSET), onnx.defs.onnx_opset_version()
    if opset > newest:
        raise NotSupportedError(
            f"{name} is of opset {opset}, and the installed onnx package knows those up to {newest}: "
            "upgrade it, or export for an older opset"
        )
    try:
        model = inliner.inline_local_functions(model) if model.functions else model
    except ONNX_ERRORS as error:
        raise InvalidError(f"its functions cannot be inlined: {error}") from None
    try:
        return version_converter.convert_version(model, OLDEST_OPSET) if opset < OLDEST_OPSET else model
    except (*ONNX_ERRORS, version_converter.ConvertError) as error:
        raise NotSupportedError(
            f"{name} is of opset {opset}, and ONNX cannot convert it to {OLDEST_OPSET}; "
            f"export it for a later one. The converter says: {error}"
        ) from None


def _tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    yield from _attached(graph.node)


def _attached(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.TensorProto]:
    for attribute in (attribute for node in nodes for attribute in node.attribute):
        yield attribute.t
        if attribute.HasField("g"):
            yield from _tensors(attribute.g)


def _embed(tensors: list[onnx.TensorProto], name: str, folder: Path | None, room: int) -> None:
    """Puts each tensor's data inside it. Nothing is read until all of it is known to be there, and to fit."""
    pieces = [_locate(tensor, name, folder) for tensor in tensors]
    if sum(length for _, _, length in pieces) >= room:
        raise NotSupportedError(f"{name} is too large: with its external data, a model may have up to 2 GiB")
    for tensor, (path, offset, length) in zip(tensors, pieces, strict=True):
        try:
            with path.open("rb") as file:
                file.seek(offset)
                tensor.raw_data = file.read(length)
        except OSError as error:
            raise InvalidError(f"cannot read {path}, the data file of {name}: {error.strerror}") from error
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")


def _locate(tensor: onnx.TensorProto, name: str, folder: Path | None) -> tuple[Path, int, int]:
    """The file that has a tensor's data, and its offset and length there."""
    fields = {entry.key: entry.value for entry in tensor.external_data}
    location = fields.get("location", "")
    if folder is None:
        raise InvalidError(
            f"{name} keeps its weights in the file {location!r}, so give the model by its path"
        )
    try:
        path = (folder / location).resolve()
        offset, length = int(fields.get("offset", 0)), int(fields["length"]) if "length" in fields else None
        is_inside = path.is_relative_to(folder.resolve())
        size = path.stat().st_size if is_inside and path.is_file() else None
    except (OSError, RuntimeError, TypeError, ValueError):
        raise InvalidError(
            f"{name} is damaged: the data of {tensor.name!r} is said to be at {fields}"
        ) from None
    if not is_inside:
        raise InvalidError(
            f"{name} keeps its weights in {location!r}, which is outside its own folder or links to a file "
            "that is. Data is read only from within that folder"
        )
    if size is None:
        raise InvalidError(f"the data file {location!r} of {name} is missing: put it in {folder.resolve()}")
    length = size - offset if length is None else length
    if min(offset, length) < 0 or offset + length > size:
        raise InvalidError(
            f"the data file {location!r} of {name} is cut short or damaged: it has {size:,} bytes, "
            f"and {tensor.name!r} takes {length:,} from byte {offset:,}"
        )
    return path, offset, length
