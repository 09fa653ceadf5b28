// Models of the ECP5 primitives for which Yosys has none. Each covers only the modes that Polaris uses, and
// stops the simulation on any other. `primitives.py` wraps the first two in their vendor's one-bit ports.

// An 18 x 18 multiplier, with optional registers at its inputs, in its middle and at its output.
module MULT18X18D_model #(
    parameter REG_INPUTA_CLK = "NONE", REG_INPUTB_CLK = "NONE", REG_PIPELINE_CLK = "NONE", REG_OUTPUT_CLK = "NONE"
) (
    input CLK0, CE0, RST0, SIGNEDA, SIGNEDB, SOURCEA, SOURCEB,
    input [17:0] A, B, C,
    output [35:0] P
);
  reg [18:0] a_register, b_register;
  reg [35:0] middle_register, output_register;
  wire signed [18:0] a_in = {SIGNEDA & A[17], A}, b_in = {SIGNEDB & B[17], B};
  wire signed [18:0] a = REG_INPUTA_CLK == "CLK0" ? a_register : a_in;
  wire signed [18:0] b = REG_INPUTB_CLK == "CLK0" ? b_register : b_in;
  wire [35:0] product = a * b;
  wire [35:0] middle = REG_PIPELINE_CLK == "CLK0" ? middle_register : product;
  assign P = REG_OUTPUT_CLK == "CLK0" ? output_register : middle;

  always @(posedge CLK0) begin
    if (SOURCEA || SOURCEB) $stop;  // The shift inputs.
    if (RST0) {a_register, b_register, middle_register, output_register} <= 0;
    else if (CE0) {a_register, b_register, middle_register, output_register} <= {a_in, b_in, product, middle};
  end
endmodule

// 1024 words of 18 bits, behind two ports on one clock. A port of width 1, 2 or 4 skips every ninth bit. One
// of width 18 or 36 takes the lowest address bits as byte enables. At 36, A writes and B reads on the data
// pins of both. Reading what the other port is writing gives garbage.
module DP16KD_model #(
    parameter DATA_WIDTH_A = 18, DATA_WIDTH_B = 18, WRITEMODE_A = "NORMAL", WRITEMODE_B = "NORMAL",
    parameter REGMODE_A = "NOREG", REGMODE_B = "NOREG", CSDECODE_A = "0b000", CSDECODE_B = "0b000",
    parameter CLKAMUX = "CLKA", CLKBMUX = "CLKB", RESETMODE = "SYNC", ASYNC_RESET_RELEASE = "SYNC", GSR = "",
    parameter [64 * 320 - 1:0] INITVAL = 0
) (
    input CLKA, CEA, OCEA, WEA, RSTA, CLKB, CEB, OCEB, WEB, RSTB,
    input [2:0] CSA, CSB,
    input [13:0] ADA, ADB,
    input [17:0] DIA, DIB,
    output [17:0] DOA, DOB
);
  reg [35:0] rows[0:511];
  reg [35:0] a_out, b_out;
  reg [64 * 320 - 1:0] contents = INITVAL;
  integer i;
  initial begin
    if (REGMODE_A != "NOREG" || REGMODE_B != "NOREG" || CLKAMUX != "CLKA" || CLKBMUX != "CLKB") $stop;
    if (CSDECODE_A != "0b000" || CSDECODE_B != "0b000") $stop;
    for (i = 0; i < 512; i = i + 1) rows[i] = {contents[40*i+20+:18], contents[40*i+:18]};
  end

  function [5:0] offset(input [5:0] width, input [13:0] address);
    offset = width == 36 ? 0 : width == 18 ? 18 * address[4] : 9 * address[4:3] + (width == 9 ? 0 : address[2:0] & -width);
  endfunction

  function [35:0] span(input [5:0] width, input [13:0] address);
    span = ~(~36'd0 << width) << offset(width, address);
  endfunction

  function [35:0] written(input [5:0] width, input [13:0] address);
    reg [35:0] enables;
    begin
      enables = {{9{address[3]}}, {9{address[2]}}, {9{address[1]}}, {9{address[0]}}};
      written = span(width, address) & (width < 18 ? ~36'd0 : enables << offset(width, address));
    end
  endfunction

  wire a_on = CEA && CSA == 0, b_on = CEB && CSB == 0, same_row = ADA[13:5] == ADB[13:5];
  wire [35:0] a_mask = a_on && WEA ? written(DATA_WIDTH_A, ADA) : 0, b_mask = b_on && WEB ? written(DATA_WIDTH_B, ADB) : 0;
  wire [35:0] a_data = {DIB, DIA} << offset(DATA_WIDTH_A, ADA), b_data = {18'd0, DIB} << offset(DATA_WIDTH_B, ADB);

  function [35:0] read(input [35:0] row, data, mask, other_mask, input through, old);
    read = (through ? row & ~mask | data & mask : old ? row : row ^ mask) ^ (same_row ? other_mask : 0);
  endfunction

  wire [35:0] a_row = rows[ADA[13:5]], b_row = rows[ADB[13:5]];
  always @(posedge CLKA) begin
    if (a_mask) rows[ADA[13:5]] <= a_row & ~a_mask | a_data & a_mask;
    if (b_mask) rows[ADB[13:5]] <= b_row & ~b_mask | b_data & b_mask;
    if (a_mask && b_mask && same_row) $stop;
    if (a_on) a_out <= read(a_row, a_data, a_mask, b_mask, WRITEMODE_A == "WRITETHROUGH", WRITEMODE_A == "READBEFOREWRITE") >> offset(DATA_WIDTH_A, ADA);
    if (RSTA) a_out <= 0;
  end
  always @(posedge CLKB) begin
    if (b_on) b_out <= read(b_row, b_data, b_mask, a_mask, WRITEMODE_B == "WRITETHROUGH", WRITEMODE_B == "READBEFOREWRITE") >> offset(DATA_WIDTH_B, ADB);
    if (RSTB) b_out <= 0;
  end
  assign {DOB, DOA} = DATA_WIDTH_B == 36 ? b_out : {b_out[17:0], a_out[17:0]};
endmodule

// An output that takes two bits at each rising edge, and shows D0 while the clock is high.
module ODDRX1F (input SCLK, RST, D0, D1, output Q);
  reg high, low;
  always @(posedge SCLK) {high, low} <= RST ? 0 : {D0, D1};
  assign Q = SCLK ? high : low;
endmodule
