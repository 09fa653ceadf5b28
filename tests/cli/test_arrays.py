"""Arrays and raw files, as people save them."""

import json
import os
import re
import struct
import zipfile

import numpy as np
import pytest

from tests.support.cli import cut_short, output, peak_bytes, polaris, refusal, run, save, written
from tests.support.networks import DIGIT_SAMPLES, DIGITS, difference, identity

VALUES = np.arange(-12, 12, dtype=np.int8).reshape(1, 2, 3, 4)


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
        lambda stack: [save("x.npy", np.asfortranarray(stack))],
        lambda stack: np.savez_compressed("x.npz", stack) or ["x.npz"],
        lambda stack: stack.tofile("x.bin") or ["x.bin", "--dtype", "int8"],
        lambda stack: [save("a.npy", stack[0]), save("b.npy", stack[1]), "--input", save("c.npy", stack[2])],
    ],
)
def test_stacks(write):
    stack = np.stack([VALUES, VALUES + 1, VALUES + 2])
    found = json.loads(run(identity(VALUES.shape), *write(stack), "--json").stdout)
    assert output().tolist() == stack.reshape(3, 1, 24).tolist()
    assert found["samples"] == 3


def test_several_inputs():
    left, right = [[5, 6, 7, 8]], [[1, 1, 2, 2]]
    np.savez("named.npz", right=right, left=left)
    np.savez("plain.npz", left, right)
    run(difference(), save("a.npy", left), save("b.npy", right), "named.npz", "plain.npz")
    assert output().tolist() == [[[4, 5, 5, 6]]] * 3
    assert "'right'" in run(difference(), "a.npy", status=2).stderr
    assert "equally many" in run(difference(), "a.npy", save("c.npy", [right] * 2), status=2).stderr


def test_the_model_may_come_last():
    assert "cycles" in polaris("run", "--input", DIGIT_SAMPLES, DIGIT_SAMPLES, DIGITS).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (
            lambda: [save("x.npy", VALUES[..., 1:])],
            r"x.npy.*\(1, 2, 3, 4\) or \(2, 3, 4\).*not \(1, 2, 3, 3\)",
        ),
        (lambda: [save("x.npy", np.zeros((0, 2, 3, 4)))], "must have the shape"),
        (lambda: [save("x.npy", np.ones((2, 3, 4), np.uint8))], "the array is uint8"),
        (lambda: [save("x.npy", np.array([{}]))], "cannot read x.npy"),
        (lambda: [cut_short("x.npy", lambda name: save(name, VALUES * 1.0))], "cannot read x.npy"),
        (lambda: [cut_short("x.npz", lambda name: np.savez(name, VALUES))], "cannot read x.npz"),
        (lambda: [save("x.npy", VALUES * 999.0)], "x.npy.*far outside"),
        (lambda: [save("x.npy", [VALUES * 1.0, VALUES * np.nan])], r"x.npy\[1\].*NaN"),
        (lambda: [save("x.npy", VALUES), "--mean", 3], "for pictures"),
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
    "arguments", [["b.npz", "a.npz"], ["b.npz", "a.npy"], ["b.npy", "a.npz"], ["1.npz", "0.npz"]]
)
def test_a_key_that_names_an_input_feeds_it(arguments):
    left, right = [5, 6, 7, 8], [1, 1, 2, 2]
    np.savez("a.npz", left=left)
    np.savez("b.npz", right=right, notes=[0])
    np.savez("0.npz", input_0=left)
    np.savez("1.npz", input_1=right)
    save("a.npy", left)
    save("b.npy", right)
    run(difference(), *arguments)
    assert output().tolist() == [[4, 5, 5, 6]]


def test_two_keys_for_one_input_are_refused():
    np.savez("a.npz", left=[5, 6, 7, 8])
    assert "both feed the input 'left'" in refusal(difference(), "a.npz", "a.npz")


def test_a_raw_file_larger_than_a_sample_needs_its_type():
    ((VALUES - 3) * 0.5).astype("<f4").tofile("x.bin")
    assert re.search("ambiguous.*--dtype int8 for 4 samples", refusal(identity(VALUES.shape), "x.bin"))
    run(identity(VALUES.shape), "x.bin", "--dtype", "float32")
    assert output().tolist() == VALUES.reshape(1, 24).tolist()
    assert "192 bytes of float64" in refusal(identity(VALUES.shape), "x.bin", "--dtype", "float64")


@pytest.mark.parametrize("name", ["x.npy", "x.npz"])
@pytest.mark.parametrize(
    "header",
    [
        *(
            {"descr": "|i1", "fortran_order": False, "shape": shape}
            for shape in [
                (10**30,),
                (10**30, 2, 3, 4),
                (1 << 40, 2, 3, 4),
                (-1, 2, 3, 4),
                (0, 10**30),
                (1.5,),
            ]
        ),
        {"descr": "|S0", "fortran_order": False, "shape": (10**30, 2, 3, 4)},
        {"descr": (), "fortran_order": False, "shape": (2, 3, 4)},
        {"descr": ("|i1", (10**30,)), "fortran_order": False, "shape": (2, 3, 4)},
        "{[]: 1}",
        "{'descr': (",
    ],
    ids=str,
)
def test_an_absurd_header_gets_one_line(name, header):
    text = str(header).encode()
    written("x.npy", b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text + bytes(24))
    with zipfile.ZipFile("x.npz", "w") as archive:
        archive.write("x.npy")
    assert name in refusal(identity(VALUES.shape), name)


def test_a_folder_feeds_its_files_in_order():
    os.mkdir("set")
    for number in range(12):
        save(f"set/frame{number}.npy", [number, 0])
    written("set/._frame0.npy", b"Finder's")
    written("set/notes.txt", b"")
    assert "set/notes.txt (1 file)" in run(identity([1, 2]), "set", "--golden").stdout
    assert output()[:, 0, 0].tolist() == list(range(12))
    assert "named twice" in refusal(identity([1, 2]), "set/frame1.npy", "--report", "set/frame1.npy")
    assert "named twice" in polaris("run", "m.tflite", "-i", "set", "-o", "set/frame1.npy", status=2).stderr


def test_each_input_may_have_a_folder():
    for folder, first in (("a", 10), ("b", 1)):
        os.mkdir(folder)
        for number in (0, 1):
            save(f"{folder}/{number}.npy", [first * number] * 4)
    run(difference(), "a", "b", "--golden")
    assert output()[:, 0, 0].tolist() == [0, 9]


def test_a_folder_that_is_empty_mixed_or_endless_is_refused():
    os.makedirs("set/inner")
    assert "has no .npy" in refusal(identity([1, 2]), "set")
    save("set/a.npy", [1, 2])
    save("set/inner/b.npy", [1, 2])
    assert "samples of its own" in refusal(identity([1, 2]), "set")
    os.symlink("..", "set/inner/up")
    assert "link to a folder" in refusal(identity([1, 2]), "set")


def test_memory_does_not_grow_with_the_samples():
    written("m.tflite", identity([1, 1 << 16]))
    peaks = []
    for count in (4, 800):
        np.savez_compressed("x.npz", np.zeros((count, 1 << 16), np.int8))
        peaks.append(peak_bytes("run", "m.tflite", "-i", "x.npz", "-o", "out.npz", "--golden"))
    assert output().shape == (800, 1, 1 << 16)
    assert peaks[1] - peaks[0] < output().nbytes / 10
