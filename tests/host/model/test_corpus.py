"""Published and exported models, against what their judges gave. `make corpus` runs them all on the RTL."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import polaris
from polaris_sim.golden import onnx, tflite

QUICK = {
    "lenet_300_100_nobias": "float, with LOG_SOFTMAX",
    "keras_embedding_int8": "indices computed on the device",
    "keras_layernorm_int8": "islands, and arithmetic on shapes",
    "torch_llama_int8": "a transformer",
    "torch_unet_int8": "RESIZE_BILINEAR",
    "torch_cnn_weight_only": "weights with a scale for each channel, in a float model",
    "keras_conv1d_default": "hybrid weights",
    "keras_cnn_16x8": "16x8",
    "seanet_leaky_relu3_16x8": "16x8 without weights",
    "mnist_lstm_int8": "an LSTM",
    "keras_gru_float": "WHILE",
    "keras_lstm_default": "a hybrid layer on constants, in a loop's first turn",
    "svdf_int8": "state",
    "onnx_mobile_qdq_per_channel": "ONNX's QDQ form",
    "onnx_cnn_qoperator": "its QOperator form",
    "onnx_bert_dynamic": "its dynamic form, with free axes",
    "onnx_lstm_float": "its LSTM, from the TorchScript exporter",
}
"""One of each kind, of which `make test` runs the first cases."""
QUICK_CASES = 2


def listed():
    folder = os.environ.get("POLARIS_CORPUS")
    entries = json.loads((Path(folder) / "index.json").read_text(encoding="utf-8")) if folder else []
    return {Path(entry["file"]).stem: entry for entry in entries}


ENTRIES = listed()


def stored_cases(path):
    """Pairs of inputs and outputs."""
    with np.load(path.with_suffix(".npz")) as stored:
        sides = [
            [stored[f"{side}_{at}"] for at in range(sum(key.startswith(side) for key in stored))]
            for side in ("input", "output")
        ]
    return [
        [[np.asarray(stack[case]) for stack in side] for side in sides] for case in range(len(sides[1][0]))
    ]


def assert_agrees(entry, got, expected):
    assert [(x.shape, x.dtype) for x in got] == [(x.shape, x.dtype) for x in expected]
    for at, (ours, theirs) in enumerate(zip(got, expected, strict=True)):
        error = np.abs(ours.astype(float) - theirs)
        if entry["compare"] == "exact":
            np.testing.assert_array_equal(ours, theirs)
        elif entry["compare"] == "float":
            assert error.max() <= entry["tolerance"] * np.abs(theirs).max(), f"output {at}"
        else:
            assert np.round(error / entry["steps"][at]).max() <= entry["tolerance"], f"output {at}"


def check(net, corpus, entry, most=None):
    for inputs, expected in stored_cases(corpus / entry["file"])[:most]:
        if not entry.get("sequence"):
            net.reset_state()
        assert_agrees(entry, net(*inputs), expected)


def check_device(ctx, corpus, entry, most=None):
    net = ctx.load_model(corpus / entry["file"])
    check(net, corpus, entry, most)
    assert net.report.host_ops == [name for name in entry["needs"] if name == "TFLite_Detection_PostProcess"]


@pytest.mark.parametrize("name", QUICK)
def test_one_of_each_kind(m64, corpus, name):
    check_device(m64, corpus, ENTRIES[name], QUICK_CASES)


@pytest.mark.long
@pytest.mark.parametrize("name", ENTRIES or [None])
def test_whole_corpus(m64, corpus, name):
    check_device(m64, corpus, ENTRIES[name])


def test_golden_models(corpus, subtests):
    for name, entry in ENTRIES.items():
        with subtests.test(name):
            source = polaris.read_model(corpus / entry["file"])
            golden = {"onnx": onnx, "tflite": tflite}[source.format].Interpreter(source.file)
            check(golden, corpus, entry, QUICK_CASES)
