"""What RAMs hold at first, in the Verilog.

Amaranth clears each RAM with one statement a word, which every tool is slow to read. No block needs a word
that it has not written, so synthesis and Verilator get no contents at all. A four-state simulator gets a
loop, since an X on a byte lane that is not strobed stops most bus models. ROMs keep their contents.
"""

import re

_ALL_ZEROS = re.compile(
    r"  cell \$meminit_v2 .*\n(?:    .*\n)*?    connect \\DATA \d+'0+\n(?:    .*\n)*  end\n"
)
_EMPTY_RAM = re.compile(r"(?m)^  reg \[\d+:0\] (\S+) +\[(\d+):0\];\n(?!  initial begin)")
_LOOP = """\
`ifndef SYNTHESIS
`ifndef VERILATOR
  // synthesis translate_off
  initial begin : \\{label}$clear
    integer i;
    for (i = 0; i <= {last}; i = i + 1) {ram} [i] = 0;
  end
  // synthesis translate_on
`endif
`endif
"""


def drop(rtlil: str) -> str:
    return _ALL_ZEROS.sub("", rtlil)


def add_loops(verilog: str) -> str:
    return _EMPTY_RAM.sub(
        lambda ram: ram[0] + _LOOP.format(ram=ram[1], label=ram[1].lstrip("\\"), last=ram[2]), verilog
    )
