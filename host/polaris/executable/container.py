"""The outside of a `.polaris` file, which `docs/polaris-file.md` describes.

    magic | format version | the manifest's size | manifest, in JSON | blobs | SHA-256 of all before

Every version keeps the magic, the version and the checksum where they are. So any release can tell a newer
file from a damaged one.
"""

import hashlib
import json
import struct
from collections.abc import Sequence
from typing import Any

from polaris._errors import InvalidError, NotSupportedError

MAGIC = b"\x89POLARIS"
FORMAT_VERSION = 1

_HEADER = struct.Struct("<8sII")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def pack(manifest: Any, blobs: Sequence[bytes]) -> bytes:
    text = json.dumps(manifest, separators=(",", ":")).encode()
    body = b"".join([_HEADER.pack(MAGIC, FORMAT_VERSION, len(text)), text, *blobs])
    return body + hashlib.sha256(body).digest()


def unpack(contents: bytes, name: str) -> tuple[Any, memoryview]:
    """The manifest, and the bytes of all the blobs."""
    body, checksum = memoryview(contents)[:-_CHECKSUM_BYTES], contents[-_CHECKSUM_BYTES:]
    if len(body) < _HEADER.size or hashlib.sha256(body).digest() != checksum:
        raise InvalidError(f"{name} is truncated or damaged: its checksum does not match")
    _, version, manifest_bytes = _HEADER.unpack_from(body)
    if version > FORMAT_VERSION:
        raise NotSupportedError(
            f"{name} is in a newer format, version {version}, and this release of Polaris reads up to "
            f"version {FORMAT_VERSION}: upgrade Polaris, or compile the model again"
        )
    end = _HEADER.size + manifest_bytes
    return json.loads(bytes(body[_HEADER.size : end])), body[end:]
