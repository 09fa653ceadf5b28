"""LiteDRAM's controller for a 16-bit SDR SDRAM of 32 MiB, as a Verilog module with one native port."""

from typing import Any

from amaranth import ClockSignal, Instance, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from polaris.isa.link import SDRAM_CAS_LATENCY

SIZE_BYTES = 32 << 20
COMMAND_BUFFER_DEPTH = 4

READ_LATENCY = SDRAM_CAS_LATENCY + 2
"""From a command on the DFI to its data there: an output register, the chip, and an input register."""

MODULE = "litedram_core"


def slowest_chip(clock_hz: int) -> Any:
    """LiteDRAM's description of a chip that has each time of the slowest part that boards are sold with.

    The parts are Micron's MT48LC16M16, ISSI's IS42S16160, Alliance's AS4C16M16 and Winbond's W9825G6KH.
    ISSI's sets tWR and tRFC, and Micron's the rest. LiteDRAM takes tRC for tRAS plus tRP, so tRAS is 2 ns
    longer than any part asks, to reach Micron's tRC of 66.
    """
    from litedram import modules

    class Chip(modules.MT48LC16M16):
        # LiteDRAM rounds the refresh interval up, past the data sheets' 7812.5 ns.
        technology_timings = modules._TechnologyTimings(
            tREFI=7600, tWTR=(2, None), tCCD=(1, None), tRRD=(None, 15)
        )
        speedgrade_timings = {  # noqa: RUF012
            "default": modules._SpeedgradeTimings(
                tRP=20, tRCD=20, tWR=20, tRFC=(None, 70), tFAW=None, tRAS=46
            )
        }

    return Chip(clock_hz, "1:1")


def compare_rows_early(controller: Any) -> None:
    """Makes a register of each bank's `row_hit`, which changes no cycle of what the controller does.

    LiteDRAM compares a command's row with the open one in the cycle that issues it, and that is a third of
    a board's slowest path. Here it is compared on its way into the bank's buffer.
    """
    import migen
    from litedram.core.bankmachine import BankMachine
    from litex.soc.interconnect.stream import Buffer

    banks: list[Any] = [module for _, module in controller._submodules if isinstance(module, BankMachine)]
    for bank in banks:
        (entry,) = (module.sink for _, module in bank._submodules if isinstance(module, Buffer))
        statements = bank._fragment.comb
        (late,) = (each for each in statements if getattr(getattr(each, "r", None), "op", "") == "==")
        statements.remove(late)
        row_hit, (open_row, row_bits) = late.l, late.r.operands
        entering = migen.If(entry.ready, row_hit.eq(open_row == entry.addr[row_bits.start :]))
        activates = bank.cmd.valid & bank.cmd.ras & ~bank.cmd.we
        bank.sync += entering.Elif(activates, row_hit.eq(1))


class LiteDramCore(wiring.Component):
    """The ports have LiteDRAM's own names: its native port, and the DFI towards the pins.

    `wdata` is taken, and `rdata` given, whether or not the other side is ready.
    """

    def __init__(self, clock_hz: int) -> None:
        self._clock_hz = clock_hz
        native = {"cmd_valid": In(1), "cmd_ready": Out(1), "cmd_we": In(1), "cmd_addr": In(24)}
        native |= {"wdata_ready": Out(1), "wdata_data": In(16), "wdata_we": In(2)}
        native |= {"rdata_valid": Out(1), "rdata_data": Out(16)}
        dfi = {"address": Out(13), "bank": Out(2), "ras_n": Out(1), "cas_n": Out(1), "we_n": Out(1)}
        dfi |= {"wrdata": Out(16), "wrdata_en": Out(1), "wrdata_mask": Out(2), "rddata": In(16)}
        super().__init__(
            {"sys_rst": In(1)} | native | {f"dfi_{name}": member for name, member in dfi.items()}
        )

    def elaborate(self, platform: Any) -> Module:
        platform.add_file(f"{MODULE}.v", self._generate())
        m = Module()
        ports: dict[str, Any] = {
            f"{'i' if member.flow == In else 'o'}_{name}": getattr(self, name)
            for name, member in self.signature.members.items()
        }
        m.submodules.core = Instance(MODULE, i_sys_clk=ClockSignal(), **ports)
        return m

    def _generate(self) -> str:
        import migen
        from litedram.common import PhySettings
        from litedram.core.controller import ControllerSettings, LiteDRAMController
        from litedram.core.crossbar import LiteDRAMCrossbar
        from migen.fhdl import verilog

        chip = slowest_chip(self._clock_hz)
        phy = PhySettings(
            phytype="GENSDRPHY",
            memtype="SDR",
            databits=16,
            dfi_databits=16,
            nphases=1,
            rdphase=0,
            wrphase=0,
            cl=SDRAM_CAS_LATENCY,
            read_latency=READ_LATENCY,
            write_latency=0,
        )
        settings = ControllerSettings(cmd_buffer_depth=COMMAND_BUFFER_DEPTH, with_auto_precharge=False)
        controller = LiteDRAMController(
            phy, chip.geom_settings, chip.timing_settings, self._clock_hz, settings
        )
        compare_rows_early(controller)
        crossbar = LiteDRAMCrossbar(controller.interface)
        port = crossbar.get_port()

        top: Any = migen.Module()
        top.submodules += [controller, crossbar]
        groups = {"cmd": port.cmd, "wdata": port.wdata, "rdata": port.rdata, "dfi": controller.dfi.phases[0]}
        ios = set()
        for name in self.signature.members.keys() - {"sys_rst"}:
            group, _, field = name.partition("_")
            signal = getattr(groups[group], field)
            signal.name_override = name
            ios.add(signal)
        return verilog.convert(top, ios, name=MODULE).main_source
