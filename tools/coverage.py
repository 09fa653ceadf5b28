"""`make coverage`: Verilator's line and toggle coverage of the core, under `TESTS` or those named."""

import os
import re
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from polaris_hw import verilog
from polaris_sim import device, native
from tests.support.random_programs import CONFIGS
from tools.mutation.suite import Redirection

CONFIG = CONFIGS["every-block"]
# The usual harness, but a model writes its counts as it closes.
HARNESS = """
#define close_model close_silently
#include "{harness}"
#undef close_model
#include "verilated_cov.h"

EXPORT close_model(Core* core) {{
    core->top.contextp()->coveragep()->write(getenv("POLARIS_COVERAGE"));
    return close_silently(core);
}}
"""
# Opening a simulator with so many counters takes seconds, so these are tests that share a few.
TESTS = [
    "tests/hw/core/test_commands.py",
    "tests/hw/core/test_matrix_commands.py",
    "tests/hw/core/test_faults.py::test_an_error_response[m16-3]",
    "tests/hw/core/test_faults.py::test_a_soft_reset_in_the_midst_of_arithmetic",
    "tests/host/api/test_elementwise.py",
    "tests/host/api/test_layers.py",
]
KINDS = {"line": "line", "branch": "line", "toggle": "toggle"}


def instrument(folder, hits):
    """From now on, every simulator adds the points that it covered to `hits`."""
    usual = Path(device.__file__).with_name("core.cpp")
    (harness := folder / "harness.cpp").write_text(HARNESS.format(harness=usual))
    os.environ["POLARIS_COVERAGE"] = str(counts := folder / "counts.dat")
    native._PLAIN = replace(
        plain := native._PLAIN,
        verilator_flags=(*plain.verilator_flags, "--coverage-line", "--coverage-toggle"),
        optimization=(),  # With so many counters, optimizing takes longer than it saves.
        defines=(*plain.defines, "-DVM_COVERAGE=1"),
        runtime=(*plain.runtime, "verilated_cov.cpp"),
    )
    library, call = native.library, native._call
    native.library = lambda name, source, top, _, **options: library(name, source, top, harness, **options)

    def call_and_collect(library, name, *arguments):
        call(library, name, *arguments)
        if name == "close_model":
            for line in counts.read_text().splitlines()[1:]:
                point, _, count = line.rpartition(" ")
                hits[point] |= count != "0"

    native._call = call_and_collect


def report(hits):
    points, covered = Counter(), Counter()
    for point, is_hit in hits.items():
        fields = dict(re.findall("\x01(\\w+)\x02([^\x01']*)", point))
        path = [part for part in fields["h"].split(".") if part not in ("", verilog.TOP, "core", "jobs")]
        for block in (path[0] if path else "wiring", "all"):
            points[block, KINDS[fields["t"]]] += 1
            covered[block, KINDS[fields["t"]]] += is_hit
    for key in sorted(points):
        print("{:12}{:8}".format(*key), f"{covered[key] / points[key]:6.1%} of {points[key]:,} points")


def main():
    hits = defaultdict(bool)
    with tempfile.TemporaryDirectory() as folder:
        instrument(Path(folder), hits)
        # Amaranth makes a wire for every operator. Verilator leaves out those whose names start with `_`.
        text = native.cached_verilog([CONFIG], lambda: verilog.generate(CONFIG)).read_text()
        (source := Path(folder, "top.v")).write_text(re.sub(r"\\\$(\d+) ", r"_t\1 ", text))
        status = Redirection(CONFIG, source).run(sys.argv[1:] or TESTS)
    report(hits)
    sys.exit(status)


if __name__ == "__main__":
    main()
