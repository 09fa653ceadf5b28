"""Splits each net that has very many sinks into several, each with a copy of its driver.

nextpnr's default router takes one sink at a time, and may rip up the trunk of the net that it is routing.
All sinks on that trunk start again, and some do the same. On a net of a thousand sinks this may never end.
"""

import copy
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from polaris_boards.ecp5.floorplan import dsp_quad
from polaris_boards.ecp5.placer import Places

MOST_SINKS = 128
MOST_CONSTANT_SINKS = 8
"""Constants are routed last, when a long way is hard to find."""
COPY_MARK = "$copy"
"""Follows the original's name in that of a copy."""
_OUTPUTS = {"LUT4": "Z", "TRELLIS_FF": "Q"}
"""LUTs go first, since their copies add sinks to the flip-flops before them."""
_WIRED_CONSTANTS = {
    "CCU2C": ("CIN",),
    "MULT18X18D": ("CE0", "RST0", "SIGNEDA", "SIGNEDB", "SOURCEA", "SOURCEB"),
    "TRELLIS_DPR16X4": ("RAD", "WAD"),
    "TRELLIS_FF": ("DI",),
}
"""Where nextpnr would route a constant, from one LUT for the whole chip."""
_CLOCK_PORTS = ("CLK", "WCK")


class _Sink(NamedTuple):
    cell: str
    port: str
    bit: int


def split_large_nets(top: dict[str, Any], places: Places) -> None:
    """Changes a module of Yosys's JSON, whose DSPs are pinned.

    `places` has its cells in order, and neighbours share a copy.
    """
    cells = top["cells"]
    place_of = dict(zip(cells, places.T, strict=True))
    nets = (net for wire in top["netnames"].values() for net in wire["bits"] if isinstance(net, int))
    new_nets = itertools.count(max(nets) + 1)

    def middle(group: list[_Sink]) -> Places:
        return np.mean([place_of[sink.cell] for sink in group], axis=0)

    def drive(group: list[_Sink], name: str, driver: dict[str, Any]) -> None:
        net = next(new_nets)
        name += f"{COPY_MARK}{net}"
        cells[name] = copy.deepcopy(driver)
        cells[name]["connections"][_OUTPUTS[driver["type"]]] = [net]
        place_of[name] = middle(group)
        for sink in group:
            cells[sink.cell]["connections"][sink.port][sink.bit] = net

    for kind, output in _OUTPUTS.items():
        sinks = _sinks_by_net(cells)
        for name, cell in [item for item in cells.items() if item[1]["type"] == kind]:
            ends = sinks[cell["connections"][output][0]]
            if len(ends) > MOST_SINKS and not any(sink.port.startswith(_CLOCK_PORTS) for sink in ends):
                groups = list(_neighbourhoods(ends, place_of, MOST_SINKS))
                del groups[np.argmin([math.dist(middle(group), place_of[name]) for group in groups])]
                for group in groups:
                    drive(group, name, cell)

    sinks = _sinks_by_net(cells)
    for level in "01":
        for group in _constant_groups(sinks[level], cells, place_of):
            drive(group, f"$constant{level}", _constant_lut(level))


def _constant_groups(
    sinks: list[_Sink], cells: dict[str, Any], place_of: dict[str, Any]
) -> list[list[_Sink]]:
    """Four DSPs have one wire for `RST0`, so they must have one driver.

    It must be near, too. From afar the router finds each of the four its own way to that wire, which rips up
    the others', and every try takes longer than the last.
    """
    quads, others = defaultdict[tuple[int, int], list[_Sink]](list), []
    for sink in sinks:
        cell = cells[sink.cell]
        if sink.port in _WIRED_CONSTANTS.get(cell["type"], ()):
            (quads[dsp_quad(cell)] if cell["type"] == "MULT18X18D" else others).append(sink)
    return [*quads.values(), *_neighbourhoods(others, place_of, MOST_CONSTANT_SINKS)]


def _sinks_by_net(cells: dict[str, Any]) -> dict[int | str, list[_Sink]]:
    sinks = defaultdict[int | str, list[_Sink]](list)
    for name, cell in cells.items():
        for port, nets in cell["connections"].items():
            if cell["port_directions"][port] == "input":
                for bit, net in enumerate(nets):
                    sinks[net].append(_Sink(name, port, bit))
    return sinks


def _neighbourhoods(sinks: list[_Sink], place_of: dict[str, Any], most: int) -> Iterator[list[_Sink]]:
    """Cuts across the longer side, again and again, into as few groups as may be."""
    groups = -(-len(sinks) // most)
    if groups == 1:
        yield sinks
    elif groups:
        axis = np.std([place_of[sink.cell] for sink in sinks], axis=0).argmax()
        ordered = sorted(sinks, key=lambda sink: place_of[sink.cell][axis])
        cut = len(sinks) * (groups // 2) // groups
        yield from _neighbourhoods(ordered[:cut], place_of, most)
        yield from _neighbourhoods(ordered[cut:], place_of, most)


def _constant_lut(level: str) -> dict[str, Any]:
    return {
        "hide_name": 1,
        "type": "LUT4",
        "parameters": {"INIT": level * 16},
        "attributes": {},
        "port_directions": dict.fromkeys("ABCD", "input") | {"Z": "output"},
        "connections": {port: ["0"] for port in "ABCDZ"},
    }
