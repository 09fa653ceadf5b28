import json
from functools import cache

from polaris_boards.ecp5 import flow

ELEMENT_AND_BIT = r"""
module top(input clk, input [3:0] a, b, output reg [3:0] y);
  reg [3:0] x, \x[1] ;
  always @(posedge clk) begin x <= a; \x[1] <= b; y <= (x & \x[1] ) ^ a; end
endmodule
"""

LONG_AND_SHORT = """
module top(input clk, input [63:0] a, b, input [23:0] c, output reg [63:0] long, output reg [23:0] short);
  integer i;
  always @(posedge clk) begin
    long <= ((a + b) ^ (b >> 1)) + a;
    for (i = 0; i < 24; i = i + 1) short[i] <= ^(c << i);
  end
endmodule
"""


def test_an_arrays_element_may_have_the_name_of_a_bit(tmp_path):
    flow.synthesize(ELEMENT_AND_BIT, "top", tmp_path)
    nets = json.loads((tmp_path / flow.NETLIST).read_text())["modules"]["top"]["netnames"]
    assert len({*nets["x"]["bits"], *nets["x.1"]["bits"]}) == 8


def lut_levels_before(register, folder):
    top = json.loads((folder / flow.NETLIST).read_text())["modules"]["top"]
    cells = [cell["connections"] for cell in top["cells"].values()]
    luts = {cell["Z"][0]: cell for cell in cells if "Z" in cell}

    @cache
    def levels(net):
        return 1 + max(levels(luts[net][pin][0]) for pin in "ABCD") if net in luts else 0

    bits = top["ports"][register]["bits"]
    return max(levels(cell["DI"][0]) for cell in cells if cell.get("Q", [None])[0] in bits)


def test_tight_mapping_keeps_a_short_path_short_beside_a_long_one(tmp_path):
    levels = {}
    for tight in (False, True):
        flow.synthesize(LONG_AND_SHORT, "top", tmp_path, tight=tight)
        levels[tight] = lut_levels_before("short", tmp_path)
    assert levels[True] < levels[False]
