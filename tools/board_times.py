"""Times copies and models on the simulated `ulx3s-85f`, on each link, for docs/boards.md:  make board-times

Arguments, such as `ethernet VWW`, pick links and models. It fails if an output is wrong or a target missed.
"""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import polaris
from polaris.runtime.device import Device
from polaris.runtime.urls import open_device
from polaris_cli.commands.simulate import power_up
from polaris_sim.board import Server
from tests.support.serving import RoundTrips, patient_url, serving

MODELS = {
    "ad01": "ad01_int8",
    "ResNet-8": "pretrainedResnet_quant",
    "KWS": "kws_ref_model",
    "VWW": "vww_96_int8",
    "MobileNetV2": "mnv2_224_ptq",
    "YOLO": "emza_yolo_face_320",
}
COPY_BYTES = {"ethernet": 200_000, "serial": 10_000}

MAX_ROUND_TRIPS = 4
# The other targets are those of Ethernet.
MAX_CORE_MS = {"ad01": 1.67, "ResNet-8": 1.45, "KWS": 0.40, "VWW": 2.25, "MobileNetV2": 50, "YOLO": 22}
MAX_LINK_MS = {"VWW": 4, "MobileNetV2": 20}
MIN_COPY_MB_PER_SECOND = 9
MIN_CYCLES_PER_SECOND = 50_000


class Inference(NamedTuple):
    core_cycles: int
    core_ms: float
    moved_bytes: int
    """Between the core and the SDRAM."""
    sdram_rate: float
    """Bytes on its pins, over the cycles in which a request waited for it."""
    edge_bytes: int
    """Of the inputs and the outputs."""
    link_ms: float
    round_trips: int
    load_ms: float


class LinkTimes(NamedTuple):
    clock_hz: float
    copies: list[float]
    """Up and down, in MB/s."""
    inferences: dict[str, Inference]
    cycles_per_second: float
    """Of the processor's time, the driver's and the compiler's included."""


def copy_rates(server: Server, size_bytes: int) -> list[float]:
    board, data, back = server.board, os.urandom(size_bytes), bytearray(size_bytes)
    rates = []
    with contextlib.closing(open_device(patient_url(server))) as device:
        for copy, buffer in [(device.write, data), (device.read_into, back)]:
            started = board.cycles
            copy(0, buffer)
            rates.append(size_bytes * board.clock_hz / (board.cycles - started) / 1e6)
    assert back == data
    return rates


def time_inference(server: Server, path: Path, *, upload: bool) -> Inference:
    """Without `upload`, the weights go straight into the SDRAM model."""
    board, cases = server.board, np.load(path.with_suffix(".npz"))
    cycles_per_ms = board.clock_hz / 1e3

    def straight_in(_: Device, address: int, data: Any) -> None:
        board.write_memory(address, memoryview(data).cast("B"))

    with polaris.create_context(patient_url(server)) as ctx:
        opened = board.cycles
        with contextlib.nullcontext() if upload else mock.patch.object(Device, "write", straight_in):
            net = ctx.load_model(path)
        loaded, trips, sdram_before = board.cycles, RoundTrips(ctx), board.sdram_use
        outputs = net(cases["input_0"][0])
        call_cycles, report = board.cycles - loaded, net.report
        sdram_bytes, sdram_cycles = np.subtract(board.sdram_use, sdram_before).tolist()
    for index, output in enumerate(outputs):
        np.testing.assert_array_equal(output, cases[f"output_{index}"][0])
    return Inference(
        core_cycles=report.cycles,
        core_ms=report.cycles / cycles_per_ms,
        moved_bytes=report.bytes_read + report.bytes_written,
        sdram_rate=sdram_bytes / sdram_cycles,
        edge_bytes=cases["input_0"][0].nbytes + sum(output.nbytes for output in outputs),
        link_ms=(call_cycles - report.cycles) / cycles_per_ms,
        round_trips=trips.count,
        load_ms=(loaded - opened) / cycles_per_ms,
    )


