"""What compiling costs, counted in calls and bytes, which do not depend on the machine's load."""

import cProfile
import json
import pstats
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from tests.support.networks import chain


def cost(ctx, model):
    tracemalloc.start()
    try:
        with cProfile.Profile() as profile:
            ctx.load_model(model)
        return pstats.Stats(profile).total_calls, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("small", "large"),
    [((20, 8, 8), (200, 8, 8)), ((1, 60, 32), (1, 190, 32)), ((1, 2, 320), (1, 2, 1012))],
    ids=["layers", "activations", "weights"],
)
def test_ten_times_the_model_costs_about_ten_times_as_much(m64, small, large):
    for before, after in zip(cost(m64, chain(*small)), cost(m64, chain(*large)), strict=True):
        assert after < 13 * before


@pytest.mark.long
def test_mobilenet_v2_compiles_in_ten_seconds_and_a_gibibyte(models):
    command = [sys.executable, "-m", "tools.compile_time", models / "mnv2_224_ptq.tflite"]
    figures = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[3], timeout=900))
    assert figures["cpu_seconds"] < 10
    assert figures["peak_mib"] < 1024
