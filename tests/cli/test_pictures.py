"""Pictures, as people save them."""

import re
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from polaris import read_model
from polaris_cli.inputs.pixels import PixelOptions, pixel_scale
from polaris_cli.models import metadata
from tests.support.cli import cut_short, output, peak_bytes, refusal, run, written
from tests.support.networks import identity
from tests.support.tflite_builder import Builder
from tests.support.tflite_metadata import with_metadata

PHOTO = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
FLOAT = identity([1, 4, 6, 3], np.float32)
GREY = identity([1, 4, 6, 1], np.uint8)


def turned(name):
    exif = Image.Exif()
    exif[0x0112] = 6  # Turn it clockwise to view it.
    Image.fromarray(np.rot90(PHOTO)).save(name, exif=exif)


@pytest.mark.parametrize(
    ("write", "pixels"),
    [
        (Image.fromarray(PHOTO).save, PHOTO),
        (Image.fromarray(PHOTO).convert("RGBA").save, PHOTO),
        (Image.fromarray(PHOTO).quantize().save, PHOTO),
        (turned, PHOTO),
        (Image.fromarray(PHOTO[..., 0]).save, PHOTO[..., [0, 0, 0]]),
        (Image.fromarray(PHOTO[..., 0].astype(np.uint16) * 257).save, PHOTO[..., [0, 0, 0]]),
        (Image.new("RGBA", (6, 4), (9, 9, 9, 0)).save, np.full((4, 6, 3), 255)),
        (Image.new("RGB", (61, 17), (10, 20, 30)).save, np.tile([10, 20, 30], (4, 6, 1))),
    ],
    ids=["rgb", "rgba", "palette", "exif", "grey", "16-bit", "clear", "resized"],
)
def test_pictures(write, pixels):
    write("photo.PNG")
    assert "-65.5 to 62" in run(identity([1, 4, 6, 3]), "photo.PNG").stdout
    assert output().ravel().tolist() == (pixels.astype(int) - 128).ravel().tolist()