def time_link(link: str, paths: dict[str, Path]) -> LinkTimes:
    with serving(power_up("ulx3s-85f", link=link)) as server:
        board, started = server.board, time.process_time()
        copies, inferences = copy_rates(server, COPY_BYTES[link]), {}
        for title, path in paths.items():
            # To upload MobileNetV2 on serial would take a billion cycles, and hours to simulate.
            inferences[title] = time_inference(server, path, upload=link == "ethernet")
            print(f"{link}, {title}: {inferences[title]}", file=sys.stderr, flush=True)
        return LinkTimes(board.clock_hz, copies, inferences, board.cycles / (time.process_time() - started))


def cells(title: str, links: dict[str, LinkTimes]) -> dict[str, str]:
    """One model's row, by heading. The core's figures are those on the first link."""
    each = {link: times.inferences[title] for link, times in links.items()}
    first = next(iter(each.values()))
    row = {
        "Model": title,
        "Core cycles": f"{first.core_cycles:,}",
        "Core ms": f"{first.core_ms:.2f}",
        "Bytes moved": f"{first.moved_bytes:,}",
        "SDRAM bytes a cycle": f"{first.sdram_rate:.2f}",
        "Bytes in and out": f"{first.edge_bytes:,}",
        **{f"{link.capitalize()} ms": f"{inference.link_ms:.2f}" for link, inference in each.items()},
    }
    if "ethernet" in each:
        row["Loading on Ethernet, ms"] = f"{each['ethernet'].load_ms:.0f}"
    return row


def misses(links: dict[str, LinkTimes]) -> Iterator[str]:
    for link, times in links.items():
        for title, inference in times.inferences.items():
            if inference.round_trips > MAX_ROUND_TRIPS:
                yield f"{title} takes over {MAX_ROUND_TRIPS} round trips on {link}"
    if not (ethernet := links.get("ethernet")):
        return
    if min(ethernet.copies) < MIN_COPY_MB_PER_SECOND:
        yield f"copies move under {MIN_COPY_MB_PER_SECOND} MB/s"
    if ethernet.cycles_per_second < MIN_CYCLES_PER_SECOND:
        yield f"the simulation runs under {MIN_CYCLES_PER_SECOND:,} cycles a second"
    for title, inference in ethernet.inferences.items():
        if inference.core_ms > MAX_CORE_MS[title]:
            yield f"{title} takes over {MAX_CORE_MS[title]} ms in the core"
        if inference.link_ms > MAX_LINK_MS.get(title, np.inf):
            yield f"{title} takes over {MAX_LINK_MS[title]} ms on the link"


def main() -> None:
    if not (folder := os.environ.get("POLARIS_MODELS")):
        sys.exit("set POLARIS_MODELS to the reference models' folder")
    if unknown := set(sys.argv[1:]) - {*COPY_BYTES, *MODELS}:
        sys.exit(f"{', '.join(unknown)}: choose among {', '.join([*COPY_BYTES, *MODELS])}")
    chosen, titles = ([name for name in names if name in sys.argv] or names for names in (COPY_BYTES, MODELS))
    paths = {title: Path(folder, f"{MODELS[title]}.tflite") for title in titles}
    links = {link: time_link(link, paths) for link in chosen}

    rows = [cells(title, links) for title in titles]
    for row in [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]:
        print(f"| {' | '.join(row)} |")
    for link, times in links.items():
        up, down = times.copies
        trips = max(inference.round_trips for inference in times.inferences.values())
        print(
            f"\nOn {link}, at {times.clock_hz / 1e6:g} MHz: "
            f"copies move {up:.2f} MB/s up and {down:.2f} down, "
            f"an inference takes at most {trips} round trips, "
            f"and the simulation runs {times.cycles_per_second:,.0f} cycles a second."
        )
    if missed := list(misses(links)):
        sys.exit(f"targets missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
