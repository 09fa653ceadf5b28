"""From Verilog to a routed ECP5, with Yosys and nextpnr. Every step reads and writes files in one folder."""

import contextlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from polaris_boards import tools
from polaris_boards.area import Area
from polaris_boards.ecp5 import fanout, floorplan

NETLIST, DELAYS, ROUTED = "top.json", "top.sdf", "top.config"
REGISTER_MARK = "polaris_register"
"""An attribute of the netlist's wires that were registers in the source."""
_ROUTER2_MARGIN = 1.03
"""Router2 ends when its own estimate meets the clock, and nextpnr's final figure is about 1% lower."""
_LogTest = Callable[[str], bool]


@dataclass(frozen=True)
class Part:
    size: str = "85k"
    package: str = "CABGA381"
    speed: str = "6"

    @property
    def device(self) -> str:
        series, _, size = self.size.rpartition("-")
        return f"LFE5{series or 'u'}-{size[:-1]}F".upper()

    @property
    def arguments(self) -> list[str]:
        return [f"--{self.size}", "--package", self.package, "--speed", self.speed]


@dataclass(frozen=True)
class Clock:
    name: str
    """That of its net."""
    wanted_mhz: float
    fmax_mhz: float


def synthesize(
    verilog: str, top: str, folder: Path, *, tight: bool = False, deep: Sequence[str] = ()
) -> None:
    """Writes `NETLIST`. To save LUTs, ABC lets every path grow as slow as the slowest, unless `tight`.

    `deep` names modules with much more logic between their registers than the rest. Those are mapped apart,
    to wide LUTs.
    """
    (folder / "top.v").write_text(_without_brackets_in_names(verilog))
    before, after = [], []
    for module in deep:
        before += ["design -save source", f"synth_ecp5 -top {module} -run :check", f"design -stash {module}"]
        before += ["design -load source", f"blackbox {module}"]
        after += [f"delete ={module}", f"design -copy-from {module} {module}"]
    if tight:
        # As by default, but -t keeps each path short, and not only the longest.
        before += ['scratchpad -set abc9.script "+&scorr;&sweep;&dc2;&dch,-f;&if,-W,300,-t;&mfs"']
    if deep:
        after += [f"hierarchy -top {top}", "flatten"]
    script = [
        "read_verilog top.v",
        "proc",
        f"setattr -set {REGISTER_MARK} 1 t:$dff %co:+[Q] w:* %i",
        *before,
        # Wide LUTs make this design larger and no faster. The last step only renames cells, and slowly.
        f"synth_ecp5 -top {top} -nowidelut -run :check",
        *after,
        "hierarchy -check -purge_lib",
        "blackbox =A:whitebox",
        "stat",
        f"write_json {NETLIST}",
    ]
    tools.yosys(script, folder, "Synthesizing")


def _without_brackets_in_names(verilog: str) -> str:
    """Amaranth names an array's element `x[3]`. Yosys's ABC9 pass may take that for a bit, and abort."""
    return re.sub(r"\\\S+", lambda name: re.sub(r"\[(\d+)\]", r".\1", name[0]), verilog)


def measure_area(part: Part, folder: Path) -> Area:
    return _nextpnr(part, folder, ["--pack-only"], "Packing")[0]


