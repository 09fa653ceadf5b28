"""LiteDRAM's controller with rows compared early, against the controller as it comes."""

import random

import pytest
from amaranth.lib.wiring import In

from polaris_boards.memories import litedram_core
from polaris_sim import bench


def side_by_side(core, names):
    ports = {name: member for name, member in core.signature.members.items() if name != "sys_rst"}
    declarations, connections = ["input clk", "input rst"], {name: [] for name in names}
    for port, member in ports.items():
        wires = (
            dict.fromkeys(names, port) if member.flow == In else {name: f"{name}_{port}" for name in names}
        )
        for wire in sorted({*wires.values()}):
            declarations.append(f"{'input' if member.flow == In else 'output'} [{member.shape - 1}:0] {wire}")
        for name, wire in wires.items():
            connections[name].append(f".{port}({wire})")
    instances = [
        f"{name} {name}(.sys_clk(clk), .sys_rst(rst), {', '.join(connections[name])});" for name in names
    ]
    return f"module top({', '.join(declarations)}); {' '.join(instances)} endmodule\n"


async def twins_agree(dut, outputs):
    rows, address, activations = [0, *(1 << bit for bit in range(13))], 0, 0
    for _ in range(5000):
        if random.random() < 0.3:
            address = random.choice([address >> 11, *random.sample(rows, 2)]) << 11 | random.getrandbits(11)
        dut.cmd_addr.value, dut.cmd_we.value = address, random.random() < 0.3
        dut.cmd_valid.value = random.random() < 0.8
        await bench.tick()
        for name in outputs:
            assert getattr(dut, f"early_{name}").value == getattr(dut, f"late_{name}").value, name
        activations += (int(dut.late_dfi_ras_n.value), int(dut.late_dfi_we_n.value)) == (0, 1)
    assert activations > 100


@pytest.mark.parametrize("clock_mhz", [25, 90])
def test_both_give_the_same_commands_in_the_same_cycles(monkeypatch, clock_mhz):
    core = litedram_core.LiteDramCore(clock_mhz * 1_000_000)
    early = core._generate().replace(litedram_core.MODULE, "early")
    monkeypatch.setattr(litedram_core, "compare_rows_early", lambda controller: None)
    late = core._generate().replace(litedram_core.MODULE, "late")
    assert (early.count("row_hit <="), late.count("row_hit <=")) == (12, 0)
    outputs = [name for name, member in core.signature.members.items() if member.flow != In]
    bench.run(early + late + side_by_side(core, ["early", "late"]), twins_agree, "verilator", outputs=outputs)
