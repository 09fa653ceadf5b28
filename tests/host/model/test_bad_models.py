"""Files that cannot run get a message that names the cause, and never a traceback."""

import gzip
import io
import pickle
import zipfile

import numpy as np
import pytest

import polaris
from polaris import InvalidError, NotSupportedError, PolarisError
from polaris.frontends.limits import MAX_OPERATORS
from tests.support.networks import DIGITS, chain, conv, identity
from tests.support.tflite_builder import Builder, assert_matches
from tests.support.tflite_cases import CASES, Draw

MODEL = DIGITS.read_bytes()


def archive():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as written:
        written.writestr("config.json", "{}")
    return file.getvalue()


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (b"\x89HDF\r\n\x1a\n" + bytes(99), "Keras"),
        (archive(), ".keras"),
        (pickle.dumps({}), "PyTorch"),
        (gzip.compress(MODEL), "gzip"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"\n<!DOCTYPE html>", "web page"),
        (b"alignas(8) const unsigned char g_model[] = {\n0x1c, 0x0", "C source"),
        (b"unsigned char model_tflite[] = {\r\n  0x1c, 0x00", "C source"),
        (b"\xef\xbb\xbf/* A licence, longer than the part of a file that is looked at first. */", "C source"),
        (b'#include "model.h"\n', "C source"),
        (bytes(100), "does not start as"),
        (MODEL[:20], "truncated"),
        (MODEL[: len(MODEL) // 2], "truncated"),
        (MODEL[:-40], "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file_is_named(m64, tmp_path, contents, cause):
    (path := tmp_path / "model.tflite").write_bytes(contents)
    with pytest.raises(InvalidError, match=rf"model\.tflite.*{cause}"):
        m64.load_model(path)


def test_a_source_that_is_no_file_is_named(m64, tmp_path):
    for source, cause in [(tmp_path / "absent", "No such file"), (tmp_path, "folder"), (7, "path, bytes")]:
        with pytest.raises(InvalidError, match=cause):
            m64.load_model(source)


def test_metadata_after_the_model_is_ignored(m64):
    x = np.arange(64).reshape(8, 8, 1)
    assert_matches(m64.load_model(MODEL + archive())(x), m64.load_model(MODEL)(x))


def test_unsupported_operators_are_listed_at_once_with_a_cut_that_works(m64):
    d = Draw("unsupported", "int8", 0)
    y = before = conv(d, d.input([1, 4, 4, 2], *d.type()), 3)
    for name in ("UNIQUE", "RELU", "CUSTOM", "UNIQUE", "FLOOR"):
        y = d.op(name, [y], d.like(y))
    d.model.operatorCodes[3].customCode = "FlexErf"
    with pytest.raises(NotSupportedError) as refusal:
        m64.load_model(d.finish())
    for part in (
        "UNIQUE (operators 1, 4)",
        "FlexErf as a custom operator",
        "FLOOR on int8",
        f"outputs=[{before.index}]",
    ):
        assert part in str(refusal.value)
    assert "RELU" not in str(refusal.value)
    net, x = m64.load_model(d.finish(), outputs=[before.index]), d.values([1, 4, 4, 2])
    del d.graph.operators[1:]
    assert_matches(net(x), d.judge(d.finish(), [x]))


def test_a_model_too_large_says_what_it_needs_and_takes_nothing():
    model = chain(2, channels=256)
    needed = polaris.compile(model).device_bytes
    with polaris.create_context("sim:m64?memory=65536") as ctx:
        with pytest.raises(polaris.DeviceError, match=f"too large.*{needed:,} bytes.*65,536 are free"):
            ctx.load_model(model)
        assert ctx.malloc(65536)
    with polaris.create_context(f"sim:m64?memory={-(-needed // 4096) * 4096}") as ctx:
        assert ctx.load_model(model).outputs


def test_limits_are_stated(m64):
    b = Builder()
    x = b.input([4], np.float32)
    b.op("FLOOR", [x], b.like(x))
    b.graph.operators *= MAX_OPERATORS + 1
    cases = {
        b.finish(): "limit is 10,000",
        identity([1] * 7): "6 axes",
        identity([1 << 15, 1 + (1 << 15)]): r"2\*\*30",
    }
    for model, cause in cases.items():
        with pytest.raises(NotSupportedError, match=cause):
            m64.load_model(model)


def mutant(model, random):
    """With a few bytes or words changed, most often to the small numbers that sizes and indices are."""
    data = np.frombuffer(model, np.uint8).copy()
    for _ in range(random.integers(1, 4)):
        if random.random() < 0.3:
            data[random.integers(8, len(data))] = random.integers(256)
        else:
            words = data[: len(data) // 4 * 4].view("<i4")
            small = np.flatnonzero(abs(words[2:]) < 32) + 2
            words[random.choice(small)] = random.choice(
                [*range(-2, 9), *range(5), 1 << 30, -(1 << 31), (1 << 31) - 1]
            )
    return data.tobytes()


@pytest.mark.parametrize("rounds", [3, pytest.param(150, marks=pytest.mark.long)])
def test_a_damaged_model_is_refused_or_runs(rounds):
    ran = refused = 0
    with polaris.create_context("sim:m64?memory=1048576") as ctx:
        for name, dtype in CASES:
            for seed in range(rounds):
                d = Draw(name, dtype, seed)
                CASES[name, dtype](d)
                try:
                    try:
                        net = ctx.load_model(mutant(d.finish(), d.random))
                    except PolarisError:
                        refused += 1
                        continue
                    if all(np.prod(info.shape) < 1 << 16 for info in net.inputs + net.outputs):
                        try:
                            outputs = net(*(np.ones(info.shape, info.dtype) for info in net.inputs))
                        except InvalidError:  # An index or a divisor may be at fault.
                            continue
                        assert [x.shape for x in outputs] == [info.shape for info in net.outputs]
                        ran += 1
                except Exception as error:
                    error.add_note(f"The model is a mutant of {name}, {dtype}, seed {seed}.")
                    raise
    assert min(ran, refused) > len(CASES) * rounds / 10
