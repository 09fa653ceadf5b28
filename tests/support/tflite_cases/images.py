"""Operators that resize images, trade their pixels for channels, or find boxes in them."""

import struct

import numpy as np
from flatbuffers import flexbuffers

from tests.support.tflite_builder import by_litert, by_xnnpack
from tests.support.tflite_cases.draw import WITH_INT16, case


@case("RESIZE_NEAREST_NEIGHBOR", dtypes=WITH_INT16)
def resize_nearest_neighbor(d):
    x = d.input([d.int(1, 2), d.int(1, 14), d.int(1, 14), d.int(1, 5)], *d.type())
    size = [n * d.int(1, 3) if d.flag() else d.int(1, 46) for n in x.shape[1:3]]
    corners, centres = d.flag(), d.flag()
    y = d.like(x, [x.shape[0], *size, x.shape[3]])
    options = {"alignCorners": corners, "halfPixelCenters": centres}
    d.op(d.name, [x, d.constant(size)], y, "ResizeNearestNeighbor", **options)
    d.judge = by_litert if centres else d.judge


@case("RESIZE_BILINEAR", litert=["int16"])
def resize_bilinear(d):
    x = d.input([d.int(1, 2), d.int(1, 10), d.int(1, 10), d.int(1, 5)], *d.type())
    size, mode = [n * d.int(1, 3) if d.flag() else d.int(1, 24) for n in x.shape[1:3]], d.int(0, 2)
    y = d.like(x, [x.shape[0], *size, x.shape[3]])
    d.op(
        d.name, [x, d.constant(size)], y, "ResizeBilinear", alignCorners=mode == 1, halfPixelCenters=mode == 2
    )


@case("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def depth_and_space(d):
    (count, height, width, depth), block = d.shape(4, 4, 5), d.int(1, 4)
    shapes = [count, height, width, depth * block**2], [count, height * block, width * block, depth]
    source, target = shapes if d.name == "DEPTH_TO_SPACE" else shapes[::-1]
    x = d.input(source, *d.type())
    d.op(d.name, [x], d.like(x, target), d.name.title().replace("_", ""), blockSize=block)


@case("Convolution2DTransposeBias", dtypes=["float32"])
def transpose_conv_with_bias(d):
    size, kernel, stride, is_valid = d.shape(2, 2), d.shape(2, 2, 4), d.shape(2, 2, 3), d.flag()
    kernel = np.maximum(kernel, stride).tolist()  # The judge runs no other.
    out = [
        (n - 1) * step + (taps if is_valid else step)
        for n, taps, step in zip(size, kernel, stride, strict=True)
    ]
    x, channels = d.input([1, *size, d.int(1, 6)], np.float32), d.int(1, 5)
    w, bias, _ = d.weights(x, [channels, *kernel, x.shape[3]], 0, 1, False)
    options = struct.pack("<3i", 2 if is_valid else 1, stride[1], stride[0])
    d.op(d.name, [x, w, bias], d.like(x, [1, *out, channels]), custom=options)
    d.judge = by_xnnpack


@case("TFLite_Detection_PostProcess", dtypes=(), litert=("uint8", "float32"))
def detection(d):
    count, classes, per_box, most = d.int(1, 150), d.int(1, 5), [1, 1, 2, 3][d.int(0, 3)], d.int(1, 30)
    encodings = d.input([1, count, 4 + 2 * d.int(0, 1)], *d.type())
    scores = d.random.integers(0, 256, [1, count, classes + d.int(0, 1)], np.uint8)
    anchors = d.random.integers(40, 200, [count, 4], np.uint8)
    if per_box > 1:  # LiteRT leaves the order of a box's tied classes to the C++ library.
        scores = scores // 8 * 8 + np.arange(scores.shape[2], dtype=np.uint8)
    if d.dtype == np.uint8:
        inputs = [encodings, d.fed(scores, 1 / 256), d.constant(anchors, 1 / 256)]
    else:
        inputs = [encodings, d.fed(scores / np.float32(256)), d.constant(anchors / np.float32(256))]
    options = {
        "num_classes": classes,
        "max_detections": most,
        "max_classes_per_detection": per_box,
        "nms_score_threshold": d.random.uniform(0, 0.9),
        "nms_iou_threshold": d.random.uniform(0.1, 0.9),
        **dict(zip(("y_scale", "x_scale", "h_scale", "w_scale"), (10.0, 9.0, 5.0, 6.0), strict=True)),
        **({"use_regular_nms": True, "detections_per_class": d.int(1, 12)} if d.flag() else {}),
    }
    d.op(d.name, inputs, [d.tensor([], np.float32) for _ in range(4)], custom=flexbuffers.Dumps(options))

    def judge(model, inputs):
        """LiteRT leaves the rows that it does not fill as they were."""
        *columns, found = by_litert(model, inputs)
        box, rank = np.divmod(np.arange(most * per_box), 1 if "use_regular_nms" in options else per_box)
        for column in columns:
            column[0, (box >= found[0]) | (rank >= classes)] = 0
        return [*columns, found]

    d.judge = judge
