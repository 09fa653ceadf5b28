"""`make minilm`: a published sentence encoder, downloaded and run unchanged."""

from pathlib import Path

import pytest

from tests.support.onnx_builder import judge

pytestmark = pytest.mark.long


def test_sixteen_tokens_agree_with_onnx_runtime(m64):
    from examples import sentence_search as example  # It needs packages that only this target installs.

    path, (inputs,) = Path(example.download_model()), example.tokenize([example.QUERY])
    assert inputs["input_ids"].shape == (1, 16) and not inputs["attention_mask"].all()
    net = m64.load_model(path)
    (ours,), (theirs,) = net(**inputs), judge(path.read_bytes(), inputs.values())
    cosine = example.pooled(ours, inputs) @ example.pooled(theirs, inputs)
    print(f"\ncosine {cosine:.5f} in {net.report.cycles:,} cycles")
    assert cosine >= 0.99
    assert net.report.cycles <= 8_000_000
    assert not net.report.host_ops
