"""The slowest paths of a routed design, in the names of its Amaranth signals.

nextpnr reports one path a clock. Its SDF file has every delay, so the next slowest are found here.
"""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path

from polaris_boards.ecp5 import fanout, flow

Pin = tuple[str, str]
"""A cell and one of its ports."""

_DELAY = r"\(\d+:\d+:(\d+)\)"
_INTERCONNECT = re.compile(rf"\(INTERCONNECT (\S+)/(\w+) (\S+)/(\w+) {_DELAY}")
_IOPATH = re.compile(rf"\(IOPATH (\w+) (\w+) {_DELAY}")
_SETUP = re.compile(rf"\(SETUPHOLD \(\w+ (\w+)\) \(\w+ \w+\) {_DELAY}")
_DERIVED_CELL = re.compile(rf"(\$CCU2_|\$DPRAM_|\$RAMW_|{re.escape(fanout.COPY_MARK)}).*")
_CLOCK_PORT = re.compile(r"CLK[AB0-3]?|WCK")


@dataclass(frozen=True)
class SlowPath:
    start: str
    end: str
    """The register, RAM or DSP where it ends, with the port unless that is a flip-flop's data."""
    through: tuple[str, ...]
    delay_ns: float
    routing_ns: float
    hops: int
    """Routed wires, so one more than the levels of logic. A carry chain is one level."""

    def __str__(self) -> str:
        through = f"\n{'':10}through {', '.join(self.through)}" if self.through else ""
        return (
            f"{self.delay_ns:5.2f} ns  {self.start} -> {self.end}  "
            f"({self.hops} wires, {self.routing_ns:.1f} ns of routing){through}"
        )


def slowest_paths(folder: Path, count: int, clock: str) -> list[SlowPath]:
    """The `count` slowest paths of a clock, less those that differ from a slower one only in bit or lane."""
    graph = _Graph((folder / flow.DELAYS).read_text(), clock)
    names = _name_cells(json.loads((folder / flow.NETLIST).read_text()))

    def name(pin: Pin) -> str:
        return names.get(_DERIVED_CELL.sub("", pin[0]), "")

    paths: dict[str, SlowPath] = {}
    for delay_ps, end in graph.ends():
        if len(paths) == count:
            break
        pins = graph.trace(end)
        start_name = name(pins[0]) or pins[0][0]
        end_name = (name(end) or end[0]) + ("" if end[1] in ("DI", "M") else f" ({end[1]})")
        kind = re.sub(r"\d+", "", f"{start_name} {end_name}")
        if kind not in paths:
            wires_ps = [graph.wires_ps[pin] for pin in pins if graph.wires_ps.get(pin)]
            through = tuple(dict.fromkeys(name(pin).partition("[")[0] for pin in pins[1:-1] if name(pin)))
            paths[kind] = SlowPath(
                start_name, end_name, through, delay_ps / 1e3, sum(wires_ps) / 1e3, len(wires_ps)
            )
    return list(paths.values())


class _Graph:
    """The latest arrival at every pin, in picoseconds after an edge of the net `clock`."""

    def __init__(self, sdf: str, clock: str) -> None:
        sdf = re.sub(r"\\(.)", r"\1", sdf)
        arcs: dict[Pin, dict[Pin, int]] = defaultdict(dict)
        self.wires_ps: dict[Pin, int] = {}
        self._setups_ps: dict[Pin, int] = {}
        self._arrivals: dict[Pin, tuple[int, Pin | None]] = {}
        clocked: set[str] = set()
        for source, output, sink, port, delay in _INTERCONNECT.findall(sdf):
            if source == f"$gbuf${clock}" and _CLOCK_PORT.fullmatch(port):
                clocked.add(sink)
            arcs[sink, port][source, output] = self.wires_ps[sink, port] = int(delay)
        for cell_text in sdf.split("(INSTANCE ")[2:]:
            cell = cell_text.partition(")\n")[0]
            for port, output, delay in _IOPATH.findall(cell_text):
                if not _CLOCK_PORT.fullmatch(port):
                    arcs[cell, output][cell, port] = int(delay)
                elif cell in clocked:
                    self._arrivals[cell, output] = int(delay), None
            if cell in clocked:
                self._setups_ps |= {(cell, port): int(delay) for port, delay in _SETUP.findall(cell_text)}
        for pin in TopologicalSorter(arcs).static_order():
            for source, delay in arcs.get(pin, {}).items():
                if source in self._arrivals:
                    arrival = self._arrivals[source][0] + delay
                    if arrival > self._arrivals.get(pin, (-1,))[0]:
                        self._arrivals[pin] = arrival, source

    def ends(self) -> list[tuple[int, Pin]]:
        """Where paths end, each with its delay, the slowest first."""
        timed = self._setups_ps.keys() & self._arrivals.keys()
        return sorted(((self._arrivals[pin][0] + self._setups_ps[pin], pin) for pin in timed), reverse=True)

    def trace(self, end: Pin) -> list[Pin]:
        pins = [end]
        while source := self._arrivals[pins[-1]][1]:
            pins.append(source)
        return pins[::-1]


def _name_cells(netlist: dict) -> dict[str, str]:
    """Names each cell after the signal that it drives, if that has a name. RAMs have names of their own."""
    top = next(module for module in netlist["modules"].values() if "top" in module["attributes"])
    best: dict[int, tuple[tuple[bool, int], str]] = {}
    for wire, net in top["netnames"].items():
        if not wire.rpartition(".")[2].startswith("$") and not net["hide_name"]:
            rank = (flow.REGISTER_MARK not in net["attributes"], -wire.count("."))
            for index, bit in enumerate(net["bits"]):
                entry = rank, f"{wire}[{index}]" if len(net["bits"]) > 1 else wire
                best[bit] = min(best.get(bit, entry), entry)
    names = {}
    for name, cell in top["cells"].items():
        output = cell["connections"].get("Q" if cell["type"] == "TRELLIS_FF" else "Z")
        if output and output[0] in best:
            names[name] = best[output[0]][1]
        elif not cell["hide_name"]:
            names[name] = name
    return {cell: name.removeprefix("dut.") for cell, name in names.items()}
