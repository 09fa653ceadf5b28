"""`polaris inspect` and `polaris compile`."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from polaris import compile as compile_model
from polaris.compiler.pipeline import STAGES
from tests.support.cli import output, polaris, run, save, written
from tests.support.networks import DIGIT_SAMPLES, DIGITS, conv, identity
from tests.support.tflite_builder import Builder, by_micro
from tests.support.tflite_cases import Draw


def test_inspect_opens_no_simulator():
    script = "import sys, polaris_cli; sys.modules['polaris_sim'] = None; polaris_cli.main()"
    command = [sys.executable, "-c", script, "inspect", DIGITS, "--json"]
    found = json.loads(subprocess.run(command, check=True, capture_output=True, timeout=120).stdout)
    assert [layer["operator"] for layer in found["layers"]] == [*["CONV_2D"] * 4, "RESHAPE", "SOFTMAX"]
    assert (found["supported"], found["macs"], found["inputs"][0]["shape"]) == (True, 41_280, [1, 8, 8, 1])
    assert 7568 < found["memory_bytes"] < 32_768  # The weights alone, and plenty.


def test_inspect_marks_what_is_unsupported_and_the_cut_runs():
    d = Draw("inspect", "int8", 0)
    y = conv(d, x := d.input([1, 5, 5, 3], *d.type()), 4)
    expected = by_micro(d.finish(), [values := d.values(x.shape)])[0]
    d.op("UNIQUE", [y], d.like(y))
    assert f"--cut {y.index}" in run(d.finish(), save("x.npy", values), status=2).stderr
    assert re.search(r"CONV_2D .* 2,700 +yes .*\n.*UNIQUE .* NO ", polaris("inspect", "m.tflite").stdout)
    run(d.finish(), "x.npy", "--cut", y.index)
    assert output().tolist() == expected.tolist()


def inspected(*arguments):
    return json.loads(polaris("inspect", *arguments, "--json").stdout)


def test_estimates_stand_side_by_side_and_near_the_counters():
    found = inspected(DIGITS, "--config", "m16", "--config", "m64")
    assert found["estimated_cycles"] == found["configs"][0]["estimated_cycles"]
    assert found["estimated_cycles"] == sum(layer["estimated_cycles"] for layer in found["layers"])
    text = polaris("inspect", DIGITS, "--config", "m16", "--config", "m64").stdout
    for each in found["configs"]:
        counted = polaris("run", DIGITS, "--profile", "--json", "--device", f"sim:{each['config']}")
        assert each["estimated_cycles"] == pytest.approx(json.loads(counted.stdout)["cycles"], rel=0.1)
        assert f"estimated cycles, {each['config']}" in text
        assert f"an estimated {each['estimated_cycles']:,} cycles" in text


def test_support_is_told_for_each_configuration():
    d = Draw("float", "float32", 0)
    conv(d, d.input([1, 5, 5, 3], np.float32), 4)
    found = inspected(written("m.tflite", d.finish()), "--config", "m16", "--config", "m64")
    assert [each["supported"] for each in found["configs"]] == [False, True]
    assert re.search(
        "CONV_2D .* NO +yes", polaris("inspect", "m.tflite", "--config", "m16", "--config", "m64").stdout
    )
    assert "int8" not in polaris("inspect", "m.tflite").stdout


def test_a_large_float_model_is_told_what_int8_would_gain(models):
    slow, quick = (inspected(models / f"pretrainedResnet{end}.tflite") for end in ("", "_quant"))
    gain = slow["estimated_cycles"] / quick["estimated_cycles"]
    assert gain / 2 < slow["estimated_int8_speedup"] <= gain
    assert quick["estimated_int8_speedup"] is None
    assert re.search(
        "times as quick.*quantization", polaris("inspect", models / "pretrainedResnet.tflite").stdout
    )


def test_free_axes_need_a_shape_for_estimates_and_for_compiling():
    b = Builder()
    x = b.input([1, 1], np.int8, 1.0, signature=[-1, -1], name="a=b")
    b.op("MAXIMUM", [x, x], b.like(x, signature=[-1, -1]))
    found = inspected(written("m.tflite", b.finish()))
    assert (found["supported"], found["estimated_cycles"], found["inputs"][0]["shape"]) == (
        True,
        None,
        [1, None],
    )
    assert "--shape a=b=1x?" in polaris("inspect", "m.tflite").stdout
    assert "--shape" in polaris("compile", "m.tflite", "-o", "m.polaris", status=2).stderr
    assert "tokens=1x16" in polaris("inspect", "m.tflite", "--shape", "1x9", status=2).stderr
    polaris("compile", "m.tflite", "-o", "m.polaris", "--shape", "a=b=1x9")
    assert inspected("m.polaris")["layers"][0]["outputs"][0]["shape"] == [1, 9]


def test_a_compiled_file_runs_as_its_model_does():
    found = json.loads(polaris("compile", DIGITS, "--config", "m16", "-o", "d.polaris", "--json").stdout)
    assert Path("d.polaris").read_bytes() == compile_model(DIGITS, "m16").to_bytes()
    assert (inspected("d.polaris")["config"], found["files"]) == ("m16", ["d.polaris"])
    assert inspected("d.polaris")["estimated_cycles"] == found["estimated_cycles"]
    for device in ("sim:m16", "sim:m64"):
        result = polaris(
            "run", "-i", DIGIT_SAMPLES, "d.polaris", "--truth", DIGIT_SAMPLES, "--device", device
        )
        assert "top-1 100.00%" in result.stdout


def test_compile_dumps_the_stages_asked_for():
    assert " load " in polaris("compile", DIGITS, "--dump", "commands").stdout
    assert " load " not in polaris("compile", DIGITS, "--dump", "graph").stdout
    dump = json.loads(polaris("compile", DIGITS, "--dump", "memory", "--dump", "schedule", "--json").stdout)[
        "dump"
    ]
    assert sorted(dump) == ["memory", "schedule"] and all(dump.values())
    assert re.findall("^== (.*)", polaris("compile", DIGITS, "--dump").stdout, re.M) == list(STAGES)
    assert os.listdir() == []


def test_compile_writes_c():
    files = json.loads(polaris("compile", DIGITS, "--c", "c", "--name", "mine", "--json").stdout)["files"]
    assert sorted(files) == sorted(map(str, Path("c").iterdir())) and "c/model_mine.h" in files


def test_compile_replaces_no_model():
    model = written("m.tflite", DIGITS.read_bytes())
    assert "named twice" in polaris("compile", model, "-o", model, status=2).stderr
    assert "-o FILE" in polaris("compile", model, status=2).stderr
    assert Path(model).read_bytes() == DIGITS.read_bytes()


def test_compile_plans_for_a_board():
    def compiled(*arguments):
        return json.loads(polaris("compile", DIGITS, "-o", "d.polaris", "--json", *arguments).stdout)

    on_board = compiled("--board", "ulx3s-25f")
    assert on_board["config"] == "m16"
    assert on_board["estimated_cycles"] > compiled("--config", "m16")["estimated_cycles"]
    large = written("m.tflite", identity([1, 40 << 20]))
    assert (
        "too large" in polaris("compile", large, "--board", "ulx3s-25f", "--dump", "graph", status=2).stderr
    )


def test_a_model_too_large_for_the_simulator_is_not_planned():
    found = inspected(written("m.tflite", identity([1, 4096, 4096, 32])))
    assert not found["supported"] and "1,073,741,824 bytes" in found["refusal"]
