"""What real values a picture's pixels stand for."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polaris import InvalidError, Quant, Source, TensorInfo
from polaris.model.arguments import require_near_range
from polaris_cli.frame import InputError
from polaris_cli.models import metadata, structure

_SLACK_STEPS = 2
"""A quantized input's span has a code for 0, so it misses the range that it was made for by up to a step."""


class PixelOptions(NamedTuple):
    """`--range`, `--mean` and `--std`."""

    span: tuple[float, float] | None = None
    mean: Sequence[float] = ()
    std: Sequence[float] = ()

    def check(self) -> None:
        for flag, numbers in zip(("--range", "--mean", "--std"), self, strict=True):
            if not all(map(math.isfinite, numbers or ())):
                raise InputError(f"{flag} takes finite numbers, not {numbers}")
        if min(self.std, default=1) <= 0:
            raise InputError(f"--std takes numbers above 0, not {self.std}")


class PixelScale(NamedTuple):
    """The real values of pixels 0 and 255: for all channels, or for each."""

    ends: NDArray[np.float64]
    """2 by 1, or 2 by the channels."""
    origin: str

    def __str__(self) -> str:
        return ", ".join(f"{low:.6g} to {high:.6g}" for low, high in self.ends.T)

    def as_json(self) -> list[Any]:
        return (self.ends[:, 0] if self.ends.shape[1] == 1 else self.ends).tolist()

    def table(self, info: TensorInfo, channels: int) -> NDArray[Any]:
        """What the input is given for each pixel value, 256 by `channels`."""
        if self.ends.shape[1] not in (1, channels):
            raise InvalidError(
                f"{self.origin} has {self.ends.shape[1]} numbers, and the input {info.name!r} needs 1"
                + (f" or {channels}, one for each channel" if channels > 1 else "")
            )
        real = np.broadcast_to(np.linspace(self.ends[0], self.ends[1], 256), (256, channels))
        if info.quant:
            require_near_range(info.name, real, info.quant)
            return info.quant.quantize(real)
        return real.astype(info.dtype) if info.dtype.kind == "f" else np.rint(real).astype(np.int64)


def pixel_scale(source: Source, position: int, options: PixelOptions) -> PixelScale:
    """From the options, or else from the model. A float input tells nothing by itself, so it is refused."""
    if options.mean or options.std:
        numbers = [*options.mean, *options.std]
        is_of_unit = max(numbers) <= 1 and any(number % 1 for number in numbers)
        span = options.span or (0, 1 if is_of_unit else 255)
        return _normalized(span, options.mean, options.std, "--mean or --std")
    if options.span:
        return _normalized(options.span, (), (), "--range")
    info = source.inputs[position]
    quant = info.quant or structure.quantizations_after(source)[position]
    stored = _span(quant) if quant else None
    if normalization := metadata.normalization(source, position):
        stated = _normalized((0, 255), *normalization, "the model's metadata")
        if not (quant and stored) or np.abs(stated.ends - stored.ends).max() > _SLACK_STEPS * quant.scale:
            return stated
    if stored:
        return stored
    if info.dtype.kind == "f":
        raise InvalidError(
            f"the input {info.name!r} takes floats, and the model does not say what pixels 0 and 255 stand "
            "for. Give what it was trained on: --range 0 1, --range -1 1, --range 0 255, or --mean and --std"
        )
    return _normalized((-128, 127) if info.dtype == np.int8 else (0, 255), (), (), "the input's type")


def _span(quant: Quant) -> PixelScale:
    limits = np.iinfo(quant.dtype)
    ends = quant.dequantize([[limits.min], [limits.max]]).astype(np.float64)
    return PixelScale(ends, "the input's quantization")


def _normalized(
    span: tuple[float, float], mean: Sequence[float], std: Sequence[float], origin: str
) -> PixelScale:
    if len({len(mean), len(std)} - {0, 1}) > 1:
        raise InvalidError(f"there are {len(mean)} means and {len(std)} standard deviations, in {origin}")
    return PixelScale((np.array(span, np.float64)[:, None] - (mean or 0)) / (std or 1), origin)
