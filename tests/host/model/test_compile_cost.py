"""What compiling costs, counted in calls and bytes, which do not depend on the machine's load."""

import cProfile
import pstats
import tracemalloc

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
