"""Random programs on the named configurations and on odd ones. `make soak` runs the long ones."""

import pytest

from tests.support import random_programs as programs

BATCH = 50
QUICK = {"m16": 100, "m64": 50, "m128": 20, "m256": 10, "m256f": 10, "small-float": 50}
SOAK = 10_000


@pytest.mark.parametrize("name", QUICK)
def test_random_programs(name):
    for seed in range(QUICK[name]):
        programs.run(programs.CONFIGS[name], seed)


@pytest.mark.long
@pytest.mark.parametrize("batch", range(SOAK // BATCH))
def test_soak(batch):
    configs = list(programs.CONFIGS.values())
    for number in range(batch * BATCH, (batch + 1) * BATCH):
        programs.run(configs[number % len(configs)], 1000 + number)
