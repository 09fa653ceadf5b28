"""The pages about models say what the code does, and their examples run."""

import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from polaris.frontends.tflite.registry import RULES
from polaris_cli import main

ROOT = Path(__file__).parents[3]


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


@pytest.mark.parametrize(
    ("name", "language"),
    [
        ("README.md", "python"),
        ("docs/simulation.md", "python"),
        ("docs/models.md", "python"),
        ("docs/command-line.md", "sh"),
    ],
)
def test_examples_run(tmp_path, name, language):
    (tmp_path / "host").symlink_to(ROOT / "host")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    interpreter = {"python": [sys.executable, "-c"], "sh": ["sh", "-ec"]}[language]
    assert blocks(name, language)
    for code in blocks(name, language):
        subprocess.run([*interpreter, code], cwd=tmp_path, env=environment, check=True, timeout=900)


def test_the_table_lists_exactly_the_operators_that_run():
    rows = re.findall(
        r"^\| (`[A-Z].*?) \|", page("docs/operators.md").partition("## Where the judges")[0], re.MULTILINE
    )
    assert sorted(re.findall(r"`(\w+)`", "".join(rows))) == sorted(RULES)


def test_the_docs_name_the_judges_that_are_installed():
    text = " ".join(page("docs/operators.md").split())
    assert f"`tflite-micro` {metadata.version('tflite-micro')}," in text
    assert f"LiteRT {metadata.version('ai-edge-litert')}'s" in text


@pytest.mark.parametrize("name", ["run", "inspect", "compile"])
def test_every_option_is_described(name):
    flags = [flag for option in main.get_command(None, name).params for flag in option.opts]
    assert [x for x in flags if x.startswith("--") and f"`{x}" not in page("docs/command-line.md")] == []


@pytest.mark.parametrize("name", ["keras", "pytorch"])
def test_a_converter_s_page_quotes_its_script(name):
    script, quoted = (
        "".join(page(f"examples/{name}_to_polaris.py").split()),
        blocks(f"docs/{name}.md", "python"),
    )
    assert quoted
    assert [code for code in quoted if "".join(code.split()) not in script] == []
