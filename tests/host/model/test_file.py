"""`polaris.compile`, and the `.polaris` file."""

import hashlib
import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import polaris
from polaris import InvalidError, NotSupportedError
from polaris.compiler import pipeline
from polaris.executable import compiling
from tests.support.networks import DIGIT_SAMPLES, DIGITS, difference
from tests.support.tflite_builder import Builder, assert_matches
from tests.support.tflite_cases import CASES, Draw

IMAGE = np.load(DIGIT_SAMPLES)["input_0"][7]
ROWS = [5, 6, 7, 8], [1, 1, 2, 2]


def opened(contents):
    """The version, the manifest and the blobs, read as the docs say and with none of the driver's code."""
    magic, version, manifest_bytes = struct.unpack_from("<8sII", contents)
    assert magic == b"\x89POLARIS"
    assert hashlib.sha256(contents[:-32]).digest() == contents[-32:]
    return version, json.loads(contents[16 : 16 + manifest_bytes]), contents[16 + manifest_bytes : -32]


def sealed(version, manifest, blobs):
    text = json.dumps(manifest).encode()
    body = struct.pack("<8sII", b"\x89POLARIS", version, len(text)) + text + blobs
    return body + hashlib.sha256(body).digest()


@pytest.fixture
def compilations(monkeypatch):
    """The configurations that are compiled for from now on."""
    names = []

    def counted(graph, target, dump):
        names.append(target.config.name)
        return pipeline.compile_graph(graph, target, dump)

    monkeypatch.setattr(compiling, "compile_graph", counted)
    return names


def test_a_saved_model_runs_without_being_compiled_again(m64, tmp_path, compilations):
    exe = polaris.compile(DIGITS, config="m64")
    exe.save(path := tmp_path / "digits.polaris")
    direct = m64.load_model(DIGITS)
    expected = direct(IMAGE)
    for model in (exe, path, str(path), path.read_bytes()):
        net = m64.load_model(model)
        assert net.executable == exe
        assert_matches(net(IMAGE), expected)
        assert (net.report, net.inputs, net.outputs) == (direct.report, direct.inputs, direct.outputs)
    assert compilations == ["m64", "m64"]
    assert exe.constant_bytes > 7000
    assert exe.arena_bytes >= 64 + 10
    assert exe.estimated_cycles == pytest.approx(direct.report.cycles, rel=0.5)


def test_the_hosts_conversions_are_saved(m16):
    b = Builder()
    x = b.op("QUANTIZE", [b.input([1, 2], np.float32)], b.tensor([1, 2], np.int8, 0.5, 3))
    b.op("DEQUANTIZE", [b.op("ADD", [x, x], b.like(x), "Add")], b.tensor([1, 2], np.float32))
    net = m16.load_model(polaris.compile(b.finish(), "m16").to_bytes())
    assert net([0.3, -2.0])[0].tolist() == [[1.0, -4.0]]
    assert net.report.host_ops == ["QUANTIZE", "DEQUANTIZE"]


def test_a_detectors_last_step_comes_back_from_the_source(m16):
    CASES[case := ("TFLite_Detection_PostProcess", "uint8")](d := Draw(*case, 0))
    direct, inputs = m16.load_model(d.finish()), [d.values(x.shape) for x in d.inputs]
    net = m16.load_model(direct.executable.to_bytes())
    assert_matches(net(*inputs), direct(*inputs), exactly=True)
    assert (len(net.outputs), net.report.host_ops) == (4, [case[0]])


def test_another_configuration_compiles_again_with_the_same_cut(m16, m64, compilations):
    contents = polaris.compile(DIGITS, "m64", outputs=["conv2"]).to_bytes()
    net = m16.load_model(contents)
    assert compilations == ["m64", "m16"]
    assert_matches(net(IMAGE), m64.load_model(contents)(IMAGE))
    assert [info.name for info in net.outputs] == ["conv2"]
    assert [info.name for info in m64.load_model(contents, outputs=["conv1"]).outputs] == ["conv1"]


