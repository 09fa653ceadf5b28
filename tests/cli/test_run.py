"""`polaris run` and `demo`: devices, profiles, checks and the golden models."""

import json
import re

import numpy as np
import pytest

from polaris.compiler.passes import tables
from polaris.frontends.tflite import byte_tables
from tests.support.cli import facts, output, polaris, refusal, run, save, written
from tests.support.detector import detector
from tests.support.networks import DIGIT_SAMPLES, DIGITS, TABLE, conv, identity, running_total, two_signatures
from tests.support.tflite_builder import by_micro
from tests.support.tflite_cases import Draw


def test_profile_gives_the_counters(m64):
    net = m64.load_model(DIGITS)
    net(np.zeros((8, 8, 1)))
    options = "run", DIGITS, "--input", save("x.npy", np.zeros((8, 8, 1))), "--profile"
    found = json.loads(polaris(*options, "--json").stdout)
    assert (found["cycles"], found["macs"], found["host_ops"]) == (net.report.cycles, net.report.macs, [])
    assert found["utilization"] == net.report.utilization
    assert [layer["cycles"] for layer in found["layers"]] == [layer.cycles for layer in net.report.layers]
    assert re.search(rf"SOFTMAX +1x10 +{net.report.layers[-1].cycles:,} .* vector", polaris(*options).stdout)


def three_layers():
    d = Draw("check", "int8", 0)
    y = conv(d, x := d.input([1, 5, 5, 3], *d.type()), 4)
    conv(d, d.op("HARD_SWISH", [y], d.like(y)), 2)
    return d.finish(), save("x.npy", d.values(x.shape))


def test_check_passes():
    assert "All 3 tensors match" in run(*three_layers(), "--check").stdout


def test_check_names_the_first_layer_that_differs(monkeypatch):
    right = byte_tables.hard_swish
    monkeypatch.setattr(byte_tables, "hard_swish", lambda *types: right(*types) ^ 1)
    assert "operator 1 (HARD_SWISH) is the first" in run(*three_layers(), "--check", status=1).stderr


def test_check_sees_a_fault_that_only_fusing_has(monkeypatch):
    right = tables._with_table
    monkeypatch.setattr(tables, "_with_table", lambda node, entries, layer: right(node, entries ^ 1, layer))
    assert "right alone" in run(*three_layers(), "--check", status=1).stderr


def test_names_cannot_steer_the_terminal():
    result = run(identity([1, 3], name="\x1b[2J\n"), save("x.npy", [1, 2, 3]))
    for text in (result.stdout, polaris("inspect", "m.tflite").stdout):
        assert "\x1b" not in text
    assert r"\x1b[2J\n" in polaris("inspect", "m.tflite").stdout


def test_a_model_too_large_for_the_device_is_bad_input():
    samples = DIGITS.with_suffix(".npz")
    result = polaris("run", DIGITS, "--input", samples, "--device", "sim:m16?memory=4096", status=2)
    assert "too large for the device" in result.stderr


@pytest.mark.parametrize("config", ["m16", "m64"])
def test_demo(config):
    found = json.loads(polaris("demo", "--device", f"sim:{config}", "--json").stdout)
    assert found["predictions"] == found["labels"] == list(range(10))
    assert found["tensors_checked"] == 6
    assert f"{found['cycles']:,} cycles" in polaris("demo", "--device", f"sim:{config}").stdout


def test_a_profile_needs_no_input(m64):
    net = m64.load_model(DIGITS)
    net(np.load(DIGIT_SAMPLES)["input_0"][3])
    assert json.loads(polaris("run", DIGITS, "--profile", "--json").stdout)["cycles"] == net.report.cycles
    assert "--input" in polaris("run", DIGITS, status=2).stderr
    assert "--output needs --input" in polaris("run", DIGITS, "--profile", "-o", "x.npz", status=2).stderr


