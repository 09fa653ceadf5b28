"""The SDRAM model accepts the data sheet's minimum times, and fails on one cycle less."""

import pytest

from polaris import DeviceError
from tests.support.sdram import (
    ACTIVE,
    ALL_BANKS,
    MODE,
    NOP,
    PARTS,
    PRECHARGE,
    READ,
    REFRESH,
    WRITE,
    Chip,
    build_model,
    cycles_of,
)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build_model(tmp_path_factory.mktemp("sdram"))


def test_data_comes_after_the_cas_latency_and_masks_hold(library):
    chip = Chip(library).start()
    chip.do(ACTIVE, bank=2, address=77)
    chip.do(WRITE, after=2, bank=2, address=5, dq=0x1234)
    chip.do(WRITE, bank=2, address=5, dq=0xABCD, dqm=0b01)
    chip.do(READ, bank=2, address=5)
    assert [chip.do(NOP) == 0xAB34 for _ in range(4)] == [False, False, True, False]


@pytest.mark.parametrize(
    ("rule", "before", "last", "cycles"),
    [
        ("tRCD", [(ACTIVE, {})], (READ, {}), 2),
        ("tRAS", [(ACTIVE, {})], (PRECHARGE, {}), 5),
        ("tRRD", [(ACTIVE, {})], (ACTIVE, {"bank": 1}), 2),
        ("tRP", [(ACTIVE, {}), (PRECHARGE, {"after": 9})], (ACTIVE, {}), 2),
        ("tRP", [(ACTIVE, {}), (PRECHARGE, {"after": 9})], (REFRESH, {}), 2),
        ("tWR", [(ACTIVE, {}), (WRITE, {"after": 9, "dq": 0})], (PRECHARGE, {}), 2),
        ("tRFC", [(REFRESH, {})], (ACTIVE, {}), 7),
        ("tMRD", [(MODE, {"address": 3 << 4})], (ACTIVE, {}), 2),
        ("drive DQ", [(ACTIVE, {}), (READ, {"after": 2})], (WRITE, {"dq": 0}), 5),
    ],
)
def test_minimum_times(library, rule, before, last, cycles):
    def run(after):
        chip = Chip(library).start()
        for command, pins in before:
            chip.do(command, **pins)
        chip.do(last[0], after=after, **last[1])

    run(cycles)
    with pytest.raises(DeviceError, match=rule):
        run(cycles - 1)


@pytest.mark.parametrize("clock_hz", [60e6, 90e6, 133e6])
@pytest.mark.parametrize(
    ("rule", "before", "last"),
    [
        ("tRCD", [(ACTIVE, {})], (READ, {})),
        ("tRAS", [(ACTIVE, {})], (PRECHARGE, {})),
        ("tRP", [(ACTIVE, {}), (PRECHARGE, {"after": 12})], (REFRESH, {})),
        ("tWR", [(ACTIVE, {}), (WRITE, {"after": 12, "dq": 0})], (PRECHARGE, {})),
        ("tRFC", [(REFRESH, {})], (ACTIVE, {})),
    ],
)
def test_the_model_asks_as_much_as_the_slowest_part_in_litedrams_tables(
    library, clock_hz, rule, before, last
):
    def run(after):
        chip = Chip(library, clock_hz).start()
        for command, pins in before:
            chip.do(command, **pins)
        chip.do(last[0], after=after, **last[1])

    cycles = max(cycles_of(part(clock_hz, "1:1"), rule) for part in PARTS)
    run(cycles)
    with pytest.raises(DeviceError, match=rule):
        run(cycles - 1)


@pytest.mark.parametrize(
    ("message", "commands"),
    [
        ("no row open", [(READ, {})]),
        ("ACTIVE with a row open", [(ACTIVE, {}), (ACTIVE, {"after": 9})]),
        ("AUTO REFRESH with a row open", [(ACTIVE, {}), (REFRESH, {"after": 9})]),
        ("nothing on DQ", [(ACTIVE, {}), (WRITE, {"after": 2})]),
        ("cuts a READ short", [(ACTIVE, {}), (READ, {"after": 2}), (WRITE, {"dq": 0})]),
        ("not modelled", [(MODE, {"address": 3 << 4 | 1})]),
    ],
)
def test_illegal_sequences(library, message, commands):
    chip = Chip(library).start()
    with pytest.raises(DeviceError, match=message):
        for command, pins in commands:
            chip.do(command, **pins)


def test_start_up_is_checked(library):
    with pytest.raises(DeviceError, match="tCK"):
        Chip(library, 134e6)
    with pytest.raises(DeviceError, match="pause after power-up"):
        Chip(library).do(PRECHARGE, after=19_999, address=ALL_BANKS)
    with pytest.raises(DeviceError, match="must precharge"):
        Chip(library).do(REFRESH, after=20_000)
    chip = Chip(library)
    chip.do(PRECHARGE, after=20_000, address=ALL_BANKS)
    with pytest.raises(DeviceError, match="before eight refreshes"):
        chip.do(ACTIVE, after=2)


def test_refresh_must_keep_its_pace(library):
    def refresh_every(cycles):
        chip = Chip(library).start()
        chip.do(ACTIVE)
        chip.do(PRECHARGE, after=5)
        for _ in range(9000):
            chip.do(REFRESH, after=cycles)

    refresh_every(781)
    with pytest.raises(DeviceError, match="refreshes are too few"):
        refresh_every(782)
