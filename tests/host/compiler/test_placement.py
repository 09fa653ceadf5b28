import random

import numpy as np

from polaris.compiler.codegen.ring import Ring
from polaris.compiler.codegen.scratchpad import Scratchpad
from polaris.isa import CONFIGS

CONFIG = CONFIGS["m64"]


def test_a_ring_finds_exactly_what_is_intact():
    rng, ring, memory, placed = random.Random(0), Ring(range(10, 110)), [None] * 110, {}
    for name in range(200):
        size = rng.randint(1, 60)
        start = ring.take(size, name)
        assert start >= 10 and start + size <= 110
        memory[start : start + size], placed[name] = [name] * size, (start, size)
        for old, (start, size) in placed.items():
            assert ring.find(old) == (start if memory.count(old) == size else None)


def test_blocks_of_the_scratchpad_never_overlap():
    rng, scratchpad, blocks = random.Random(0), Scratchpad(CONFIG), []
    for _ in range(500):
        if (size_bytes := rng.randint(1, 20_000)) <= scratchpad.room_bytes:
            blocks.append(scratchpad.take([size_bytes], np.uint8))
        else:
            scratchpad.give_back(blocks.pop(rng.randrange(len(blocks))))
        edges = [edge for span in sorted(block.span[1:] for block in blocks) for edge in span]
        assert [0, *edges, CONFIG.scratchpad_bytes] == sorted([0, *edges, CONFIG.scratchpad_bytes])
    scratchpad.give_back(*blocks)
    assert scratchpad.room_bytes == CONFIG.scratchpad_bytes


def test_a_block_keeps_out_of_a_busy_bank():
    scratchpad = Scratchpad(CONFIG)
    first = scratchpad.take([100], np.uint8)
    second = scratchpad.take([100], np.uint8, apart_from=[first])
    assert first.address // CONFIG.bank_bytes != second.address // CONFIG.bank_bytes
