"""The netlists of two boards: the core, the bridge, LiteDRAM and the pads' registers."""

import json
from collections import Counter
from unittest import mock

import numpy as np
import pytest

import polaris
from polaris import ops
from polaris.compiler.codegen.program import Program
from polaris.isa import Matrix
from polaris_boards import catalog
from polaris_boards.ecp5 import flow
from polaris_sim import golden
from polaris_sim.board import BoardOnSerial
from tests.support import ecp5_primitives as primitives
from tests.support.serving import check_each_engine, serving

CLOCK_HZ = 25_000_000

WRAPPER = """
module board(
    input clk, rst, rx, output tx, busy,
    output sdram_clk_en, sdram_cs, sdram_ras, sdram_cas, sdram_we,
    output [1:0] sdram_ba, sdram_dqm, output [12:0] sdram_a,
    input [15:0] sdram_dq_i, output [15:0] sdram_dq_o, sdram_dq_oe
);
  wire [15:0] released;
  assign busy = 1;  // The chip has no pin for it, so the clock never stops.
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


def check_pairs_and_stacks(ctx):
    """The second array with the largest operands that there are, and the line buffers."""
    rng, ends = np.random.default_rng(0), np.uint8([0, 255])
    with mock.patch.object(Program, "emit", autospec=True, side_effect=Program.emit) as emit:
        for x_zero, w_zero, w_shape in [
            (0, 0, (16, 1, 1, 48)),
            (255, 0, (16, 1, 1, 48)),
            (255, 255, (8, 3, 3, 1)),
        ]:
            groups = w_shape[0] if w_shape[3] == 1 else 1
            x, w = rng.choice(ends, (1, 6, 7, groups * w_shape[3])), rng.choice(ends, w_shape)
            quants = [polaris.Quant(1.0, zero, np.uint8) for zero in (x_zero, w_zero)]
            found = ops.conv2d(*map(lambda a, q: ctx.tensor(a, quant=q), (x, w), quants), groups=groups)
            geometry = {"stride": (1, 1), "dilation": (1, 1), "padding": "valid", "groups": groups}
            sums = golden.conv_sums(x.astype(int) - x_zero, w.astype(int) - w_zero, None, **geometry)
            np.testing.assert_array_equal(found.numpy(), sums)
    commands = [call.args[1] for call in emit.call_args_list if isinstance(call.args[1], Matrix)]
    assert any(command.paired for command in commands) == (ctx.config.arrays > 1)
    assert any(command.stacked for command in commands) == (ctx.config.line_words > 0)


@pytest.mark.long
@pytest.mark.parametrize(("name", "dsps", "rams"), [("ulx3s-25f", 28, 56), ("ulx3s-85f", 156, 208)])
def test_the_synthesized_board_passes_each_kind_of_job(tmp_path, name, dsps, rams):
    board = catalog.find(name)
    config = polaris.Config.load(board.config)
    board.family.synthesize(board.design(config, CLOCK_HZ), tmp_path)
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
        check_pairs_and_stacks(ctx)
