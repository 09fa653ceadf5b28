"""Cycles and traffic for one inference of a model."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import polaris
from polaris import Executable, Source, TensorInfo
from polaris.frontends.tflite import TFLiteFile
from polaris_cli.bench import peers
from polaris_cli.bench.figure import Figure

_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "UNIDIRECTIONAL_SEQUENCE_LSTM")


class Network(NamedTuple):
    name: str
    file: str
    targets: dict[str, int]
    """Cycles, by configuration."""
    bytes_on_m64: int | None = None
    """The target for the bytes that it moves."""
    needs_floats: bool = False


NETWORKS = (
    Network("ad01", "ad01_int8.tflite", {"m64": 37_000, "m256": 19_500}),
    Network("ResNet-8", "pretrainedResnet_quant.tflite", {"m64": 211_000, "m256": 56_500}),
    Network("KWS", "kws_ref_model.tflite", {"m64": 53_000, "m256": 16_000}),
    Network("VWW", "vww_96_int8.tflite", {"m64": 153_000, "m256": 48_500}),
    Network("MobileNetV2", "mnv2_224_ptq.tflite", {"m64": 5_750_000, "m256": 1_630_000}, 8_000_000),
    Network("YOLO", "emza_yolo_face_320.tflite", {"m64": 2_650_000, "m256": 930_000}, 3_000_000),
    Network("Encoder", "encoder_384.tflite", {"m64": 2_182_000, "m256": 681_000}),
    Network("LSTM", "mnist_lstm_int8.tflite", {"m64": 60_000}),
    Network("Wake-word", "okay_nabu_v2.tflite", {"m64": 20_000}),
    Network("KWS-hybrid", "kws_ref_model_float32.tflite", {"m64": 600_000}, needs_floats=True),
)


def measure(ctx: polaris.Context, network: Network, path: Path, *, vela: bool = False) -> list[Figure]:
    """Its cycles, then the bytes that it moves."""
    source, config = polaris.read_model(path), ctx.config
    report = _checked_run(ctx, network.name, source)
    beside = dict(peers.PUBLISHED.get(config.macs, {}).get(network.name, {}))
    if vela and beside:
        beside["Vela's estimate, run now"] = peers.vela_cycles(path, config.macs)
    beside["Limit"] = math.ceil(max(report.macs / config.macs, _weight_bytes(source) / config.bus_bytes))
    moved_bytes = report.bytes_read + report.bytes_written
    return [
        Figure(network.name, report.cycles, "cycles", network.targets.get(config.name), beside=beside),
        Figure(
            f"{network.name}, moved",
            moved_bytes,
            "bytes",
            network.bytes_on_m64 if config.name == "m64" else None,
        ),
    ]


def _checked_run(ctx: polaris.Context, name: str, source: Source) -> polaris.Report:
    """Where floats keep the outputs from equalling the golden models', each layer is checked by itself."""
    from polaris_cli.inputs.samples import Sample
    from polaris_cli.models.check import check_layers
    from polaris_cli.models.golden import interpreter_of

    def run(model: Source | Executable, *_: object) -> Iterator[tuple[list[NDArray[Any]], polaris.Report]]:
        net = ctx.load_model(model)
        yield net(*sample.arrays), net.report

    random = np.random.default_rng(0)
    sample = Sample(name, tuple(_noise(info, random) for info in source.inputs))
    ((outputs, report),) = run(source)
    if not all(map(np.array_equal, outputs, interpreter_of(source)(*sample.arrays))):
        check_layers(run, source, [sample], [outputs])
    return report


def _noise(info: TensorInfo, random: np.random.Generator) -> NDArray[Any]:
    values = (
        random.standard_normal(info.shape)
        if info.dtype.kind == "f"
        else random.integers(256, size=info.shape)
    )
    return values.astype(info.dtype)


def _weight_bytes(source: Source) -> int:
    operators = source.file.subgraph().operators if isinstance(source.file, TFLiteFile) else []
    operands = {x for op in operators if op.name in _WEIGHTED for x in op.inputs[1:]}
    return sum(x.data.nbytes for x in operands if x and x.data is not None)
