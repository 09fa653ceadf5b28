"""Times copies and models on the simulated `ulx3s-85f`, on each link, for docs/boards.md:  make board-times

Arguments, such as `ethernet VWW`, pick links and models.
"""

import contextlib
import os
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np

import polaris
from polaris.runtime.device import Device
from polaris.runtime.urls import open_device
from polaris_cli.commands.simulate import power_up
from tests.support.serving import round_trips, serving

MODELS = {
    "ad01": "ad01_int8",
    "ResNet-8": "pretrainedResnet_quant",
    "KWS": "kws_ref_model",
    "VWW": "vww_96_int8",
    "MobileNetV2": "mnv2_224_ptq",
    "YOLO": "emza_yolo_face_320",
}
COPY_BYTES = {"serial": 10_000, "ethernet": 200_000}
COLUMNS = [
    "Model",
    "Core cycles",
    "Core ms",
    "Link ms",
    "Bytes in and out",
    "Round trips",
    "Bytes uploaded once",
]


def copy_rates(server, size_bytes):
    """Up and down, in MB/s of simulated time."""
    board, data, back = server.board, os.urandom(size_bytes), bytearray(size_bytes)
    rates = []
    with contextlib.closing(open_device(server.url)) as device:
        for copy, buffer in [(device.write, data), (device.read_into, back)]:
            started = board.cycles
            copy(0, buffer)
            rates.append(size_bytes * board.clock_hz / (board.cycles - started) / 1e6)
    assert back == data
    return rates


def measure(ctx, board, path):
    """The cells of one model's row. Its weights go straight into the SDRAM model."""

    def straight_in(address, data):
        board.write_memory(address, memoryview(data).cast("B"))

    with mock.patch.object(Device, "write", side_effect=straight_in) as preload:
        net = ctx.load_model(path)
    cases, started = np.load(path.with_suffix(".npz")), board.cycles
    with round_trips() as trips:
        outputs = net(cases["input_0"][0])
    call_cycles = board.cycles - started
    for index, output in enumerate(outputs):
        np.testing.assert_array_equal(output, cases[f"output_{index}"][0])

    core_ms, call_ms = (1e3 * cycles / board.clock_hz for cycles in (net.report.cycles, call_cycles))
    return [
        f"{net.report.cycles:,}",
        f"{core_ms:.2f}",
        f"{call_ms - core_ms:.2f}",
        f"{cases['input_0'][0].nbytes + sum(output.nbytes for output in outputs):,}",
        f"{trips.call_count}",
        f"{sum(memoryview(call.args[1]).nbytes for call in preload.call_args_list):,}",
    ]


def report(link, paths):
    with serving(power_up("ulx3s-85f", link=link)) as server:
        board, started = server.board, time.process_time()
        up, down = copy_rates(server, COPY_BYTES[link])
        print(f"\nOn {link}, at {board.clock_hz / 1e6:g} MHz. Copies: {up:.2f} MB/s up, {down:.2f} down.\n")
        print(f"| {' | '.join(COLUMNS)} |\n{'| --- ' * len(COLUMNS)}|", flush=True)
        for title, path in paths.items():
            # Each probe of a silent board would be a round trip, and the simulation is slow enough for many.
            with polaris.create_context(server.url.replace("timeout=60", "timeout=36000")) as ctx:
                print(f"| {' | '.join([title, *measure(ctx, board, path)])} |", flush=True)
        print(f"\n{board.cycles / (time.process_time() - started):,.0f} cycles a second of processor time.")


def main():
    folder = os.environ.get("POLARIS_MODELS") or sys.exit(
        "set POLARIS_MODELS to the reference models' folder"
    )
    if unknown := set(sys.argv[1:]) - {*COPY_BYTES, *MODELS}:
        sys.exit(f"{', '.join(unknown)}: choose among {', '.join([*COPY_BYTES, *MODELS])}")
    links, titles = ([name for name in names if name in sys.argv] or names for names in (COPY_BYTES, MODELS))
    for link in links:
        report(link, {title: Path(folder, f"{MODELS[title]}.tflite") for title in titles})


if __name__ == "__main__":
    main()