def test_each_device_is_given_its_own_cycles():
    urls = "sim:m16", "sim:m16?latency=400"
    alone = {
        url: facts(DIGITS.read_bytes(), save("x.npy", np.zeros((8, 8, 1))), "--device", url) for url in urls
    }
    arguments = DIGITS.read_bytes(), DIGIT_SAMPLES, *(f"--device={url}" for url in urls)
    found, text = facts(*arguments), run(*arguments).stdout
    assert {each["device"]: each["cycles"] for each in found["devices"]} == {
        url: alone[url]["cycles"] for url in urls
    }
    assert found["total_cycles"] == sum(each["samples"] * each["cycles"] for each in found["devices"])
    assert found["cycles"] == alone[found["device"]]["cycles"] and found["samples"] == 10
    for url in urls:
        assert re.search(rf"{re.escape(url)}: \d samples?, {alone[url]['cycles']:,} cycles", text)


def test_golden_equals_the_device_and_opens_none(monkeypatch):
    run(DIGITS.read_bytes(), DIGIT_SAMPLES)
    on_device = output()
    monkeypatch.setenv("POLARIS_DEVICES", "sim:absent")
    assert facts(DIGITS.read_bytes(), DIGIT_SAMPLES, "--golden") == {"golden": True, "samples": 10}
    assert output().tolist() == on_device.tolist()
    text = run(DIGITS.read_bytes(), DIGIT_SAMPLES, "--golden").stdout
    assert "golden" in text and "cycles" not in text
    assert "absent" in refusal(DIGITS.read_bytes(), DIGIT_SAMPLES)


@pytest.mark.parametrize(
    "option", [["--profile"], ["--check"], ["--device", "sim:m64"], ["--report", "r.html"]]
)
def test_golden_takes_nothing_that_needs_a_device(option):
    assert f"{option[0]} needs a device" in refusal(DIGITS.read_bytes(), DIGIT_SAMPLES, "--golden", *option)


@pytest.mark.parametrize("how", [["--check"], ["--golden"]])
def test_several_samples_of_a_model_with_state_need_a_choice(how):
    tokens = save("x.npy", [[1], [2], [3]])
    assert "--state carry" in refusal(running_total(), tokens, *how)
    for state, expected in (("reset", TABLE[1:4]), ("carry", TABLE[1:4].cumsum(0))):
        run(running_total(), tokens, "--state", state, *how)
        assert output()[:, 0].tolist() == expected.tolist()
    run(running_total(), save("x.npy", [1]), *how)
    assert output().tolist() == [TABLE[1].tolist()]


def test_the_first_signature_runs_and_the_others_are_named():
    np.savez("x.npz", value=[3, 4])
    assert "another: 'square'" in run(two_signatures(), "x.npz").stdout
    assert output().tolist() == [[6, 8]]
    assert facts(two_signatures(), "x.npz", "--signature", "square", "--check")["signature"] == "square"
    assert output().tolist() == [[9, 16]]
    assert "'double' or 'square'" in refusal(two_signatures(), "x.npz", "--signature", "cube")
    assert re.search("(?s)another: 'square'.*input  value", polaris("inspect", "m.tflite").stdout)


def test_a_detector_s_boxes_are_printed_whatever_the_order_of_its_outputs():
    d, _, (boxes, classes, best, count) = detector()
    model, inputs = d.finish(best, boxes, count, classes), d.samples()
    scores, corners, _, indices = by_micro(model, inputs)
    np.savez("x.npz", *inputs)
    arguments = model, "x.npz", "--labels", written("l.txt", b"cat\ndog")
    (found,) = facts(*arguments, "--check")["boxes"]
    assert [box["score"] for box in found] == scores[0].tolist()
    assert [box["label"] for box in found] == [("cat", "dog")[int(index)] for index in indices[0]]
    sides = [[box["box"][side] for side in ("top", "left", "bottom", "right")] for box in found]
    np.testing.assert_allclose(sides, corners[0], atol=1e-6)
    assert run(*arguments, "--top", 2).stdout.count(", left ") == 2
    assert re.search("PostProcess .* host", polaris("inspect", "m.tflite").stdout)
