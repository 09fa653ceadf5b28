"""Public models, unchanged, against the outputs that their judges gave."""

import numpy as np
import pytest

import polaris
from tests.support.tflite_builder import assert_matches, by_golden, micro

MLPERF_TINY = ["ad01_int8", "pretrainedResnet_quant", "kws_ref_model", "vww_96_int8"]
SMALL = ["str_ww_ref_model", "hello_world_int8", "micro_speech", "arm_kws_cnn_s", "hello_world_float"]
MEDIUM = ["person_detect", "mnv1_025_128_uint8", "mcunet_vww"]
LARGE = ["emza_yolo_face_320", "mnv2_224_ptq", "pretrainedResnet"]
FLOAT = ["hello_world_float", "pretrainedResnet"]
ALL = MLPERF_TINY + SMALL + MEDIUM + LARGE
IN_CORPUS = ["mnist_lstm_int8", "keyword_scrambled", "kws_ref_model_float32", "seanet_conv0_16x8"]
"""Their cases are stored with the corpus, whose tests run them."""


def stored_cases(models, name):
    """Pairs of an input and its outputs."""
    with np.load(models / f"{name}.npz") as stored:
        outputs = [stored[f"output_{index}"] for index in range(len(stored) - 1)]
        return [(x, [output[case] for output in outputs]) for case, x in enumerate(stored["input_0"])]


def check(ctx, models, name, cases):
    net = ctx.load_model(models / f"{name}.tflite")
    for x, expected in stored_cases(models, name)[cases]:
        assert_matches(net(x), expected, exactly=name not in FLOAT)
        assert set(net.report.host_ops) <= (set() if ctx.config.float_lanes else {"QUANTIZE", "DEQUANTIZE"})
        assert sum(layer.cycles for layer in net.report.layers) == net.report.cycles


def test_no_model_is_left_out(models):
    assert {path.stem for path in models.glob("*.tflite")} == {*ALL, *IN_CORPUS}


@pytest.mark.parametrize("name", MLPERF_TINY + SMALL)
def test_every_case(m64, models, name):
    check(m64, models, name, slice(None))


@pytest.mark.parametrize("name", MEDIUM)
def test_first_case(m64, models, name):
    check(m64, models, name, slice(1))


@pytest.mark.parametrize("config", ["m16", "m256"])
@pytest.mark.parametrize("name", MLPERF_TINY)
def test_first_case_on_the_other_configurations(context, models, config, name):
    check(context(f"sim:{config}"), models, name, slice(1))


@pytest.mark.long
@pytest.mark.parametrize(
    ("config", "name"),
    [
        (config, name)
        for config in ("m64", "m256", "m16")
        for name in ALL
        if config != "m16" or name not in FLOAT
    ],
)
def test_every_case_on_every_configuration(context, models, config, name):
    check(context(f"sim:{config}"), models, name, slice(None))


@pytest.mark.parametrize("name", MLPERF_TINY)
def test_every_tensor(m64, models, name):
    model, (x, _) = (models / f"{name}.tflite").read_bytes(), stored_cases(models, name)[0]
    indices = [tensor.index for op in polaris.read_model(model).operators() for tensor in op.outputs]
    judge = micro(model, [x])
    expected = [judge.GetTensor(index, 0)["tensor_data"] for index in indices]
    assert_matches(m64.load_model(model, outputs=indices)(x), expected)


@pytest.mark.parametrize("name", ALL)
def test_golden_model(models, name):
    x, expected = stored_cases(models, name)[0]
    got = by_golden((models / f"{name}.tflite").read_bytes(), [x])
    assert_matches(got, expected, exactly=name not in FLOAT)


def test_float_model_needs_float_lanes(m16, models):
    with pytest.raises(polaris.NotSupportedError, match=r"FULLY_CONNECTED.*float.*operators 0, 1, 2"):
        m16.load_model(models / "hello_world_float.tflite")
