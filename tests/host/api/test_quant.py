"""Quantized types and the parameters made from them. No device is needed."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polaris
from polaris import ComparisonParams, InvalidError, Quant, UniformBinaryOpInfo
from polaris_sim import golden
from tests.support.cases import assert_exact, quants


def test_enums_have_the_headers_values():
    assert {item.name: int(item) for item in polaris.ActivationType} == {
        "NO_ACTIVATION": 0,
        "SOFTSIGN": 1,
        "TANH": 4,
        "SIGMOID": 9,
        "RELU": 10,
    }
    assert [int(item) for item in polaris.ElementWiseType] == [3, 11, 12, 13]
    assert polaris.ConvStreamFunctionType.DMAXPOOLING1D is polaris.ConvStreamFunctionType.DMAXPOLLING1D


@given(quants(), st.lists(st.floats(allow_nan=False, width=32), max_size=20))
def test_quantize_matches_the_golden_model(quant, values):
    values = np.array([*values, *(np.arange(-9, 9) + 0.5) * quant.scale], np.float32)
    stored = quant.quantize(values)
    assert_exact(stored, golden.quantize(values, quant))
    assert_exact(quant.dequantize(stored), golden.dequantize(stored, quant))


def test_a_scale_for_each_index():
    quant = Quant([1, 0.5], axis=0)
    assert quant.quantize([[1, 2, 3], [1, 2, 3]]).tolist() == [[1, 2, 3], [2, 4, 6]]
    assert quant == Quant(np.float32([1, 0.5]), [0, 0], "int8", 0) and hash(quant) == hash(eval(repr(quant)))
    with pytest.raises(InvalidError, match="2 scales"):
        quant.quantize([1, 2, 3])


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        *(((scale,), "scale") for scale in (0, -1, np.nan, np.inf, 1e-60, 1e60, "1", None, [1, 2])),
        ((1, 128), "zero_point"),
        ((1, -1, np.uint8), "zero_point"),
        ((1, 0.5), "zero_point"),
        ((1, 0, np.float32), "dtype"),
        (([1], 0, np.int8, 7), "axis"),
    ],
)
def test_a_bad_quant_is_refused(arguments, named):
    with pytest.raises(InvalidError, match=named):
        Quant(*arguments)


def test_uniform_binary_op_info():
    info = UniformBinaryOpInfo(Quant(0.5), Quant(2**-7 * (1 + 2e-7)), Quant(4), -9.9, 1e9)
    assert info.is_valid() and info.is_same_storage_type()
    assert (info.fixed_point_pot(), info.clamp_min_max()) == ((-1, -7, 2), (-2, 127))

    for other in (Quant(0.3), Quant(0.5, 1), Quant(0.5, 0, np.uint8), Quant([0.5], axis=0), None):
        assert UniformBinaryOpInfo(Quant(1), other, Quant(1)).fixed_point_pot() is None
    assert not UniformBinaryOpInfo(Quant(1), Quant([1, 2], axis=0), Quant(1)).is_valid()
    assert UniformBinaryOpInfo(Quant(1), Quant(1, 0, np.uint8), Quant(1)).is_same_storage_type()
    assert not UniformBinaryOpInfo(Quant(1), Quant(1), Quant(1, 0, np.int16)).is_same_storage_type()


def test_comparison_params_are_checked():
    assert ComparisonParams("less", 8, 0, -3, 1, 1 << 30, 2, 1 << 30, False).type == 4
    with pytest.raises(InvalidError, match="input2_shift"):
        ComparisonParams("less", 8, 0, 3, 1, 1 << 30, 2, 1 << 30, False)
    with pytest.raises(InvalidError, match="type"):
        ComparisonParams(6, 8, 0, 0, 1, 1 << 30, 2, 1 << 30, False)
