"""The ECP5's PLL."""

from typing import Any

from amaranth import Instance, Module, Signal

from polaris_boards.pll import Pll


class Ecp5Pll(Pll):
    """CLKOP serves as feedback only, which frees the other dividers. LiteX does the same where it must."""

    SLOWEST_REFERENCE_HZ = 8e6
    SLOWEST_COMPARISON_HZ = 10e6
    MULTIPLIERS = range(1, 129)
    OSCILLATOR_HZ = (400e6, 800e6)

    def elaborate(self, platform: Any) -> Module:
        m, dividers = Module(), self.dividers
        feedback = Signal()
        ports: dict[str, Any] = {"o_CLKOP": feedback, "o_CLKOS": self.clock, "o_CLKOS2": self.sdram_clock}
        # Left to itself, nextpnr wires every output to the reference if it finds CLKOP unconnected.
        ports |= {f"p_OUTDIVIDER_MUX{mux}": f"DIV{mux}" for mux in "ABCD"}
        for name, divider, eighths in [
            ("CLKOP", dividers.multiply, 0),
            ("CLKOS", dividers.output, 0),
            ("CLKOS2", dividers.output, dividers.sdram_delay_eighths),
        ]:
            # A coarse phase of one less than the divider means no delay.
            ports |= {f"p_{name}_ENABLE": "ENABLED", f"p_{name}_DIV": divider}
            ports |= {f"p_{name}_CPHASE": divider - 1 + eighths // 8, f"p_{name}_FPHASE": eighths % 8}
        m.submodules.pll = Instance(
            "EHXPLLL",
            a_FREQUENCY_PIN_CLKI=str(dividers.reference_hz / 1e6),
            # The loop filter, as LiteX sets it for every ECP5.
            a_ICP_CURRENT="6",
            a_LPF_RESISTOR="16",
            a_MFG_ENABLE_FILTEROPAMP="1",
            a_MFG_GMCREF_SEL="2",
            p_CLKI_DIV=dividers.reference,
            p_CLKFB_DIV=1,
            p_FEEDBK_PATH="INT_OP",
            i_CLKI=self.reference,
            i_RST=0,
            i_STDBY=0,
            o_LOCK=self.locked,
            **ports,
        )
        return m
