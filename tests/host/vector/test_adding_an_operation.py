"""The example of docs/adding-an-operation.md."""

import importlib
import re
from pathlib import Path

import numpy as np

from tests.support.cases import assert_exact

PAGE = Path(__file__).parents[3] / "docs" / "adding-an-operation.md"


def test_the_pages_operation_passes_the_pages_test(m64, tmp_path, monkeypatch):
    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "added_operation.py").write_text("\n\n".join(blocks), encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("added_operation")
    module.test_normalize(m64)
    zeros = np.zeros((2, 3), np.float32)
    assert_exact(module.normalize(m64.tensor(zeros)), zeros)
