"""Trains a PyTorch model, converts it to an int8 `.tflite`, and runs that on Polaris: `make pytorch`."""

import argparse
from pathlib import Path

import litert_torch
import numpy as np
import torch
from ai_edge_quantizer import Quantizer, recipe
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from torch import nn

import polaris

TRAINING_IMAGES = 1437


class Reader(nn.Module):
    """A convolution makes 16 tokens of an image, and a transformer layer reads them."""

    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(1, 32, 4, stride=2, padding=1)
        self.places = nn.Parameter(torch.randn(16, 32) / 4)
        self.encoder = nn.TransformerEncoderLayer(32, 4, 64, dropout=0, activation="gelu", batch_first=True)
        self.classes = nn.Linear(32, 10)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        tokens = self.patches(image).flatten(2).transpose(1, 2) + self.places
        return self.classes(self.encoder(tokens).mean(1))


def train(images: NDArray, labels: NDArray) -> nn.Module:
    torch.manual_seed(0)
    model = Reader()
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(15):
        for batch in torch.randperm(len(images)).split(32):
            optimizer.zero_grad()
            scores = model(torch.from_numpy(images)[batch])
            nn.functional.cross_entropy(scores, torch.from_numpy(labels)[batch]).backward()
            optimizer.step()
    return model


def convert(model: nn.Module, images: NDArray, folder: Path) -> Path:
    example = (torch.from_numpy(images[:1]),)
    litert_torch.convert(model.eval(), example).export(str(folder / "float.tflite"))

    quantizer = Quantizer(str(folder / "float.tflite"), recipe.static_wi8_ai8())
    ranges = quantizer.calibrate({"serving_default": [{"args_0": image[None]} for image in images[:200]]})
    (folder / "digits.tflite").write_bytes(quantizer.quantize(ranges).quantized_model)
    return folder / "digits.tflite"


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes digits.tflite and digits.npy, and runs them.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", default="sim:m64")
    arguments = parser.parse_args()

    pixels, labels = load_digits(return_X_y=True)
    images, test_images = np.split(pixels.reshape(-1, 1, 8, 8).astype(np.float32) / 16, [TRAINING_IMAGES])
    labels, test_labels = np.split(labels, [TRAINING_IMAGES])
    model = train(images, labels)
    in_float = model(torch.from_numpy(test_images)).argmax(-1).numpy()

    arguments.folder.mkdir(parents=True, exist_ok=True)
    path = convert(model, images, arguments.folder)
    np.save(arguments.folder / "digits.npy", test_images)

    with polaris.create_context(arguments.device) as ctx:
        net = ctx.load_model(path)
        on_device = [net(image)[0].argmax() for image in test_images]
    print(f"PyTorch, float32: {np.mean(in_float == test_labels):.1%} of {len(test_labels)} held-out digits")
    print(f"Polaris, int8:    {np.mean(on_device == test_labels):.1%}, in {net.report.cycles:,} cycles each")


if __name__ == "__main__":
    main()
