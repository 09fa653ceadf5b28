"""docs/adding-a-board.md, followed for every ECP5 board that amaranth-boards has."""

import importlib
import json
import re
import sys
from pathlib import Path

import pytest

from polaris import Config
from polaris_boards import catalog
from tests.support.toy_boards import polaris, use_toys

PAGE = Path(__file__).parents[2] / "docs" / "adding-a-board.md"
EXAMPLE, WITH_A_UART = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[:2]

WITH_UART = [
    "colorlight_5a75b_r7_0.Colorlight_5A75B_R70Platform",
    "ecp5_5g_evn.ECP55GEVNPlatform",
    "ecpix5.ECPIX545Platform",
    "icepi_zero.IcepiZero1_3Platform",
    "icesugar_pro.ICESugarProPlatform",
    "supercon19badge.Supercon19BadgePlatform",
    "ulx3s.ULX3S_45F_Platform",
    "versa_ecp5.VersaECP5Platform",
    "versa_ecp5_5g.VersaECP55GPlatform",
]
WITHOUT_UART = [
    "butterstick.ButterStickPlatform",
    "logicbone.LogicbonePlatform",
    "orangecrab_r0_1.OrangeCrabR0_1Platform",
    "orangecrab_r0_2.OrangeCrabR0_2Platform",
]


@pytest.fixture
def add(tmp_path, monkeypatch):
    """Puts a file in the catalog: the page's example, for another platform and with other changes."""
    monkeypatch.setattr(catalog, "__path__", [*catalog.__path__, str(tmp_path)])

    def write(platform="versa_ecp5.VersaECP5Platform", *change, source=EXAMPLE):
        module, name = platform.split(".")
        source = source.replace("versa_ecp5", module).replace("VersaECP5Platform", name)
        (tmp_path / "mine.py").write_text(re.sub(*change, source) if change else source)
        importlib.invalidate_caches()

    yield write
    del sys.modules[f"{catalog.__name__}.mine"]


def design_of(name):
    board = catalog.find(name).with_link(None)
    return board.design(Config.load(board.config), board.wanted_hz(None))


def refusal(tmp_path):
    result = polaris("build", "--board", "versa-ecp5", "-o", tmp_path / "build", "--json")
    assert result.exit_code == 2
    (line,) = json.loads(result.stdout)["error"].splitlines()
    return line


@pytest.mark.parametrize("platform", WITH_UART)
def test_a_board_with_a_uart_has_all_that_it_needs(platform, add, monkeypatch):
    use_toys(monkeypatch)
    add(platform)
    design = design_of("versa-ecp5")
    assert design.dividers.clock_hz == 60_000_000
    assert "EHXPLLL" in design.verilog
    assert 'LOCATE COMP "uart_0__rx__io"' in design.files["top.lpf"]


@pytest.mark.long
@pytest.mark.parametrize("platform", WITH_UART)
def test_the_tools_take_its_pins_and_its_clock(platform, add, monkeypatch, tmp_path):
    use_toys(monkeypatch, adders=1)
    add(platform)
    result = polaris("build", "--board", "versa-ecp5", "-o", tmp_path / "build")
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("platform", WITHOUT_UART)
def test_a_board_without_one_is_told_how_to_add_it(platform, add, tmp_path):
    add(platform)
    assert re.fullmatch(r"versa-ecp5: .* no `uart`: .*resources=\[UARTResource\(.*", refusal(tmp_path))


def test_the_pages_way_to_add_a_uart_works(add, monkeypatch):
    use_toys(monkeypatch)
    add(source=WITH_A_UART)
    assert 'LOCATE COMP "uart_0__tx__io" SITE "M18"' in design_of("orangecrab").files["top.lpf"]


@pytest.mark.parametrize(
    ("platform", "field", "message"),
    [
        ("versa_ecp5.VersaECP5Platform", "", "has no `sdram`: .*block_ram_bytes="),
        ("colorlight_5a75b_r7_0.Colorlight_5A75B_R70Platform", "", "not a 16-bit chip .*block_ram_bytes="),
        ("supercon19badge.Supercon19BadgePlatform", "", "not a 16-bit chip .*block_ram_bytes="),
        ("versa_ecp5.VersaECP5Platform", "block_ram_bytes=1000", "a multiple of 4096"),
    ],
)
def test_a_memory_that_cannot_be_is_refused(platform, field, message, add, tmp_path):
    add(platform, r"block_ram_bytes=.*", field)
    assert re.search(message, refusal(tmp_path))


@pytest.mark.long
def test_a_design_with_too_much_block_ram_is_refused_before_it_is_placed(add, tmp_path):
    add("icesugar_pro.ICESugarProPlatform")
    assert re.search(r"needs \d+ block RAMs .* has 56: lower block_ram_bytes", refusal(tmp_path))
