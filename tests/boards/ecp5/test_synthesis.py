import json

from polaris_boards.ecp5 import flow

ELEMENT_AND_BIT = r"""
module top(input clk, input [3:0] a, b, output reg [3:0] y);
  reg [3:0] x, \x[1] ;
  always @(posedge clk) begin x <= a; \x[1] <= b; y <= (x & \x[1] ) ^ a; end
endmodule
"""


def test_an_arrays_element_may_have_the_name_of_a_bit(tmp_path):
    flow.synthesize(ELEMENT_AND_BIT, "top", tmp_path)
    nets = json.loads((tmp_path / flow.NETLIST).read_text())["modules"]["top"]["netnames"]
    assert len({*nets["x"]["bits"], *nets["x.1"]["bits"]}) == 8
