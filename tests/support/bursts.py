"""Bursts as the bus's users ask for them, and as AXI carries them."""

import random

from polaris.isa.registers import PAGE_BYTES
from polaris_hw.axi import BURST_BEATS

INSIDE = range(0x12345000, 0xEDCBA000)
WINDOW = {"first_page": INSIDE.start // PAGE_BYTES, "last_page": INSIDE.stop // PAGE_BYTES - 1}


def burst_at(address, beats, config, marked=False):
    block, first_beat = divmod(address // config.bus_bytes, BURST_BEATS)
    return {"block": block, "first_beat": first_beat, "last_beat": first_beat + beats - 1, "marked": marked}


def draw_bursts(config, count):
    """Bursts in the window, its first and last words among them."""
    words = INSIDE[:: config.bus_bytes]
    bursts = []
    for address in [words[0], words[-1], *random.choices(words, k=count - 2)]:
        most = BURST_BEATS - address // config.bus_bytes % BURST_BEATS
        beats = random.choice([1, most, random.randint(1, most)])
        bursts.append(burst_at(address, beats, config, marked=random.random() < 0.3))
    return bursts


def strays(config):
    """The nearest words outside the window."""
    return INSIDE.start - config.bus_bytes, INSIDE.stop


def addresses_of(request, config):
    """The address of each beat of an AR or AW request, which must be a plain INCR burst."""
    fixed = {"id": 0, "burst": 1, "lock": 0, "cache": 0b0011, "prot": 0b000}
    assert {name: request[name] for name in fixed} == fixed
    assert 1 << request["size"] == config.bus_bytes
    return [request["addr"] + beat * config.bus_bytes for beat in range(request["len"] + 1)]
