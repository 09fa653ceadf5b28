"""Nets of very many sinks are split, and the netlist does what it did."""

import copy
import json
from collections import Counter

import numpy as np
import pytest
from amaranth import Module, Signal
from amaranth.back import verilog
from amaranth.lib.memory import Memory

from polaris import DeviceError
from polaris_boards import tools
from polaris_boards.ecp5 import fanout, flow
from tests.support import ecp5_primitives as primitives

MOST_SINKS = 4


@pytest.fixture(autouse=True)
def small_nets(monkeypatch):
    monkeypatch.setattr(fanout, "MOST_SINKS", MOST_SINKS)
    monkeypatch.setattr(fanout, "MOST_CONSTANT_SINKS", 2)


@pytest.fixture(scope="module")
def netlist(tmp_path_factory):
    """It has a reset, an enable from a LUT, a select from a flip-flop, carries in and a RAM in LUTs."""
    m, x, y = Module(), Signal(12, name="x"), Signal(12, name="y")
    select, total, count = Signal(init=1), Signal(12), Signal(3)
    m.submodules.ram = ram = Memory(shape=12, depth=8, init=[], attrs={"ram_style": "distributed"})
    write, read = ram.write_port(), ram.read_port(domain="comb")
    m.d.comb += [write.en.eq(1), write.addr.eq(count), write.data.eq(total), read.addr.eq(x)]
    m.d.sync += [select.eq(x[0] ^ select), count.eq(count + 1), total.eq(total + x)]
    with m.If(x[1] & count[0] | select):
        m.d.sync += y.eq(read.data - (x ^ select.replicate(12)))
    folder = tmp_path_factory.mktemp("netlist")
    flow.synthesize(verilog.convert(m, ports=[x, y]), "top", folder)
    return json.loads((folder / flow.NETLIST).read_text())


def split(netlist):
    netlist = copy.deepcopy(netlist)
    top = netlist["modules"]["top"]
    fanout.split_large_nets(top, np.random.default_rng(0).uniform(0, 40, (2, len(top["cells"]))))
    return netlist


def copies(netlist):
    return {name: cell for name, cell in netlist["modules"]["top"]["cells"].items() if "$copy" in name}


def prove_alike(folder, **netlists):
    """For six cycles, by Yosys's own models of the cells."""
    script = []
    for name, netlist in netlists.items():
        (folder / "top.json").write_text(json.dumps(netlist))
        primitives.netlist_verilog(folder / "top.json", "top")
        (folder / "netlist.v").rename(folder / f"{name}.v")
        script += [f"read_verilog {name}.v", f"rename top {name}"]
    script += ["proc", "memory", f"miter -equiv -flatten {' '.join(netlists)} both", "hierarchy -top both"]
    tools.yosys([*script, "sat -verify -seq 6 -set-init-zero -prove trigger 0"], folder, "Proving")


def test_luts_flip_flops_and_both_constants_are_copied_until_no_net_is_large(netlist):
    after = split(netlist)
    kinds = {name[:10] if "$constant" in name else cell["type"] for name, cell in copies(after).items()}
    assert kinds == {"LUT4", "TRELLIS_FF", "$constant0", "$constant1"}
    ends = {"input": Counter(), "output": Counter()}
    for cell in after["modules"]["top"]["cells"].values():
        for port, nets in cell["connections"].items():
            ends[cell["port_directions"][port]].update(nets)
    assert max(ends["output"].values()) == 1
    for name, cell in copies(after).items():
        (net,) = cell["connections"].get("Q") or cell["connections"]["Z"]
        assert 0 < ends["input"][net] <= (2 if "$constant" in name else MOST_SINKS)


def test_yosys_proves_the_split_netlist_equal_and_a_wrong_copy_not(netlist, tmp_path):
    after = split(netlist)
    prove_alike(tmp_path, before=netlist, after=after)
    next(cell for name, cell in copies(after).items() if "$constant1" in name)["parameters"]["INIT"] = (
        "0" * 16
    )
    with pytest.raises(DeviceError, match="proof did fail"):
        prove_alike(tmp_path, before=netlist, after=after)


@pytest.mark.parametrize(("port", "nets"), [("CE", [1] * 4 + [3] * 4), ("CLK", [1] * 8)])
def test_neighbours_share_a_driver_and_a_clock_keeps_its_one(port, nets):
    def flip_flop(direction, **connections):
        directions = dict.fromkeys(connections, direction) | {"Q": "output"}
        return {"type": "TRELLIS_FF", "port_directions": directions, "connections": {"Q": [2], **connections}}

    rows = np.array([30, 3, 32, 1, 0, 33, 2, 31])
    cells = {"driver": flip_flop("output", Q=[1])} | {row: flip_flop("input", **{port: [1]}) for row in rows}
    top = {"cells": cells, "netnames": {"all": {"bits": [1, 2]}}}
    fanout.split_large_nets(top, np.array([np.zeros(9), [5, *rows]]))
    assert [cells[row]["connections"][port][0] for row in sorted(rows)] == nets
