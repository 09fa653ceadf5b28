"""The Verilog that users get, between cocotbext-axi's models, driven by the real `Context`."""

import numpy as np
import pytest

from polaris import Quant, ops
from polaris.isa import CONFIGS
from polaris_hw import verilog
from polaris_sim import bench, golden, native
from polaris_sim.bench.core import CocotbTransport, drive
from tests.support.matrix_commands import check_extremes


def work(ctx):
    rng = np.random.default_rng(0)
    image = rng.integers(-128, 128, (1, 3, 4, 3), np.int8)
    filters = rng.integers(-128, 128, (5, 2, 2, 3), np.int8)
    bias = rng.integers(-5000, 5000, 5, np.int32)
    x_quant, w_quant, out_quant = Quant(0.5, 3), Quant(0.01), Quant(1.5, -7)

    before = ctx.counters()
    y = ops.conv2d(ctx.tensor(image, x_quant), ctx.tensor(filters, w_quant), bias, out_quant=out_quant)
    np.testing.assert_array_equal(y.numpy(), golden.conv(image, x_quant, filters, w_quant, bias, out_quant))
    used = ctx.counters() - before
    # The bias is clamped on the chip, so that no sum wraps, and reaches the weight buffer through memory.
    assert used.bytes_written == y.size + bias.nbytes and 0 < used.matrix_cycles < used.cycles

    a, b = rng.integers(-(2**31), 2**31, (2, 9), np.int32)
    np.testing.assert_array_equal((ctx.tensor(a) * ctx.tensor(b)).numpy(), a * b)


async def runs_jobs(dut, config, jobs):
    def checked(ctx):
        assert ctx.config == config
        jobs(ctx)

    await drive(CocotbTransport(dut, memory_bytes=1 << 16, stall=0.3), checked)


@pytest.mark.parametrize(
    ("name", "jobs"),
    [
        ("m16", work),
        *(pytest.param(name, check_extremes, marks=pytest.mark.long) for name in ("m128", "m256f")),
    ],
)
def test_the_driver_runs_the_core(simulator, name, jobs):
    config = CONFIGS[name]
    text = native.cached_verilog([config], lambda: verilog.generate(config)).read_text()
    bench.run(text, runs_jobs, simulator, top=verilog.TOP, timeout_seconds=600, config=config, jobs=jobs)
