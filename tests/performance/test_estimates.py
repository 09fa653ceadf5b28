"""The compiler's estimate of a model's cycles, against the core's counter."""

from unittest import mock

import numpy as np
import pytest

import polaris
from polaris.runtime.device import Device
from polaris_cli.commands.simulate import power_up
from tests.support.random_networks import random_network
from tests.support.serving import serving

QUICK = ["str_ww_ref_model", "micro_speech"]
OTHERS = ["kws_ref_model", "pretrainedResnet_quant", "vww_96_int8", "mcunet_vww", "mnv1_025_128_uint8"]
EXPORTS = ["torch_yolo_block_int8", "torch_unet_int8", "keras_cnn_16x8"]


def check(net):
    net(*(np.zeros(info.shape, info.dtype) for info in net.inputs))
    assert net.executable.estimated_cycles == pytest.approx(net.report.cycles, rel=0.1)


def drawn(seed):
    d, outputs = random_network(seed, 30)
    return d.finish(*outputs)


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(name, marks=pytest.mark.long) for name in OTHERS)])
def test_a_reference_model(each_ctx, models, name):
    check(each_ctx.load_model(models / f"{name}.tflite"))


@pytest.mark.long
@pytest.mark.parametrize("name", EXPORTS)
def test_an_exported_model(each_ctx, corpus, name):
    check(each_ctx.load_model(corpus / "exports" / f"{name}.tflite"))


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(n, marks=pytest.mark.long) for n in range(2, 20))])
def test_a_random_network(each_ctx, seed):
    check(each_ctx.load_model(drawn(seed)))


@pytest.mark.long
@pytest.mark.parametrize("config", ["m16", "m64", "m128", "m256f"])
def test_with_sdram(models, config):
    with (
        serving(power_up("ulx3s-85f", config, link="ethernet")) as server,
        polaris.create_context(server.url) as ctx,
    ):

        def straight_in(address, data):
            server.board.write_memory(address, memoryview(data).cast("B"))

        for model in [
            *(models / f"{name}.tflite" for name in [*QUICK, "vww_96_int8"]),
            *map(drawn, range(6)),
        ]:
            with mock.patch.object(Device, "write", side_effect=straight_in):
                net = ctx.load_model(model)
            check(net)
