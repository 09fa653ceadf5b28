"""`make resnet18`: the model that `examples/onnx_resnet18.py` has written to `build/resnet18`."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from polaris.frontends import onnx as front_end
from polaris_sim.golden.onnx import Interpreter
from tests.support.onnx_builder import judge

pytestmark = pytest.mark.long

FOLDER = Path(__file__).parents[2] / "build" / "resnet18"
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def test_a_photo_gets_the_class_that_onnx_runtime_gives(m256):
    pixels = np.asarray(Image.open(FOLDER / "coffee.png").resize((224, 224))) / 255
    image = ((pixels - MEAN) / STD).transpose(2, 0, 1)[None].astype(np.float32)
    path = FOLDER / "resnet18_int8.onnx"
    net = m256.load_model(path)
    (ours,), (theirs,) = net(image), judge(path.read_bytes(), [image])
    used = net.report.macs / (net.report.cycles * m256.config.macs)
    label = (FOLDER / "labels.txt").read_text(encoding="utf-8").splitlines()[ours.argmax()]
    print(f"\n{label} in {net.report.cycles:,} cycles, with the array {used:.1%} used")
    assert ours.argmax() == theirs.argmax()
    np.testing.assert_array_equal(ours, Interpreter(front_end.read(path.read_bytes()))(image)[0])
    (floats,) = judge(onnx.load(FOLDER / "resnet18.onnx").SerializeToString(), [image])
    apart, quantizing = (np.sqrt(np.mean((theirs - other) ** 2)) for other in (ours, floats))
    print(
        f"ONNX Runtime's scores are {apart:.3f} from ours and {quantizing:.3f} from the float model's (RMS)"
    )
    assert apart < quantizing
    assert used >= 0.85
    assert not net.report.host_ops