@pytest.mark.parametrize(
    ("model", "options", "expected"),
    [
        (identity([1, 4, 6, 3], np.uint8, 0.0078, 128), [], PHOTO),
        (identity([1, 3, 4, 6], np.uint8), [], PHOTO.transpose(2, 0, 1)),
        (identity([1, 4, 6, 1], np.uint8), [], np.asarray(Image.fromarray(PHOTO).convert("L"))),
        (identity([1, 4, 6, 3], np.float32), ["--range", 0, 1], PHOTO / 255),
        (FLOAT, ["--mean", 127.5, "--std", 64], (PHOTO - 127.5) / 64),
        (FLOAT, ["--mean", "10,20,30"], PHOTO - [10, 20, 30]),
        (
            FLOAT,
            ["--mean", 0.4, 0.5, 0.6, "--std", 0.2, 0.25, 0.5],
            (PHOTO / 255 - [0.4, 0.5, 0.6]) / [0.2, 0.25, 0.5],
        ),
        (FLOAT, ["--range", 0, 2, "--mean", -1, -2, -3], PHOTO / 127.5 + [1, 2, 3]),
        (identity([1, 3, 4, 6], np.float32), ["--std", 2, 4, 8], (PHOTO / [2, 4, 8]).transpose(2, 0, 1)),
        (with_metadata(FLOAT, mean=[1, 2, 3], std=[50]), [], (PHOTO - [1, 2, 3]) / 50),
        (with_metadata(FLOAT, mean=[1], std=[50]), ["--range", 0, 255], PHOTO),
        (with_metadata(identity([1, 4, 6, 3], np.int8, 1.0, 0), mean=[0], std=[3]), [], np.rint(PHOTO / 3)),
        (with_metadata(identity([1, 4, 6, 3], np.uint8, 2**-7, 128), mean=[127.5], std=[127.5]), [], PHOTO),
        (identity([1, 4, 6, 3], np.float32), ["--range", -1, 1], PHOTO / 127.5 - 1),
        (identity([1, 4, 6, 3], np.uint8, 1.0, 0), ["--range", 255, 0], 255 - PHOTO),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_pictures_fit_the_input(model, options, expected):
    Image.fromarray(PHOTO).save("photo.bmp")
    run(model, "photo.bmp", *options)
    np.testing.assert_allclose(output().ravel(), expected.ravel(), atol=1e-6)


def test_pictures_span_the_quantize_after_a_float_input():
    b = Builder()
    b.op("QUANTIZE", [b.input([1, 4, 6, 3], np.float32)], b.tensor([1, 4, 6, 3], np.int8, 0.0187, -14))
    Image.fromarray(PHOTO).save("photo.png")
    run(b.finish(), "photo.png")
    assert output().tolist() == [(PHOTO.astype(int) - 128).tolist()]


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (FLOAT, [], "--range 0 255"),
        (with_metadata(FLOAT, mean=[0], std=[0]), [], "--range 0 255"),
        (FLOAT, ["--mean", 1, 2], "has 2 numbers.*1 or 3"),
        (FLOAT, ["--mean", 1, 2, 3, "--std", 1, 2], "3 means and 2 standard"),
        (FLOAT, ["--std", 0], "above 0"),
        (identity([1, 4, 6, 3], np.int8, 1 / 255, -128), ["--range", 0, 255], "far outside"),
        (identity([1, 7]), [], "takes none"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_pixels_of_unknown_or_senseless_values_are_refused(model, options, cause):
    Image.fromarray(PHOTO).save("photo.png")
    assert re.search(cause, refusal(model, "photo.png", *options))


def test_published_metadata_gives_the_range_and_the_labels(corpus, models):
    selfie = read_model(corpus / "public" / "selfie_segmentation_landscape.tflite")
    assert pixel_scale(selfie, 0, PixelOptions()).as_json() == [0, 1]
    face = read_model(corpus / "public" / "face_detection_full_range_sparse.tflite")
    assert pixel_scale(face, 0, PixelOptions()).as_json() == [-1, 1]
    assert metadata.labels(read_model(models / "mnv2_224_ptq.tflite"), 0).startswith(b"background\ntench")


def test_damaged_metadata_is_never_a_traceback():
    model = with_metadata(FLOAT, mean=[1], std=[2], labels=b"a\n")
    data = read_model(model).file.metadata["TFLITE_METADATA"]
    found = []
    for at in range(model.index(data), model.index(data) + len(data)):
        source = read_model(model[:at] + b"\xff" + model[at + 1 :])
        found.append((metadata.normalization(source, 0), metadata.labels(source, 0)))
    assert (([1], [2]), b"a\n") in found and (None, None) in found


def netpbm(white, levels):
    values = np.rint(levels / 255 * white).astype(">u2" if white > 255 else "u1")
    return written("x.pgm", f"P5\n# 9 9 9\n6 4\n{white}\n".encode() + values.tobytes())


def tiff(values, **options):
    Image.fromarray(values).save("x.tif", **options)
    return "x.tif"


LEVELS = PHOTO[..., 0] // 17 * 17


@pytest.mark.parametrize(
    "write",
    [
        *(lambda white=white: netpbm(white, LEVELS) for white in (15, 255, 1023, 4095, 65535)),
        lambda: tiff(LEVELS.astype(np.uint16) * 257),
        lambda: tiff(LEVELS.astype(np.uint16) * 257, compression="tiff_lzw"),
    ],
)
def test_any_depth_gives_the_same_pixels(write):
    run(GREY, write(), "--golden")
    assert output().ravel().tolist() == LEVELS.ravel().tolist()


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
def test_a_picture_of_unknown_range_is_refused(dtype):
    assert "unknown" in refusal(GREY, tiff(LEVELS.astype(dtype)))


def test_a_picture_cut_short_is_refused():
    assert "cannot read x.png" in refusal(GREY, cut_short("x.png", Image.fromarray(PHOTO).save))


def test_free_sides_follow_the_picture():
    def model(*sides):
        b = Builder()
        x = b.input([1, *map(abs, sides), 3], np.uint8, 1.0, signature=[-1, *sides, 3], name="x")
        b.op("MAXIMUM", [x, x], b.like(x, signature=[-1, *sides, 3]))
        return b.finish()

    turned("photo.png")
    run(model(-1, -1), "photo.png")
    assert output().tolist() == [PHOTO.tolist()]
    run(model(2, -1), "photo.png", "--golden")
    assert output().shape == (1, 2, 3, 3)
    run(model(-1, -1), "photo.png", "--golden", "--shape", "x=1x5x5x3")
    assert output().shape == (1, 5, 5, 3)

    Image.fromarray(PHOTO[:2]).save("strip.png")
    assert re.search(
        r"2 samples, [\d,]+ to [\d,]+ cycles", run(model(-1, -1), "photo.png", "strip.png").stdout
    )
    with np.load("out.npz") as saved:
        assert [saved[f"output_0_{n}"].tolist() for n in (0, 1)] == [[PHOTO.tolist()], [PHOTO[:2].tolist()]]


def png(width, height, rows, kind=(1, 0)):
    """`kind` is the bits of a channel, and PNG's colour type."""

    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    deflater = zlib.compressobj(1)
    pixels = b"".join(deflater.compress(b"\0" + row) for row in rows) + deflater.flush()
    chunks = b"IHDR" + struct.pack(">IIBB3x", width, height, *kind), b"IDAT" + pixels, b"IEND"
    return written("x.png", b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))


@pytest.mark.parametrize("kind", [(1, 0), pytest.param((8, 6), marks=pytest.mark.long)], ids=["bits", "rgba"])
def test_the_largest_camera_s_picture_takes_under_a_gigabyte(kind):
    width, height = 16_320, 12_240
    black, white = (b"\0", b"\xff") if kind == (1, 0) else (b"\0\0\0\xff" * 8, b"\0" * 32)
    png(width, height, [black * (width // 8)] * (height // 2) + [white * (width // 8)] * (height // 2), kind)
    written("m.tflite", identity([1, 4, 6, 3], np.uint8))
    assert peak_bytes("run", "m.tflite", "-i", "x.png", "-o", "out.npz", "--golden") < 1e9
    assert output().reshape(4, 18)[[0, 3]].tolist() == [[0] * 18, [255] * 18]


def test_a_large_photo_is_shrunk_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = Image.new("L", (4400, 4000))
    photo.paste(200, (0, 0, 2200, 4000))
    photo.save("x.jpg", exif=exif)
    run(GREY, "x.jpg", "--golden")
    assert output().reshape(4, 6)[[0, 3]].tolist() == [[200] * 6, [0] * 6]


@pytest.mark.parametrize("size", [(15_000, 15_000), (1 << 30, 1 << 30), (100_000, 1)])
def test_a_picture_past_the_limit_is_refused_unread(size):
    assert "210,000,000" in refusal(GREY, png(*size, []))
