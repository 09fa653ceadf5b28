"""The TFLite front end: `reader` gives `subgraph`s, which `translator` turns into the IR with `operators`."""

from pathlib import Path

from polaris.frontends.tflite.file import TFLiteFile
from polaris.frontends.tflite.reader import parse
from polaris.frontends.tflite.subgraph import Operator, Signature, Subgraph, Tensor

__all__ = ["Operator", "Signature", "Subgraph", "TFLiteFile", "Tensor", "read"]


def read(contents: bytes, name: str = "the model", folder: Path | None = None) -> TFLiteFile:
    """`name` is for messages. A `.tflite` file stands alone, so its `folder` does not matter."""
    return TFLiteFile(contents, *parse(contents, name))
