"""Times the MLPerf Tiny models on the simulated `ulx3s-85f`, for docs/boards.md:  make board-times"""

import os
import sys
from pathlib import Path
from unittest import mock

import numpy as np

import polaris
from polaris.transports.serial.link import Link
from polaris.transports.serial.transport import SerialTransport
from polaris_cli.commands.simulate import power_up
from tests.support.serving import serving

MODELS = {
    "ad01": "ad01_int8",
    "ResNet-8": "pretrainedResnet_quant",
    "KWS": "kws_ref_model",
    "VWW": "vww_96_int8",
}


def measure(ctx, board, path):
    """The cells of one model's row. Its weights go straight into the SDRAM model."""
    with mock.patch.object(SerialTransport, "write_memory", side_effect=board.write_memory) as preload:
        net = ctx.load_model(path)
    cases, started = np.load(path.with_suffix(".npz")), board.cycles
    with mock.patch.object(Link, "exchange", autospec=True, side_effect=Link.exchange) as exchange:
        (output,) = net(cases["input_0"][0])
    np.testing.assert_array_equal(output, cases["output_0"][0])

    core_ms, call_ms = (1e3 * n / board.clock_hz for n in (net.report.cycles, board.cycles - started))
    return [
        f"{net.report.cycles:,}",
        f"{core_ms:.2f}",
        f"{call_ms - core_ms:.1f}",
        f"{cases['input_0'][0].nbytes:,}",
        f"{exchange.call_count}",
        f"{sum(call.args[1].nbytes for call in preload.call_args_list):,}",
    ]


def main():
    folder = os.environ.get("POLARIS_MODELS") or sys.exit(
        "set POLARIS_MODELS to the reference models' folder"
    )
    board = power_up("ulx3s-85f")
    print(f"At {board.clock_hz / 1e6:g} MHz and {board.baud:,} baud:\n")
    print("| Model | Core cycles | Core ms | Link ms | Input bytes | Round trips | Bytes uploaded once |")
    print("| --- " * 7 + "|")
    with serving(board) as terminal, polaris.create_context(terminal.url) as ctx:
        for title, name in MODELS.items():
            cells = measure(ctx, board, Path(folder, f"{name}.tflite"))
            print(f"| {' | '.join([title, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
