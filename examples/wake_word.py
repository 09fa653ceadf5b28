"""Listens for a wake word in a recording, frame by frame, with one of ESPHome's microWakeWord models."""

import argparse
import sys
import wave
from collections import deque
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from pymicro_features import MicroFrontend

import polaris

SAMPLE_RATE = 16_000
STEP_SAMPLES = 160


def spectra(path: str) -> Iterator[list[float]]:
    """40 band energies for every 10 ms, from the front end that the models were trained with."""
    frontend = MicroFrontend()
    with wave.open(path) as recording:
        if recording.getparams()[:3] != (1, 2, SAMPLE_RATE):
            raise wave.Error("it must be mono, with 16-bit samples at 16 kHz")
        while len(samples := recording.readframes(STEP_SAMPLES)) == 2 * STEP_SAMPLES:
            if features := frontend.process_samples(samples).features:
                yield features


def frames(path: str, length: int) -> Iterator[NDArray]:
    """The input of each call: `length` spectra that the model has not seen yet."""
    for group in zip(*[spectra(path)] * length, strict=False):
        yield np.array([group], np.float32)


def listen(net: polaris.Model, path: str, cutoff: float, window: int) -> None:
    length, scale = net.inputs[0].shape[1], net.outputs[0].quant
    assert length and scale
    recent, was_awake = deque([0.0] * window, window), False
    for call, frame in enumerate(frames(path, length), 1):
        (score,) = net(frame)
        recent.append(scale.dequantize(score).item())
        is_awake = np.mean(recent) > cutoff
        if is_awake and not was_awake:
            seconds = call * length * STEP_SAMPLES / SAMPLE_RATE
            print(f"wake word at {seconds:.2f} s; that call took {net.report.cycles:,} cycles")
        was_awake = is_awake


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("recording", help="a WAV file: mono, 16 bits, 16 kHz")
    parser.add_argument("--cutoff", type=float, default=0.97, help="the model's probability_cutoff")
    parser.add_argument("--window", type=int, default=5, help="the model's sliding_window_size")
    parser.add_argument("--device", default="sim:m64")
    arguments = parser.parse_args()
    try:
        with polaris.create_context(arguments.device) as ctx:
            listen(ctx.load_model(arguments.model), arguments.recording, arguments.cutoff, arguments.window)
    except (wave.Error, EOFError) as error:
        sys.exit(f"cannot read {arguments.recording}: {str(error) or 'it is cut short'}")
    except (OSError, polaris.PolarisError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
