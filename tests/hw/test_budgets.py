"""Each configuration keeps to the RAM that its published comparisons assume."""

import pytest
from amaranth.hdl import Fragment, MemoryInstance, Shape

from polaris.isa import CONFIGS
from polaris_hw.core import Core


def ram_bits(fragment):
    if isinstance(fragment, MemoryInstance):
        return Shape.cast(fragment._data.shape).width * fragment._data.depth
    return sum(ram_bits(child) for child, *_ in fragment.subfragments)


@pytest.mark.parametrize(
    ("name", "most_kib"), [("m16", 48), ("m64", 128), ("m128", 208), ("m256", 384), ("m256f", 228)]
)
def test_on_chip_ram(name, most_kib):
    config = CONFIGS[name]
    ram_bytes = ram_bits(Fragment.get(Core(config), None)) / 8
    assert config.scratchpad_bytes + config.weight_bytes < ram_bytes <= most_kib << 10
