"""The ECP5's DSP block in the place of `polaris_hw.lib.multiplier.Multiplier`."""

from typing import Any

from amaranth import ClockSignal, Instance, Module, Signal, signed

from polaris_hw.lib.multiplier import Multiplier


class DspMultipliers:
    """A platform that instantiates `MULT18X18D` itself, since Yosys would leave its registers unused."""

    def get_multiplier(self, multiplier: Multiplier) -> Module:
        m = Module()
        a, b, product = Signal(signed(18)), Signal(signed(18)), Signal(signed(36))
        # Operands take the top bits. Zeros below them need no wires, as copies of the sign above them would.
        a_spare, b_spare = 18 - len(multiplier.a), 18 - len(multiplier.b)
        m.d.comb += [a.eq(multiplier.a << a_spare), b.eq(multiplier.b << b_spare)]
        m.d.comb += multiplier.product.eq(product[a_spare + b_spare :])
        ports: dict[str, Any] = {f"o_P{bit}": product[bit] for bit in range(36)}
        for bit in range(18):
            ports |= {f"i_A{bit}": a[bit], f"i_B{bit}": b[bit], f"i_C{bit}": 0}
        m.submodules.dsp = Instance(
            "MULT18X18D",
            p_REG_INPUTA_CLK="CLK0",
            p_REG_INPUTB_CLK="CLK0",
            p_REG_OUTPUT_CLK="CLK0",
            i_CLK0=ClockSignal(),
            i_CE0=1,
            i_RST0=0,
            i_SIGNEDA=1,
            i_SIGNEDB=1,
            i_SOURCEA=0,
            i_SOURCEB=0,
            **ports,
        )
        return m
