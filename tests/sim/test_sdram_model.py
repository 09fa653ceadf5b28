"""The SDRAM model accepts the data sheet's minimum times, and fails on one cycle less."""

from pathlib import Path

import pytest
from litedram import modules

from polaris import DeviceError
from polaris_boards.memories.litedram_core import slowest_chip
from polaris_sim import native

MODE, REFRESH, PRECHARGE, ACTIVE, WRITE, READ, _, NOP = range(8)
ALL_BANKS = 1 << 10
UNDRIVEN = 1 << 16


class Chip:
    """By default at 100 MHz, so that a cycle is 10 ns."""

    def __init__(self, library, clock_hz=100e6):
        self.model = native.Instance(library, clock_hz)

    def do(self, command, *, after=1, bank=0, address=0, dqm=0, dq=UNDRIVEN):
        """Gives a command `after` cycles after the last one, and returns what is on DQ then."""
        self.model.call("hold", after - 1, NOP, 0, 0, 0, UNDRIVEN, results=1)
        return self.model.call("hold", 1, command, bank, address, dqm, dq, results=1)[0]

    def start(self):
        self.do(PRECHARGE, after=27_000, address=ALL_BANKS)
        for _ in range(8):
            self.do(REFRESH, after=10)
        self.do(MODE, after=10, address=3 << 4)
        self.do(NOP)
        return self


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    verilog = tmp_path_factory.mktemp("sdram") / "empty.v"
    verilog.write_text("module empty(input clk); endmodule\n")
    return native.library("the SDRAM", verilog, "empty", Path(__file__).with_name("sdram_probe.cpp"))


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


PARTS = [modules.MT48LC16M16, modules.IS42S16160, modules.AS4C16M16, modules.W9825G6KH6]


def cycles_of(chip, rule):
    return getattr(chip.timing_settings, rule) or 0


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


@pytest.mark.parametrize("part", PARTS)
def test_the_controller_waits_as_long_as_litedram_would_for_each_part(part):
    for clock_hz in range(25_000_000, 133_000_001, 1_000_000):
        ours, theirs = slowest_chip(clock_hz), part(clock_hz, "1:1")
        for rule in ("tRP", "tRCD", "tWR", "tWTR", "tRFC", "tCCD", "tRRD", "tRC", "tRAS"):
            assert cycles_of(ours, rule) >= cycles_of(theirs, rule), (rule, clock_hz)
        assert cycles_of(ours, "tREFI") <= cycles_of(theirs, "tREFI")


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
