"""`polaris build`. The quick tests put a toy in the place of the system, and run the real tools on it."""

import json
import os
import re

import pytest
from click.testing import CliRunner

from polaris_boards import catalog
from polaris_boards.ecp5.pll import Ecp5Pll
from polaris_boards.serial_board import SerialBoard
from polaris_boards.xilinx.pll import Series7Pll
from polaris_cli import main
from tests.support.toy_system import Toy


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.setattr(SerialBoard, "_system", lambda *_: Toy())


@pytest.fixture
def loader(tmp_path, monkeypatch):
    """An `openFPGALoader` that notes its arguments in the file that this gives."""
    program = tmp_path / "openFPGALoader"
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > "$0.arguments"\necho Loading\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return tmp_path / "openFPGALoader.arguments"


def build(*arguments):
    return CliRunner().invoke(main, ["build", *map(str, arguments)], catch_exceptions=False)


def test_only_a_build_that_meets_timing_leaves_and_loads_a_bitstream(toy, loader, tmp_path):
    folder = tmp_path / "my build; $HOME"
    result = build("--board", "ULX3S-12F", "--clock", 26, "-o", folder, "--program", "--json")
    assert result.exit_code == 0, result.output
    report, bitstream = json.loads(result.stdout), folder / "polaris.bit"
    assert 25.9 < report["clock_mhz"] <= 26 < report["fmax_mhz"]
    assert (report["bitstream"], report["dsps"], report["brams"]) == (str(bitstream), 0, 0)
    assert report["luts"] > 96
    assert b"LFE5U-12F" in bitstream.read_bytes()
    assert loader.read_text().splitlines() == ["--board", "ulx3s", str(bitstream)]
    assert "End of script" in (folder / "yosys.log").read_text()

    loader.unlink()
    result = build("--board", "ulx3s-12f", "--clock", 133, "-o", folder, "--program")
    assert result.exit_code == 1
    assert re.search(r"reaches [\d.]+ MHz, not 13.*--clock(.|\n)*total\S* -> \S*total", result.stderr)
    assert not bitstream.exists()
    assert not loader.exists()
    assert "Max frequency" in (folder / "nextpnr_ecp5.log").read_text()


def test_the_arty_gets_verilog_constraints_and_a_script(toy, tmp_path):
    report = json.loads(build("--board", "arty-a7-100t", "-o", tmp_path, "--json").stdout)
    assert (report["bitstream"], report["fmax_mhz"], report["clock_mhz"]) == (None, None, 100)
    assert report["luts"] > 0
    assert "synth_design -top top -part xc7a100ticsg324-1L" in (tmp_path / "build.tcl").read_text()
    constraints = (tmp_path / "top.xdc").read_text()
    assert "create_clock" in constraints
    assert {"E3", "A9", "D10"} <= set(re.findall(r"LOC (\w+)", constraints))  # The clock, RX and TX.


@pytest.mark.long
def test_the_pynq_gets_the_core_and_a_script(tmp_path):
    result = build("--board", "pynq-z2", "--config", "m16", "--clock", 80, "-o", tmp_path, "--json")
    assert 16 <= json.loads(result.stdout)["dsps"] <= 28
    assert "PCW_FPGA0_PERIPHERAL_FREQMHZ 80.0\n" in (tmp_path / "build.tcl").read_text()
    assert "module polaris_core(" in (tmp_path / "polaris_core.v").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--board icebreaker", "the boards are .*ulx3s-85f"),
        ("--board ulx3s-25f --clock 500", "from 25 to 133 MHz"),
        ("--board ulx3s-25f --clock nan", "from 25 to 133 MHz"),
        ("--board ulx3s-25f --config m32", "config must be"),
        ("--board ulx3s-25f --config m64", "has 28 DSPs.* needs at least 64"),
        ("--board ulx3s-25f --program", "apt install openfpgaloader"),
        ("--board arty-a7-100t --program", "vendor's tool"),
        ("--board pynq-z2 --baud 115200", "no serial bridge"),
    ],
)
def test_bad_input_is_refused_before_any_tool_runs(arguments, message, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = build(*arguments.split(), "-o", tmp_path, "--json")
    assert result.exit_code == 2
    assert re.search(message, json.loads(result.stdout)["error"])
    assert not list(tmp_path.iterdir())


def test_every_size_of_the_ulx3s_has_a_name():
    sizes = {name: board.part.size for name, board in catalog.boards().items() if name.startswith("ulx3s")}
    assert sizes == {f"ulx3s-{size}f": f"{size}k" for size in (12, 25, 45, 85)}


@pytest.mark.parametrize(("pll", "reference_hz"), [(Ecp5Pll, 25_000_000), (Series7Pll, 100_000_000)])
def test_the_pll_comes_close_to_any_clock_from_below(pll, reference_hz):
    for wanted_hz in range(25_000_000, 133_000_001, 500_000):
        dividers = pll.solve(reference_hz, wanted_hz)
        assert 0.98 * wanted_hz < dividers.clock_hz <= wanted_hz
        assert pll.OSCILLATOR_HZ[0] <= dividers.oscillator_hz <= pll.OSCILLATOR_HZ[1]
