"""The example of docs/adding-a-board.md."""

import re
import sys
from pathlib import Path

from polaris import Config
from polaris_boards import catalog
from polaris_boards.serial_board import SerialBoard
from tests.support.toy_system import Toy

PAGE = Path(__file__).parents[2] / "docs" / "adding-a-board.md"


def test_one_file_adds_a_board(tmp_path, monkeypatch):
    (tmp_path / "versa.py").write_text(re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[0])
    monkeypatch.setattr(catalog, "__path__", [*catalog.__path__, str(tmp_path)])
    monkeypatch.setattr(SerialBoard, "_system", lambda *_: Toy())
    board = catalog.find("versa-ecp5")
    del sys.modules[f"{catalog.__name__}.versa"]

    verilog, pins = board.sources(Config.load(board.config), board.wanted_hz(None))
    assert board.part.arguments == ["--um-45k", "--package", "CABGA381", "--speed", "8"]
    assert board.clock_hz(board.wanted_hz(None)) == 60_000_000
    assert "EHXPLLL" in verilog
    assert 'LOCATE COMP "uart_0__rx__io"' in pins
