"""Runs the `polaris` command in the current folder."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from polaris_cli import main

_MEASURED = """
import atexit, sys, polaris_cli
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
polaris_cli.main()
"""


def polaris(*args, status=0):
    result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run(model, *args, status=0):
    """With the model as `m.tflite`, and `args` after `--input`. Only a success may leave outputs."""
    Path("out.npz").unlink(missing_ok=True)
    Path("m.tflite").write_bytes(model)
    result = polaris("run", "m.tflite", "--output", "out.npz", "--input", *args, status=status)
    assert Path("out.npz").exists() == (status == 0)
    return result


def output():
    with np.load("out.npz") as saved:
        return saved["output_0"]


def save(name, array):
    with open(name, "wb") as file:
        np.save(file, array)
    return name


def written(name, data):
    Path(name).write_bytes(data)
    return name


def cut_short(name, write):
    write(name)
    return written(name, Path(name).read_bytes()[:-50])


def facts(model, *args):
    return json.loads(run(model, *args, "--json").stdout)


def refusal(model, *args):
    """The one line that bad input gets."""
    (line,) = [line for line in run(model, *args, status=2).stderr.splitlines() if line]
    return line


def peak_bytes(*args):
    """Of a process of its own, which must succeed."""
    command = [sys.executable, "-c", _MEASURED, *map(str, args)]
    status = subprocess.run(command, check=True, capture_output=True, text=True, timeout=600).stderr
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
