"""An installed Polaris works without its checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
FOLDERS = ["host", "hw", "sim", "boards"]


def call(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.check_output(command, cwd=cwd, env=environment, timeout=1200, text=True)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a copy, since setuptools leaves files beside the source and reuses stale ones."""
    copy = tmp_path_factory.mktemp("source")
    for name in FOLDERS:
        left_out = shutil.ignore_patterns("__pycache__", "*.egg-info")
        shutil.copytree(ROOT / name, copy / name, symlinks=True, ignore=left_out)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    call(sys.executable, "-m", "build", "--wheel", cwd=copy)
    return next(copy.glob("dist/*.whl"))


def assert_works(requirement, folder):
    call(sys.executable, "-m", "venv", "env", cwd=folder)
    programs = folder / "env" / "bin"
    call(programs / "pip", "install", "--no-compile", "-c", ROOT / "constraints.txt", requirement, cwd=folder)
    facts = json.loads(call(programs / "polaris", "demo", "--json", cwd=folder))
    assert facts["predictions"] == list(range(10))
    call(programs / "polaris", "verilog", "--config", "m16", "-o", "core", cwd=folder)
    assert "module polaris_core" in (folder / "core" / "polaris_core.v").read_text()
    model = ROOT / "host/polaris_cli/models/digits.tflite"
    call(programs / "polaris", "compile", model, "--c", "firmware", cwd=folder)
    call("sh", "-c", "cc -c *.c", cwd=folder / "firmware")


def test_the_wheel_holds_every_file_of_the_packages(wheel):
    sources = [(name, path) for name in FOLDERS for path in (ROOT / name).glob("polaris*/**/*.*")]
    names = {path.relative_to(ROOT / name).as_posix() for name, path in sources if path.suffix != ".pyc"}
    names |= {f"polaris/executable/c/{path.name}" for path in (ROOT / "host/c").iterdir()}  # Through a link.
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {name for name in names if ".egg-info/" not in name}


@pytest.mark.long
def test_an_installed_wheel_runs_the_demo_and_writes_verilog(wheel, tmp_path):
    assert_works(wheel, tmp_path)


@pytest.mark.long
def test_an_install_from_git_runs_the_demo_and_writes_verilog(tmp_path):
    assert_works(f"git+{ROOT.as_uri()}", tmp_path)
