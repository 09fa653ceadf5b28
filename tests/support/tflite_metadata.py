"""Gives a `.tflite` file the metadata that tflite-support's writer would."""

import io
import zipfile

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


def with_metadata(model, mean=None, std=None, labels=None):
    """The normalization is for its first input, and the labels for its first output."""
    tree, entry, buffer = schema.ModelT.InitFromPackedBuf(model), schema.MetadataT(), schema.BufferT()
    entry.name, entry.buffer = "TFLITE_METADATA", len(tree.buffers)
    buffer.data = np.frombuffer(_metadata(mean, std), np.uint8)
    tree.metadata, tree.buffers = [entry], [*tree.buffers, buffer]
    builder = flatbuffers.Builder()
    builder.Finish(tree.Pack(builder), b"TFL3")
    file = io.BytesIO(builder.Output())
    if labels:
        with zipfile.ZipFile(file, "a") as archive:
            archive.writestr(zipfile.ZipInfo("labels.txt"), labels)
    return file.getvalue()


def _metadata(mean, std):
    b = flatbuffers.Builder()

    def table(offsets, small=None):
        b.StartObject(8)
        for field, offset in offsets.items():
            b.PrependUOffsetTRelativeSlot(field, offset, 0)
        for field, value in (small or {}).items():
            b.PrependUint8Slot(field, value, 0)
        return b.EndObject()

    def only(item):
        b.StartVector(4, 1, 4)
        b.PrependUOffsetTRelative(item)
        return b.EndVector()

    mean, std = (b.CreateNumpyVector(np.array(values or [], np.float32)) for values in (mean, std))
    picture = table({4: only(table({1: table({0: mean, 1: std})}, {0: 1}))})
    scores = table({6: only(table({0: b.CreateString("labels.txt")}, {2: 2}))})
    b.Finish(table({3: only(table({2: only(picture), 3: only(scores)}))}), b"M001")
    return bytes(b.Output())
