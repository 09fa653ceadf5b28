"""The ONNX front end: `reader` gives a `network`, which `translator` turns into the IR with `operators`."""

from pathlib import Path

from polaris.frontends.onnx.file import OnnxFile
from polaris.frontends.onnx.network import Network, Operator
from polaris.frontends.onnx.reader import parse

__all__ = ["Network", "OnnxFile", "Operator", "read"]


def read(contents: bytes, name: str = "the model", folder: Path | None = None) -> OnnxFile:
    """`name` is for messages. External data is read from `folder`, and from nowhere else."""
    return OnnxFile(*parse(contents, name, folder))
