"""The pin-level SDRAM model, one command at a time, and LiteDRAM's tables of the parts that it stands for."""

from pathlib import Path

from litedram import modules

from polaris_sim import native

MODE, REFRESH, PRECHARGE, ACTIVE, WRITE, READ, _, NOP = range(8)
ALL_BANKS = 1 << 10
UNDRIVEN = 1 << 16
PARTS = [modules.MT48LC16M16, modules.IS42S16160, modules.AS4C16M16, modules.W9825G6KH6]


class Chip:
    """By default at 100 MHz, so that a cycle is 10 ns."""

    def __init__(self, library, clock_hz=100e6):
        self.model = native.Instance(library, clock_hz)

    def do(self, command, *, after=1, bank=0, address=0, dqm=0, dq=UNDRIVEN):
        """Gives a command `after` cycles after the last one, and returns what is on DQ then."""
        self.model.call("hold", after - 1, NOP, 0, 0, 0, UNDRIVEN, results=1)
        return self.model.call("hold", 1, command, bank, address, dqm, dq, results=1)[0]

    def start(self):
        self.do(PRECHARGE, after=27_000, address=ALL_BANKS)
        for _ in range(8):
            self.do(REFRESH, after=10)
        self.do(MODE, after=10, address=3 << 4)
        self.do(NOP)
        return self


def build_model(folder):
    verilog = folder / "empty.v"
    verilog.write_text("module empty(input clk); endmodule\n")
    return native.library("the SDRAM", verilog, "empty", Path(__file__).with_name("sdram_probe.cpp"))


def cycles_of(chip, rule):
    return getattr(chip.timing_settings, rule) or 0
