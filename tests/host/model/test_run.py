"""`polaris run`, `inspect` and `demo`, with files as people save them."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from polaris._model import fusion, tables
from polaris_cli import main
from tests.support.networks import DIGIT_SAMPLES, DIGITS, conv, difference, identity
from tests.support.tflite_builder import Builder, by_micro
from tests.support.tflite_cases import Draw

VALUES = np.arange(-12, 12, dtype=np.int8).reshape(1, 2, 3, 4)
PHOTO = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("POLARIS_DEVICES", raising=False)


def polaris(*args, status=0):
    result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run(model, *args, status=0):
    Path("m.tflite").write_bytes(model)
    result = polaris("run", "m.tflite", "--output", "out.npz", "--input", *args, status=status)
    assert Path("out.npz").exists() == (status == 0)
    return result


def output():
    with np.load("out.npz") as saved:
        return saved["output_0"]


def save(name, array):
    with open(name, "wb") as file:
        np.save(file, array)
    return name


@pytest.mark.parametrize(
    "write",
    [
        lambda: save("x.npy", VALUES),
        lambda: save("X.NPY", VALUES[0]),
        lambda: save("x.npy", np.asfortranarray(VALUES.astype(">i4"))),
        lambda: save("x.npy", (VALUES - 3) * 0.5),
        lambda: np.savez_compressed("x.npz", anything=VALUES) or "x.npz",
        lambda: np.savez("x.npz", labels=[1], input_0=VALUES) or "x.npz",
        lambda: np.savez("x.npz", labels=[1], x=VALUES) or "x.npz",
        lambda: VALUES.tofile("my data.Bin") or "my data.Bin",
    ],
)
def test_arrays(write):
    run(identity(VALUES.shape), write())
    assert output().tolist() == VALUES.reshape(1, 24).tolist()


@pytest.mark.parametrize(
    "write",
    [
        lambda stack: [save("x.npy", stack)],
        lambda stack: [save("x.npy", stack[:, 0])],
        lambda stack: stack.tofile("x.bin") or ["x.bin"],
        lambda stack: [save("a.npy", stack[0]), save("b.npy", stack[1]), "--input", save("c.npy", stack[2])],
    ],
)
def test_stacks(write):
    stack = np.stack([VALUES, VALUES + 1, VALUES + 2])
    facts = json.loads(run(identity(VALUES.shape), *write(stack), "--json").stdout)
    assert output().tolist() == stack.reshape(3, 1, 24).tolist()
    assert facts["samples"] == 3


def test_several_inputs():
    left, right = [[5, 6, 7, 8]], [[1, 1, 2, 2]]
    np.savez("named.npz", right=right, left=left)
    np.savez("plain.npz", left, right)
    run(difference(), save("a.npy", left), save("b.npy", right), "named.npz", "plain.npz")
    assert output().tolist() == [[[4, 5, 5, 6]]] * 3
    Path("out.npz").unlink()
    assert "'right'" in run(difference(), "a.npy", status=2).stderr
    assert "equally many" in run(difference(), "a.npy", save("c.npy", [right] * 2), status=2).stderr


def test_the_model_may_come_last():
    assert "cycles" in polaris("run", "--input", DIGIT_SAMPLES, DIGIT_SAMPLES, DIGITS).stdout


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
        (identity([1, 4, 6, 3], np.float32), [], PHOTO / 255),
        (identity([1, 4, 6, 3], np.float32), ["--range", -1, 1], PHOTO / 127.5 - 1),
        (identity([1, 4, 6, 3], np.uint8, 1.0, 0), ["--range", 255, 0], 255 - PHOTO),
    ],
    ids=["uint8", "channels first", "grey", "float", "range", "inverted"],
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


def written(name, data):
    Path(name).write_bytes(data)
    return name


def cut_short(name, write):
    write(name)
    return written(name, Path(name).read_bytes()[:-50])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (
            lambda: [save("x.npy", VALUES[..., 1:])],
            r"x.npy.*\(1, 2, 3, 4\) or \(2, 3, 4\).*not \(1, 2, 3, 3\)",
        ),
        (lambda: [save("x.npy", np.zeros((0, 2, 3, 4)))], "must have the shape"),
        (lambda: [save("x.npy", VALUES.view(np.uint8))], "from -128 to 127"),
        (lambda: [save("x.npy", np.array([{}]))], "cannot read x.npy"),
        (lambda: [cut_short("x.npy", lambda name: save(name, VALUES * 1.0))], "cannot read x.npy"),
        (lambda: [cut_short("x.npz", lambda name: np.savez(name, VALUES))], "cannot read x.npz"),
        (lambda: [cut_short("x.png", Image.fromarray(PHOTO).save)], "cannot read x.png"),
        (lambda: np.savez("x.npz", a=1, b=2) or ["x.npz"], r"input_0.*\['a', 'b'\]"),
        (lambda: [written("x.npy", b"1,2,3")], "numpy.save"),
        (lambda: [written("x.bin", bytes(25))], "24 bytes"),
        (lambda: [written("x.csv", b"1,2,3")], "no picture"),
        (lambda: ["absent.npy"], "No such file"),
        (lambda: [save("x.npy", VALUES), "--labels", written("l.txt", b"a\nb")], "2 labels.*24 scores"),
        (lambda: [save("x.npy", VALUES), "--report", "absent/r.html"], "no folder absent"),
        (lambda: [save("x.npy", VALUES), "--report", "x.npy"], "named twice"),
        (lambda: [save("x.npy", VALUES), "--range", "nan", 1], "finite"),
        (lambda: [save("x.npy", VALUES), "--device", "sim:m65"], "m65"),
        (lambda: [save("x.npy", VALUES), "--device", 1], "POLARIS_DEVICES"),
        (lambda: [save("x.npy", VALUES), "--cut", "nowhere"], "nowhere"),
    ],
)
def test_bad_input_names_the_cause_and_writes_nothing(arguments, cause):
    result = run(identity(VALUES.shape), *arguments(), "--json", status=2)
    assert re.search(cause, result.stderr)
    assert re.search(cause, json.loads(result.stdout)["error"])


@pytest.mark.parametrize(
    "data",
    [
        "ant\nbée\ncat\n".encode(),
        "ant\r\nbée\r\ncat\r\n\r\n".encode("utf-8-sig"),
        "ant\r\nbée\r\ncat".encode("utf-16"),
        "2  cat\n0  ant\n1  bée\n".encode(),
    ],
)
def test_labels(data):
    result = run(identity([1, 3]), save("x.npy", [1, 7, 5]), "--labels", written("l.txt", data), "--top", 2)
    assert result.stdout.splitlines()[:3] == ["x.npy", "  2.0000  bée", "  1.0000  cat"]
    assert "ant" not in result.stdout


def test_labels_after_arg_max():
    b = Builder()
    b.op("ARG_MAX", [b.input([1, 3], np.int8, 1.0), b.constant(1)], b.tensor([1], np.int64), "ArgMax")
    result = run(b.finish(), save("x.npy", [1, 7, 5]), "--labels", written("l.txt", b"a\nb\nc"), "--json")
    assert json.loads(result.stdout)["top"] == [[{"index": 1, "label": "b", "score": None}]]


def test_profile_gives_the_counters(m64):
    net = m64.load_model(DIGITS)
    net(np.zeros((8, 8, 1)))
    options = "run", DIGITS, "--input", save("x.npy", np.zeros((8, 8, 1))), "--profile"
    facts = json.loads(polaris(*options, "--json").stdout)
    assert (facts["cycles"], facts["macs"], facts["host_ops"]) == (net.report.cycles, net.report.macs, [])
    assert facts["utilization"] == net.report.utilization
    assert [layer["cycles"] for layer in facts["layers"]] == [layer.cycles for layer in net.report.layers]
    assert re.search(rf"SOFTMAX +1x10 +{net.report.layers[-1].cycles:,} .* vector", polaris(*options).stdout)


def three_layers():
    d = Draw("check", "int8", 0)
    y = conv(d, x := d.input([1, 5, 5, 3], *d.type()), 4)
    conv(d, d.op("HARD_SWISH", [y], d.like(y)), 2)
    return d.finish(), save("x.npy", d.values(x.shape))


def test_check_passes():
    assert "All 3 tensors match" in run(*three_layers(), "--check").stdout


def test_check_names_the_first_layer_that_differs(monkeypatch):
    right = tables.hard_swish
    monkeypatch.setattr(tables, "hard_swish", lambda *types: right(*types) ^ 1)
    assert "operator 1 (HARD_SWISH) is the first" in run(*three_layers(), "--check", status=1).stderr


def test_check_sees_a_fault_that_only_fusing_has(monkeypatch):
    monkeypatch.setattr(fusion, "_append_table", lambda *_: True)
    assert "right alone" in run(*three_layers(), "--check", status=1).stderr


def test_names_cannot_steer_the_terminal():
    result = run(identity([1, 3], name="\x1b[2J\n"), save("x.npy", [1, 2, 3]))
    for text in (result.stdout, polaris("inspect", "m.tflite").stdout):
        assert "\x1b" not in text
    assert r"\x1b[2J\n" in polaris("inspect", "m.tflite").stdout


def test_inspect_opens_no_simulator():
    script = "import sys, polaris_cli; sys.modules['polaris_sim'] = None; polaris_cli.main()"
    command = [sys.executable, "-c", script, "inspect", DIGITS, "--json"]
    facts = json.loads(subprocess.run(command, check=True, capture_output=True, timeout=120).stdout)
    assert [layer["operator"] for layer in facts["layers"]] == [*["CONV_2D"] * 4, "RESHAPE", "SOFTMAX"]
    assert (facts["supported"], facts["macs"], facts["inputs"][0]["shape"]) == (True, 41_280, [1, 8, 8, 1])
    assert 7568 < facts["memory_bytes"] < 32_768  # The weights alone, and plenty.


def test_inspect_marks_what_is_unsupported_and_the_cut_runs():
    d = Draw("inspect", "int8", 0)
    y = conv(d, x := d.input([1, 5, 5, 3], *d.type()), 4)
    expected = by_micro(d.finish(), [values := d.values(x.shape)])[0]
    d.op("SIN", [y], d.like(y))
    assert f"--cut {y.index}" in run(d.finish(), save("x.npy", values), status=2).stderr
    assert re.search(r"CONV_2D .* yes .*\n.*SIN .* NO ", polaris("inspect", "m.tflite").stdout)
    run(d.finish(), "x.npy", "--cut", y.index)
    assert output().tolist() == expected.tolist()


def test_a_model_too_large_for_the_device_is_bad_input():
    samples = DIGITS.with_suffix(".npz")
    result = polaris("run", DIGITS, "--input", samples, "--device", "sim:m16?memory=4096", status=2)
    assert "too large for the device" in result.stderr


@pytest.mark.parametrize("config", ["m16", "m64"])
def test_demo(config):
    facts = json.loads(polaris("demo", "--device", f"sim:{config}", "--json").stdout)
    assert facts["predictions"] == facts["labels"] == list(range(10))
    assert facts["tensors_checked"] == 6
    assert f"{facts['cycles']:,} cycles" in polaris("demo", "--device", f"sim:{config}").stdout


def test_the_training_script_makes_a_model_that_reads_digits():
    script = Path(__file__).parents[3] / "examples" / "train_digits.py"
    subprocess.run([sys.executable, script, ".", "--epochs", "8"], check=True, timeout=300)
    polaris("run", "digits.tflite", "--input", "digits.npz", "--check", "--output", "out.npz")
    assert (output().argmax(-1).ravel() == np.load("digits.npz")["labels"]).sum() >= 8
