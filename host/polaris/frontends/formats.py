"""Tells model files apart by their first bytes, and hands each to its front end."""

import importlib
import re
from pathlib import Path

from polaris import extras
from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.interface import ModelFile

MAX_FILE_BYTES = 1 << 31
_HEAD_BYTES = 64

_FRONT_ENDS = {
    "tflite": rb"(?s).{4}TFL3",
    "onnx": rb"\x08[\x02-\x7f]",  # It has no identifier, but starts with the field `ir_version`.
}
_CONVERT = "convert it to a .tflite or an .onnx file first"
_OTHER_FORMATS = {
    rb"\x89HDF": f"a Keras HDF5 file; {_CONVERT}",
    rb"PK\x03\x04": f"a ZIP archive, such as a .keras, PyTorch or .npz file; {_CONVERT}",
    rb"\x80[\x02-\x05]": f"a Python pickle, such as a PyTorch checkpoint; {_CONVERT}",
    rb"\x08\x01\x12": f"a TensorFlow SavedModel; {_CONVERT}",
    rb"GGUF": f"a GGUF file; {_CONVERT}",
    rb'(?s).{4}\0{4}\{"': f"a safetensors file, which holds weights and no graph; {_CONVERT}",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x1f\x8b": "compressed with gzip; unpack it first",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the file with `git lfs pull`",
    rb"(?i)\s*<(!doctype|html)": "a web page; download the raw file",
    rb"(\xef\xbb\xbf)?\s*(/[*/]|#\s*(include|pragma|if|define)"
    rb"|(alignas|const|extern|static|uint8_t|unsigned|__attr))": (
        "C source; if it holds a model as an array, give the .tflite file that the array was made from"
    ),
    rb"\Z": "empty",
}


def load(path: Path, also: bytes) -> bytes:
    """A model file's contents, or those of a file that starts with `also`. Any other is refused unread."""
    try:
        if path.is_dir():
            raise InvalidError(f"{path} is a folder, not a model file; for a SavedModel, {_CONVERT}")
        with path.open("rb") as file:
            if not (head := file.read(_HEAD_BYTES)).startswith(also):
                format_of(head, str(path))
                if path.stat().st_size > MAX_FILE_BYTES:
                    raise NotSupportedError(f"{path} is too large: a model may have up to 2 GiB")
            return head + file.read()
    except OSError as error:
        raise InvalidError(f"cannot read the model {path}: {error.strerror}") from error


def read(contents: bytes, name: str, folder: Path | None = None) -> ModelFile:
    """`name` is for messages, and `folder` is where the file's external data lies."""
    if (kind := format_of(contents, name)) == "onnx":
        extras.require("onnx")
    return importlib.import_module(f"polaris.frontends.{kind}").read(contents, name, folder)


def format_of(contents: bytes, name: str) -> str:
    """`"tflite"` or `"onnx"`."""
    head = contents[:_HEAD_BYTES]
    for front_end, pattern in _FRONT_ENDS.items():
        if re.match(pattern, head):
            return front_end
    for pattern, kind in _OTHER_FORMATS.items():
        if re.match(pattern, head):
            raise InvalidError(f"{name} is not a .tflite, .onnx or .polaris model: it is {kind}")
    raise InvalidError(
        f"{name} is not a .tflite, .onnx or .polaris model, or is damaged: it does not start as any of them"
    )
