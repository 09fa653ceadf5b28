"""Runs ONNX's node tests on the simulated `m64`, and rewrites docs/onnx-operators.md with the outcome."""

import sys
import textwrap
from collections import Counter
from pathlib import Path

import onnx

import polaris
from polaris.frontends.onnx.folding import ONLY_FOLDED
from polaris.frontends.onnx.registry import RULES
from tests.support import onnx_node_tests

PAGE = Path(__file__).parents[1] / "docs" / "onnx-operators.md"

PARAGRAPHS = (
    "# ONNX operators",
    "`make onnx-operators` writes this page from the front end's own table. [ONNX models](onnx.md) tells how "
    "they are run.",
    "The `onnx` package, version {version}, has {total:,} node tests for the {standard} standard operators "
    "below. On the simulated `m64`, **{passed:,} pass, {refused:,} are refused by name, and {wrong} are "
    "wrong**. Of the refusals, {by_type:,} are for a type that the device lacks, such as float64, bfloat16, "
    "float8, uint32 or strings. A test passes if both the device and the golden model give its outputs: "
    "floats within its own tolerance, and all else exactly. Inputs that must be constants are stored in the "
    "test's model first, and so are scales and zero points. The `com.microsoft` operators have no node "
    "tests, so they are tested against ONNX Runtime.",
    "An operator whose inputs are all constants is worked out when compiling. So are `Constant` and these, "
    "which are supported only then: {folded}.",
)
HEADS = "| Operator | Limits | Passed | Refused |\n| --- | --- | ---: | ---: |"


def limits(name):
    rule = RULES[name]
    schema = onnx.defs.get_schema(name) if onnx.defs.has(name) else None
    inputs = [schema.inputs[at].name for at in rule.known_positions] if schema else rule.known
    parts = [rule.note] if rule.note else []
    parts += [f"constant {', '.join(f'`{name}`' for name in inputs)}"] if inputs else []
    for attribute, values in (rule.only or {}).items():
        if attribute != "auto_pad" and (not schema or attribute in schema.attributes):
            parts.append(f"`{attribute}` is {' or '.join(map(str, values))}")
    return "; ".join(parts)


def row_starts():
    return {name: f"| `{name}` | {limits(name)} |" for name in sorted(RULES)}


def page(outcomes):
    """`outcomes` has those of each standard operator's tests."""
    counts = {name: Counter(x.verdict for x in each) for name, each in outcomes.items()}
    totals = sum(counts.values(), Counter())
    rows = [
        f"{start} {counts[name]['passed']} | {counts[name]['refused']} |"
        if name in counts
        else f"{start} | |"
        for name, start in row_starts().items()
    ]
    facts = {
        "version": onnx.__version__,
        "standard": len(outcomes),
        "total": totals.total(),
        "by_type": sum(x.is_for_type for each in outcomes.values() for x in each),
        "folded": ", ".join(f"`{name}`" for name in ONLY_FOLDED),
        **{verdict: totals[verdict] for verdict in ("passed", "refused", "wrong")},
    }
    text = [textwrap.fill(paragraph.format(**facts), 120, break_on_hyphens=False) for paragraph in PARAGRAPHS]
    return "\n\n".join([*text, "\n".join([HEADS, *rows])]) + "\n"


def main():
    with polaris.create_context("sim:m64") as ctx:
        outcomes = onnx_node_tests.run_all(ctx)
    PAGE.write_text(page(outcomes), encoding="utf-8")
    if wrong := [x.detail for each in outcomes.values() for x in each if x.verdict == "wrong"]:
        sys.exit("\n".join(wrong))


if __name__ == "__main__":
    main()
