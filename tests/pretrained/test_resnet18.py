"""`make resnet18`: the model that `examples/onnx_resnet18.py` has written to `build/resnet18`."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.support.onnx_builder import judge

pytestmark = pytest.mark.long

FOLDER = Path(__file__).parents[2] / "build" / "resnet18"
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def test_a_photo_gets_the_class_that_onnx_runtime_gives(m256):
    pixels = np.asarray(Image.open(FOLDER / "flower.jpg").resize((224, 224))) / 255
    image = ((pixels - MEAN) / STD).transpose(2, 0, 1)[None].astype(np.float32)
    path = FOLDER / "resnet18_int8.onnx"
    net = m256.load_model(path)
    (ours,), (theirs,) = net(image), judge(path.read_bytes(), [image])
    used = net.report.macs / (net.report.cycles * m256.config.macs)
    label = (FOLDER / "labels.txt").read_text(encoding="utf-8").splitlines()[ours.argmax()]
    print(f"\n{label} in {net.report.cycles:,} cycles, with the array {used:.1%} used")
    assert ours.argmax() == theirs.argmax()
    assert used >= 0.85
    assert not net.report.host_ops