@pytest.mark.parametrize("key", ["release", "command_format", "records"])
def test_another_compilers_image_is_not_even_read(m16, key):
    version, manifest, blobs = opened(polaris.compile(difference(), "m16").to_bytes())
    manifest["compiler"][key], manifest["compiled"] = "other", "of a form that is gone"
    assert m16.load_model(sealed(version, manifest, blobs))(*ROWS)[0].tolist() == [[4, 5, 5, 6]]


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("stored").glob("*.polaris")), ids=lambda x: x.stem
)
def test_a_file_of_every_format_still_runs(m16, m64, path):
    """The files are as a release wrote them, and are never written again."""
    for ctx in (m16, m64):
        assert ctx.load_model(path)(*ROWS)[0].tolist() == [[4, 5, 5, 6]]


def test_the_file_holds_the_source():
    version, manifest, blobs = opened(polaris.compile(DIGITS).to_bytes())
    place = manifest["source"]["contents"]
    assert version == 1
    assert blobs[place["offset"] :][: place["size"]] == DIGITS.read_bytes()


def test_the_same_inputs_give_the_same_bytes_and_need_no_simulator(tmp_path):
    (tmp_path / "other name.tflite").write_bytes(DIGITS.read_bytes())
    script = "import polaris, sys; polaris.compile('other name.tflite').save('out')"
    script += "; assert not {'polaris_sim', 'polaris_hw', 'amaranth'} & set(sys.modules)"
    environment = os.environ | {"PYTHONHASHSEED": "12345"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True, timeout=300)
    assert (tmp_path / "out").read_bytes() == polaris.compile(DIGITS).to_bytes()


def test_every_cut_and_every_changed_bit_is_refused():
    contents = polaris.compile(difference(), "m16").to_bytes()
    number = int.from_bytes(contents, "little")
    flipped = ((number ^ (1 << bit)).to_bytes(len(contents), "little") for bit in range(8 * len(contents)))
    for damaged in (*(contents[:size] for size in range(len(contents))), contents + b"\0", *flipped):
        with pytest.raises(InvalidError):
            polaris.read_model(damaged)


def test_a_newer_format_says_so(m16, tmp_path):
    (path := tmp_path / "new.polaris").write_bytes(sealed(2, "anything", b""))
    with pytest.raises(NotSupportedError, match=r"new\.polaris is in a newer format, version 2.*upgrade"):
        m16.load_model(path)


@pytest.mark.parametrize("part", ["source", "compiled", "compiler"])
def test_a_manifest_that_makes_no_sense_is_refused(part):
    version, manifest, blobs = opened(polaris.compile(difference()).to_bytes())
    del manifest[part]
    for damaged in (manifest, [manifest], manifest | {"source": {"contents": 7}}):
        with pytest.raises(InvalidError, match="damaged"):
            polaris.read_model(sealed(version, damaged, blobs))


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_save_that_fails_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch, failure):
    (path := tmp_path / "model.polaris").write_bytes(b"old")
    exe = polaris.compile(difference())

    def fail(_):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InvalidError if isinstance(failure, OSError) else KeyboardInterrupt):
        exe.save(path)
    assert [(x, x.read_bytes()) for x in tmp_path.iterdir()] == [(path, b"old")]


def test_bad_arguments_are_named(tmp_path):
    exe = polaris.compile(difference())
    misuses = {
        "config must be": lambda: polaris.compile(DIGITS, 64),
        "m65": lambda: polaris.compile(DIGITS, "m65"),
        "path must be": lambda: exe.save(None),
        "No such file": lambda: exe.save(tmp_path / "absent" / "x.polaris"),
        "not a regular file": lambda: exe.save(tmp_path),
    }
    for cause, misuse in misuses.items():
        with pytest.raises(InvalidError, match=cause):
            misuse()
