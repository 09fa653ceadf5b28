"""The sites that DSPs and RAMs are given before nextpnr runs."""

import json
import re
from collections import Counter

import numpy as np
import pytest
from amaranth import Module, Signal, signed
from amaranth.back import verilog

from polaris_boards.ecp5 import floorplan, flow, placer
from polaris_boards.ecp5.multiplier import DspMultipliers
from polaris_hw.lib.multiplier import multiply
from polaris_hw.lib.ram import block_ram


def test_a_chain_between_two_pads_takes_its_sites_in_order():
    order = np.random.default_rng(0).permutation(41)
    chain, blocks = np.array([41, *order, 42]), order[1::2]
    fixed = np.hstack([np.full((2, 41), np.nan), [[0, 39], [4, 4]]])
    kind = placer.Blocks(blocks, np.array([np.arange(0, 40, 2), np.full(20, 4)], float))
    wires = placer.Wires(chain[:-1], chain[1:], np.ones(42))
    places = placer.place(fixed, wires, [np.setdiff1d(order, blocks)], [kind], size=(40, 9), seed=1)
    assert kind.assign(places).tolist() == list(range(20))


@pytest.mark.parametrize(("size", "dsps"), [("12k", 28), ("um-45k", 72), ("um5g-85k", 156)])
def test_a_chip_is_crowded_when_most_of_the_dsps_of_its_data_sheet_are_used(size, dsps):
    def using(count):
        return {"cells": {key: {"type": "MULT18X18D"} for key in range(count)}}

    assert floorplan.is_crowded(using(dsps * 3 // 4), flow.Part(size).device)
    assert not floorplan.is_crowded(using(dsps * 2 // 3), flow.Part(size).device)


@pytest.fixture
def crowded(tmp_path):
    """A folder with a netlist that needs every DSP of a 25F."""
    m, x, y = Module(), Signal(signed(4), name="x"), Signal(4, name="y")
    value = x
    for _ in range(28):
        m.d.sync += (factor := Signal(signed(4))).eq(value + 1)
        value = multiply(m, value, factor)[2:6].as_signed()
    read, write = block_ram(m, "ram", 4, 2048)
    m.d.sync += [write.addr.eq(write.addr + 1), read.addr.eq(read.addr + 3), y.eq(read.data)]
    m.d.comb += [write.en.eq(1), write.data.eq(value)]
    flow.synthesize(verilog.convert(m, platform=DspMultipliers(), ports=[x, y]), "top", tmp_path)
    return tmp_path


def test_nextpnr_routes_a_crowded_chip_with_its_blocks_where_they_were_put(crowded, capsys):
    ports = ["clk", "rst", *(f"{name}[{bit}]" for name in "xy" for bit in range(4))]
    balls = ["G2", "R1", "B2", "C2", "C1", "D2", "D1", "E2", "E1", "H3"]
    lpf = "".join(f'LOCATE COMP "{port}" SITE "{ball}";\n' for port, ball in zip(ports, balls, strict=True))
    lpf += 'FREQUENCY PORT "clk" 50000000.0 HZ;\n'
    area, (clock,) = flow.route(flow.Part("25k"), crowded, target_mhz=25, seed=1, constraints=lpf)
    assert "other router" not in capsys.readouterr().err
    assert clock.fmax_mhz > clock.wanted_mhz == 50
    assert "PASS at 50.00 MHz" in (crowded / "nextpnr_ecp5.log").read_text()

    sdf = (crowded / flow.DELAYS).read_text()
    tied = re.findall(r"INTERCONNECT (\S+) \S+/(?:CE0|RST0|SIGNED.|SOURCE.) ", sdf)
    assert sorted(Counter(tied).values()) == [4 * 3] * 7 * 2, "each four DSPs have a 0 and a 1 of their own"

    cells = json.loads((crowded / flow.NETLIST).read_text())["modules"]["top"]["cells"].values()
    sites = {cell["attributes"]["BEL"] for cell in cells if "BEL" in cell["attributes"]}
    assert (area.dsps, area.brams, len(sites)) == (28, 1, 29)
    (ram,) = (site for site in sites if "EBR" in site)
    x, y, name = re.fullmatch(r"X(\d+)/Y(\d+)/(\w+)", ram).groups()
    tiles = re.findall(r"^\.tile_group (.*)\n((?:.+\n)+)", (crowded / flow.ROUTED).read_text(), re.M)
    assert any(f"R{y}C{x}:" in names and f"{name}.MODE DP16KD" in settings for names, settings in tiles)


@pytest.mark.parametrize(
    ("late_wires", "hopeless"),
    [
        ([10] * 29, False),
        ([10] * 30, True),
        ([10] * 29 + [0] + [10] * 369, False),
        ([0] + [10] * 399, True),
    ],
)
def test_router2_gets_more_rounds_once_one_was_in_time(late_wires, hopeless):
    rounds = (f"iter={n} wires=9 overused=1 tmgfail={late} archfail=NA" for n, late in enumerate(late_wires))
    assert flow.router2_has_stalled("\n".join(rounds)) == hopeless


def test_a_crowded_chip_that_misses_its_clock_is_still_routed(crowded, capsys):
    _, (clock,) = flow.route(flow.Part("25k"), crowded, target_mhz=500, seed=1)
    assert 25 < clock.fmax_mhz < clock.wanted_mhz == 500
    assert "other router" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("remaining", "stalled"),
    [
        ([9000] * 10, False),
        ([9000] * 11, True),
        ([9000] * 10 + [8900], False),
        ([8000, *range(9000, 8000, -100)], True),
        ([*range(30, -1, -1)], False),
    ],
)
def test_the_default_router_has_ten_reports_to_get_further(remaining, stalled):
    reports = (
        f"Info: {n:7}000 |    18896     110632 |  149   843 | {arcs:9}|       2.40     323.31|"
        for n, arcs in enumerate(remaining)
    )
    assert flow.router1_has_stalled("\n".join(reports)) == stalled


def test_router2_takes_over_from_a_router_that_stalls(crowded, capsys, monkeypatch):
    monkeypatch.setattr(flow, "router1_has_stalled", lambda log: "Packing" in log)
    _, (clock,) = flow.route(flow.Part("25k"), crowded, target_mhz=50, seed=1)
    assert "other router" in capsys.readouterr().err
    assert clock.fmax_mhz > clock.wanted_mhz == 50
    assert "PASS at 51.50 MHz" in (crowded / "nextpnr_ecp5.log").read_text()
    assert "Packing" in (crowded / "nextpnr_ecp5.seed1.stalled.log").read_text()
