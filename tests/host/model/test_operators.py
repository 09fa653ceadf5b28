"""Every operator against its judge, on one-operator models with random shapes, scales and options."""

import pytest

from polaris.frontends.tflite.registry import RULES
from polaris_sim.golden.tflite.registry import MODELS
from tests.support.tflite_builder import assert_matches, by_golden
from tests.support.tflite_cases import CASES, generate

ROUNDED = {
    *("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED", "BATCH_MATMUL"),
    *("AVERAGE_POOL_2D", "MEAN", "HARD_SWISH", "LOGISTIC", "TANH", "SOFTMAX"),
    *("SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM"),
    *("SQRT", "RSQRT", "EXP", "LOG", "SIN", "COS", "ELU", "GELU", "POW", "SUM", "CUMSUM", "REDUCE_PROD"),
    *("LOG_SOFTMAX", "L2_NORMALIZATION", "L2_POOL_2D", "RESIZE_BILINEAR", "Convolution2DTransposeBias"),
}
"""In float32 these depend on the order of a sum, or on an approximation."""

NEED_FLOAT_LANES = {
    *(
        (name, dtype)
        for name, dtype in CASES
        if "float" in dtype or name in ("FLOOR_DIV", "FLOOR_MOD", "CAST")
    ),
    *(("DIV", "int32"), ("MEAN", "int32"), ("MEAN", "int64"), ("SUM", "int64"), ("CUMSUM", "int64")),
    *(("RESIZE_BILINEAR", "uint8"), ("EMBEDDING_LOOKUP", "int8")),
}

each_case = pytest.mark.parametrize(("name", "dtype"), CASES)


def check(run, name, dtype, seeds):
    for seed in seeds:
        model, inputs, expected = generate(name, dtype, seed)
        try:
            assert_matches(run(model, inputs), expected, exactly=name not in ROUNDED)
        except Exception as error:
            error.add_note(f"The model is generate({name!r}, {dtype!r}, {seed}).")
            raise


def on(ctx):
    conversions = [] if ctx.config.float_lanes else ["QUANTIZE", "DEQUANTIZE"]

    def run(model, inputs):
        net = ctx.load_model(model)
        outputs = net(*inputs)
        assert set(net.report.host_ops) <= {"TFLite_Detection_PostProcess", *conversions}
        return outputs

    return run


def test_every_operator_has_a_case():
    assert {name for name, _ in CASES} == set(RULES) == set(MODELS)


@each_case
def test_golden_model(name, dtype):
    check(by_golden, name, dtype, range(4))


@each_case
def test_device(m64, name, dtype):
    check(on(m64), name, dtype, range(3))


@pytest.mark.long
@pytest.mark.parametrize(
    ("config", "name", "dtype"),
    [
        (config, *case)
        for config in ("m16", "m64", "m256")
        for case in CASES
        if config != "m16" or case not in NEED_FLOAT_LANES
    ],
)
def test_every_configuration(context, config, name, dtype):
    check(on(context(f"sim:{config}")), name, dtype, range(3, 20))
