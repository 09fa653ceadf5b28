"""The page that follows a model through the compiler shows what the compiler prints."""

import re
from pathlib import Path

import polaris
from polaris.compiler.pipeline import PASSES

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/compiler.md").read_text()


def test_each_excerpt_is_printed():
    lines = []
    polaris.compile(
        ROOT / "host/polaris_cli/models/digits.tflite", "m16", dump=lambda _, text: lines.extend(text)
    )
    excerpts = re.findall(r"```text\n(.*?)```", PAGE, re.S)
    assert len(excerpts) == 4
    for excerpt in excerpts:
        assert re.search(".*?".join(map(re.escape, excerpt.split("..."))), "\n".join([*lines, ""]), re.S), (
            excerpt
        )


def test_each_pass_is_listed():
    assert re.findall(r"^\| `(\w+)` \|", PAGE, re.M) == [rewrite.__name__ for rewrite in PASSES]