def route(
    part: Part,
    folder: Path,
    *,
    target_mhz: float,
    seed: int,
    constraints: str | None = None,
    tight: bool = False,
) -> tuple[Area, list[Clock]]:
    """Writes `ROUTED` and `DELAYS`. `target_mhz` is for the clocks that `constraints` say nothing of."""

    def attempt(
        options: list[str], title: str, hopeless: _LogTest | None = None, margin: float = 1.0
    ) -> tuple[Area, list[Clock]]:
        options = [*options, "--freq", str(target_mhz * margin), "--seed", str(seed), "--timing-allow-fail"]
        options += ["--sdf", DELAYS, "--textcfg", ROUTED]
        if constraints is not None:
            (folder / "top.lpf").write_text(_with_faster_clocks(constraints, margin))
            options += ["--lpf", "top.lpf"]
        return _nextpnr(part, folder, options, title, hopeless, margin)

    if not plan_if_crowded(part, folder, constraints or "", seed):
        return attempt(["--placer-heap-timingweight", "30"] if tight else [], "Placing and routing")
    # Around blocks that are pinned, this placer finds the shortest wires. Late ones are routed again.
    static = ["--placer", "static", "--tmg-ripup"]
    # The default router can stall where wires are dense. Router2 gets through, but its paths are slower.
    with contextlib.suppress(tools.HopelessError):
        return attempt(static, "Placing and routing", router1_has_stalled)
    keep_log(folder, f"seed{seed}.stalled")
    title = "Placing and routing again, with nextpnr's other router"
    return attempt([*static, "--router", "router2"], title, router2_has_stalled, _ROUTER2_MARGIN)


def keep_log(folder: Path, label: str) -> None:
    """Moves nextpnr's log out of the next attempt's way."""
    (folder / "nextpnr_ecp5.log").replace(folder / f"nextpnr_ecp5.{label}.log")


def router1_has_stalled(log: str) -> bool:
    """Whether the default router, which never gives up, has got nowhere in its last ten reports.

    Six routes of the 85F that got through shed over 1% of their remaining arcs in any ten.
    """
    latest = log.rpartition("arcs ripped up")[2]  # Each round for late wires counts afresh.
    remaining = [int(arcs) for arcs in re.findall(r"^Info: +\d+ \|.*\|.*\| +(\d+)\|", latest, re.MULTILINE)]
    return len(remaining) > 10 and min(remaining[-10:]) > 0.995 * min(remaining[:-10])


def router2_has_stalled(log: str) -> bool:
    """Whether to give up on router2, which would try for 1,500 rounds to meet the clock.

    It gets 30 rounds to have one with no late wire, and then 400 to settle.
    """
    late_wires = re.findall(r"tmgfail=(\d+) ", log)
    return len(late_wires) >= (400 if "0" in late_wires[:30] else 30)


def _with_faster_clocks(constraints: str, factor: float) -> str:
    """Only timing analysis reads these frequencies. The PLL's dividers stay as they are."""
    return re.sub(r'(FREQUENCY \w+ ".*" )([\d.]+)', lambda at: f"{at[1]}{float(at[2]) * factor}", constraints)


def plan_if_crowded(part: Part, folder: Path, constraints: str, seed: int) -> bool:
    """Pins the blocks of `NETLIST` and splits its largest nets, if the chip is crowded. Returns whether."""
    netlist = json.loads((folder / NETLIST).read_text())
    (top,) = (module for module in netlist["modules"].values() if "top" in module["attributes"])
    if not floorplan.is_crowded(top, part.device):
        return False
    places = floorplan.pin_blocks(top, part.device, part.package, constraints, seed)
    fanout.split_large_nets(top, places)
    (folder / NETLIST).write_text(json.dumps(netlist))
    return True


def _nextpnr(
    part: Part,
    folder: Path,
    arguments: list[str],
    title: str,
    hopeless: _LogTest | None = None,
    margin: float = 1.0,
) -> tuple[Area, list[Clock]]:
    """`margin` is how much faster than needed the clocks were asked to be."""
    arguments = [*part.arguments, "--json", NETLIST, "--report", "report.json", *arguments]
    tools.run("nextpnr_ecp5", arguments, folder, title, hopeless=hopeless)
    report = json.loads((folder / "report.json").read_text())
    used = {name: entry["used"] for name, entry in report["utilization"].items()}
    area = Area(used["TRELLIS_COMB"], used["TRELLIS_FF"], used["MULT18X18D"], used["DP16KD"])
    return area, [
        Clock(name.removeprefix("$glbnet$"), round(mhz["constraint"] / margin, 2), round(mhz["achieved"], 2))
        for name, mhz in report["fmax"].items()
    ]
