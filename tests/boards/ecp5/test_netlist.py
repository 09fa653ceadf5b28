"""The netlists of two boards: the core, the bridge, the SDRAM's controller and the pads' registers."""

import json
from collections import Counter

import pytest

import polaris
from polaris_boards import catalog
from polaris_boards.ecp5 import flow
from polaris_boards.ecp5.chips import part_of
from polaris_sim.board import BoardOnSerial
from tests.support import ecp5_primitives as primitives
from tests.support.matrix_commands import check_extremes
from tests.support.serving import check_each_engine, serving

CLOCK_HZ = 25_000_000

WRAPPER = """
module board(
    input clk, rst, rx, output tx, busy, memory_asked,
    output sdram_clk_en, sdram_cs, sdram_ras, sdram_cas, sdram_we,
    output [1:0] sdram_ba, sdram_dqm, output [12:0] sdram_a,
    input [15:0] sdram_dq_i, output [15:0] sdram_dq_o, sdram_dq_oe
);
  wire [15:0] released;
  assign busy = 1;  // The chip has no pin for it, so the clock never stops.
  assign memory_asked = 0;
  assign sdram_dq_oe = ~released;
  top chip(
      .CLKOS(clk), .CLKOS2(clk), .LOCK(~rst), .uart_0__rx__io(rx), .uart_0__tx__io(tx),
      .sdram_0__clk_en__io(sdram_clk_en), .sdram_0__cs__io(sdram_cs), .sdram_0__ras__io(sdram_ras),
      .sdram_0__cas__io(sdram_cas), .sdram_0__we__io(sdram_we), .sdram_0__ba__io(sdram_ba),
      .sdram_0__dqm__io(sdram_dqm), .sdram_0__a__io(sdram_a),
      .DQ_O(sdram_dq_i), .DQ_I(sdram_dq_o), .DQ_T(released)
  );
endmodule
"""


def cut_out_analogue_cells(netlist):
    """Replaces the PLL and the data pins' tristate buffers with ports, and the other pads with wires."""
    top = netlist["modules"]["top"]
    cells, ports = top["cells"], top["ports"]

    def take(kind):
        return [cells.pop(name)["connections"] for name in list(cells) if cells[name]["type"] == kind]

    (pll,) = take("EHXPLLL")
    ports |= {name: {"direction": "input", "bits": pll[name]} for name in ("CLKOS", "CLKOS2", "LOCK")}
    pads, dq = {pad["B"][0]: pad for pad in take("TRELLIS_IO")}, ports.pop("sdram_0__dq__io")["bits"]
    for name, port in ports.items():
        if name.endswith("__io"):
            port["bits"] = [
                pads[bit]["O" if port["direction"] == "input" else "I"][0] for bit in port["bits"]
            ]
    for pin, direction in {"O": "input", "I": "output", "T": "output"}.items():
        ports[f"DQ_{pin}"] = {"direction": direction, "bits": [pads[bit][pin][0] for bit in dq]}
    top["netnames"] = {}
    return netlist


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "core", "dsps", "rams"),
    [("ulx3s-25f", "m16", 28, 56), ("ulx3s-85f", "m128", 156, 208), ("ulx3s-85f", "m256f", 156, 208)],
)
def test_the_synthesized_board_passes_each_kind_of_job(tmp_path, name, core, dsps, rams):
    board, config = catalog.find(name), polaris.Config.load(core)
    source = board.design(config, CLOCK_HZ)
    board.family.synthesize(source, tmp_path)
    flow.plan_if_crowded(part_of(source.platform), tmp_path, source.files["top.lpf"], seed=1)
    netlist = tmp_path / flow.NETLIST
    design = json.loads(netlist.read_text())
    cells = Counter(cell["type"] for cell in design["modules"]["top"]["cells"].values())
    assert dsps // 2 < cells["MULT18X18D"] <= dsps
    assert rams // 2 < cells["DP16KD"] <= rams

    netlist.write_text(json.dumps(cut_out_analogue_cells(design)))
    verilog = tmp_path / "board.v"
    verilog.write_text(primitives.netlist_verilog(netlist, "top") + WRAPPER)
    with (
        serving(BoardOnSerial("the netlist", verilog, CLOCK_HZ)) as terminal,
        polaris.create_context(f"serial:{terminal.path}?timeout=600") as ctx,
    ):
        check_each_engine(ctx)
        if config.frugal or config.arrays > 1:
            check_extremes(ctx)
