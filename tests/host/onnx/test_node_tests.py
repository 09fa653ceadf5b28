"""ONNX's own tests of the operators that Polaris claims, and the page that lists those."""

import pytest

from tests.support import onnx_node_tests
from tools import onnx_operators

ALL_REFUSED = ("Einsum", "SequenceAt", "SplitToSequence")
"""Their tests are of float64 or give a sequence. `test_models.py` holds them to ONNX Runtime instead."""


def test_each_operator_passes_its_smallest_test_that_is_not_refused(m64, subtests):
    def size(case):
        return sum(getattr(x, "nbytes", 0) for x in case.data_sets[0][0])

    for name, cases in onnx_node_tests.cases().items():
        if name in ALL_REFUSED:
            continue
        outcomes = (onnx_node_tests.run(m64, case) for case in sorted(cases, key=size))
        with subtests.test(name):
            first = next((outcome for outcome in outcomes if outcome.verdict != "refused"), None)
            assert first and first.verdict == "passed", first


def test_the_page_has_every_operator_with_its_limits():
    rows = [line for line in onnx_operators.PAGE.read_text().splitlines() if line.startswith("| `")]
    starts = list(onnx_operators.row_starts().values())
    assert [row[: len(start)] for row, start in zip(rows, starts, strict=True)] == starts, (
        "make onnx-operators"
    )


@pytest.mark.long
def test_none_is_wrong_and_the_page_has_the_counts(m64):
    outcomes = onnx_node_tests.run_all(m64)
    assert not [x.detail for each in outcomes.values() for x in each if x.verdict == "wrong"]
    assert onnx_operators.page(outcomes) == onnx_operators.PAGE.read_text(), "make onnx-operators"
