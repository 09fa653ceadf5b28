"""The PLLs. No simulation has one, so the ECP5's is judged by the bits that the chip would get."""

import re

import migen
import pytest
from amaranth import Instance
from litex.soc.cores.clock import ECP5PLL, S7PLL
from migen.fhdl import verilog

from polaris_boards import tools
from polaris_boards.ecp5 import flow
from polaris_boards.ecp5 import pll as ecp5_pll
from polaris_boards.ecp5.bitstream import read_clocks
from polaris_boards.ecp5.pll import Ecp5Pll
from polaris_boards.xilinx.pll import Series7Pll
from tests.support.toy_boards import polaris, use_toys


def unpack(folder):
    tools.run("ecpunpack", ["polaris.bit", "unpacked"], folder, "Unpacking")
    return (folder / "unpacked").read_text()


def clocks_of(module, ports, folder):
    """Routes another project's PLL, `pll`, whose `ports` are the reference, CLKOS and CLKOS2."""
    connections = ", ".join(f".{port}({net})" for port, net in zip(ports, ["clk", "a", "b"], strict=True))
    top = f"module top(input clk, output a, b); pll pll({connections}); endmodule"
    flow.synthesize(module + top, "top", folder)
    flow.route(flow.Part("25k"), folder, target_mhz=25, seed=1)
    tools.run("ecppack", [flow.ROUTED, "polaris.bit"], folder, "Packing")
    return read_clocks(unpack(folder), 25_000_000)


def test_the_reader_of_bits_finds_what_ecppll_was_asked_for(tmp_path):
    wanted = "-i 25 -o 90 --clkout1 45 --clkout2 45 --phase2 270 -f pll.v"
    tools.run("ecppll", wanted.split(), tmp_path, "Asking ecppll")
    found = clocks_of((tmp_path / "pll.v").read_text(), ["clkin", "clkout1", "clkout2"], tmp_path)
    assert (found.clock_hz, found.sdram_clock_hz) == (45e6, 45e6)
    assert found.sdram_lead_seconds == pytest.approx(0.25 / 45e6, rel=0.04)


@pytest.mark.long
def test_the_reader_of_bits_finds_what_litex_was_asked_for(tmp_path):
    pll, reference = ECP5PLL(), migen.Signal(name="reference")
    domains = [migen.ClockDomain(name, reset_less=True) for name in ("first", "core", "sdram")]
    pll.register_clkin(reference, 25e6)
    for domain, hz, phase in zip(domains, [25e6, 60e6, 60e6], [0, 0, 297], strict=True):
        pll.create_clkout(domain, hz, phase=phase, margin=0, with_reset=False)
    module = verilog.convert(pll, {reference, domains[1].clk, domains[2].clk}, name="pll").main_source
    found = clocks_of(module, ["reference", "core_clk", "sdram_clk"], tmp_path)
    assert (found.clock_hz, found.sdram_clock_hz) == (60e6, 60e6)
    assert found.sdram_lead_seconds == pytest.approx(63 / 360 / 60e6)


@pytest.mark.parametrize(
    ("board", "reference_hz", "clock_hz"),
    [
        ("ulx3s-25f", 25_000_000, 60e6),
        pytest.param("icepi-zero", 50_000_000, 60e6, marks=pytest.mark.long),
        pytest.param("ulx3s-85f", 25_000_000, 90e6, marks=pytest.mark.long),
    ],
)
def test_a_bitstream_has_the_boards_clocks(board, reference_hz, clock_hz, monkeypatch, tmp_path):
    use_toys(monkeypatch, adders=1)
    assert polaris("build", "--board", board, "-o", tmp_path).exit_code == 0
    unpacked = unpack(tmp_path)
    assert not re.search(r"OUTDIVIDER_MUX. REFCLK", unpacked)
    found = read_clocks(unpacked, reference_hz)
    assert (found.clock_hz, found.sdram_clock_hz) == (clock_hz, clock_hz)
    assert found.sdram_lead_seconds == pytest.approx(3e-9, abs=0.16e-9)


def bypassed(ports):
    return {name: value for name, value in ports.items() if not re.match("o_CLKOP|p_OUTDIVIDER", name)}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (bypassed, "bypasses the PLL"),
        pytest.param(
            lambda ports: ports | {"p_CLKOS2_FPHASE": 0}, "set the PLL up wrongly", marks=pytest.mark.long
        ),
    ],
)
def test_a_build_refuses_a_bitstream_with_other_clocks(spoil, message, monkeypatch, tmp_path):
    use_toys(monkeypatch, adders=1)
    monkeypatch.setattr(ecp5_pll, "Instance", lambda cell, **ports: Instance(cell, **spoil(ports)))
    result = polaris("build", "--board", "ulx3s-25f", "-o", tmp_path)
    assert result.exit_code == 1
    assert message in result.stderr
    assert not list(tmp_path.rglob("*.bit"))


@pytest.mark.parametrize(
    ("ours", "theirs", "comparison_hz", "references_mhz"),
    [
        (Ecp5Pll, ECP5PLL, ECP5PLL.pfd_freq_range[0], [12, 25, 30, 48, 50, 100]),
        (Series7Pll, S7PLL, S7PLL.clkin_freq_range[0], [100]),
    ],
)
def test_the_pll_comes_close_from_below_and_within_litexs_limits(ours, theirs, comparison_hz, references_mhz):
    low_hz, high_hz = theirs().vco_freq_range
    for reference_mhz in references_mhz:
        for wanted_hz in range(25_000_000, 133_000_001, 500_000):
            dividers = ours.solve(reference_mhz * 1_000_000, wanted_hz)
            assert 0.98 * wanted_hz < dividers.clock_hz <= wanted_hz
            assert low_hz <= dividers.oscillator_hz <= high_hz
            assert dividers.reference_hz / dividers.reference >= comparison_hz
