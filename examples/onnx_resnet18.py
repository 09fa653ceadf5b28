"""Exports a PyTorch ResNet-18 to ONNX, and quantizes it to int8 for Polaris.

docs/onnx-resnet18.md goes through it. It needs
`pip install torch timm onnx onnxscript onnxruntime scikit-image`.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import timm
import torch
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static
from PIL import Image
from skimage import data
from timm.data import ImageNetInfo, create_transform, resolve_model_data_config

MODEL = "resnet18.a1_in1k"
CROPS = 8
"""Of each photo, for calibration."""


class Calibration(CalibrationDataReader):
    """Gives the quantizer inputs, from which it learns each tensor's range."""

    def __init__(self, images: Iterable[torch.Tensor]) -> None:
        self._images = iter(images)

    def get_next(self) -> dict | None:
        image = next(self._images, None)
        return None if image is None else {"image": image[None].numpy()}


def export(model: torch.nn.Module, path: Path) -> None:
    example = torch.zeros(1, 3, 224, 224)
    torch.onnx.export(model, (example,), path, input_names=["image"], output_names=["scores"], verbose=False)


def quantize(source: Path, target: Path, images: Iterable[torch.Tensor]) -> None:
    quantize_static(
        source,
        target,
        Calibration(images),
        quant_format=QuantFormat.QDQ,
        per_channel=True,
        activation_type=QuantType.QInt8,
        weight_type=QuantType.QInt8,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the models, the labels and a photo go")
    parser.add_argument("photos", type=Path, nargs="*", help="to calibrate on; three samples by default")
    arguments = parser.parse_args()
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)

    model = timm.create_model(MODEL, pretrained=True).eval()
    export(model, folder / "resnet18.onnx")

    torch.manual_seed(0)
    crop = create_transform(**resolve_model_data_config(model), is_training=True)
    samples = (Image.fromarray(load()) for load in (data.astronaut, data.chelsea, data.rocket))
    photos = (Image.open(path).convert("RGB") for path in arguments.photos) if arguments.photos else samples
    crops = (crop(photo) for photo in photos for _ in range(CROPS))
    quantize(folder / "resnet18.onnx", folder / "resnet18_int8.onnx", crops)

    labels = ImageNetInfo().label_descriptions()
    (folder / "labels.txt").write_text("".join(f"{label}\n" for label in labels), encoding="utf-8")
    Image.fromarray(data.coffee()).save(folder / "coffee.png")
    print(f"Wrote resnet18_int8.onnx, labels.txt and coffee.png to {folder}")


if __name__ == "__main__":
    main()
