"""From a routed design to its bitstream: the key goes in, and the clocks are read back from the bits."""

import hashlib
import math
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from amaranth import Module, Value
from amaranth.lib.memory import Memory

from polaris import DeviceError
from polaris_boards import tools
from polaris_boards.ecp5 import flow
from polaris_boards.key import write_secret
from polaris_boards.pll import Dividers

NAME = "polaris.bit"

_PLACEHOLDER = hashlib.sha512(b"polaris").digest()
"""What the key's ROM holds while it is routed: noise, by which to find it afterwards."""


@dataclass(frozen=True)
class PllClocks:
    """What CLKOS and CLKOS2 carry, worked out from a PLL's bits."""

    clock_hz: float
    sdram_clock_hz: float
    sdram_lead_seconds: float


def key_rom(m: Module, address: Value) -> Value:
    bits = [(byte >> bit) & 1 for byte in _PLACEHOLDER for bit in range(8)]
    m.submodules.rom = rom = Memory(shape=1, depth=len(bits), init=bits, attrs={"rom_style": "block"})
    read = rom.read_port()
    m.d.comb += read.addr.eq(address)
    return read.data


def pack(folder: Path, dividers: Dividers, rom: bytes) -> Path:
    """Writes `NAME`, unless its clocks are not those of `dividers`. No other file keeps the key."""
    routed = (folder / flow.ROUTED).read_text()
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        # The tools see only `folder`, so their paths are relative to it.
        keyed, packed, unpacked = (f"{Path(scratch).name}/{name}" for name in ("keyed", NAME, "unpacked"))
        (folder / keyed).write_text(_with_rom(routed, rom) if rom else routed)
        tools.run("ecppack", ["--compress", keyed, packed], folder, "Writing the bitstream")
        tools.run("ecpunpack", [packed, unpacked], folder, "Checking the bitstream's clocks")

        found = read_clocks((folder / unpacked).read_text(), dividers.reference_hz)
        if not (
            round(found.clock_hz) == round(found.sdram_clock_hz) == dividers.clock_hz
            and math.isclose(found.sdram_lead_seconds, dividers.sdram_lead_seconds)
        ):
            raise DeviceError(f"the tools set the PLL up wrongly for {dividers.clock_hz} Hz: {found}")
        if rom:
            write_secret(folder / NAME, (folder / packed).read_bytes())
        else:
            (folder / packed).replace(folder / NAME)
    return folder / NAME


def _with_rom(routed: str, rom: bytes) -> str:
    """A RAM that is one bit wide shows in nextpnr's text as its bytes, eight to a line."""

    def lines(contents: bytes) -> str:
        return "".join(
            f"{byte:03x}" + (" " if place % 8 < 7 else "\n") for place, byte in enumerate(contents)
        )

    # The placeholder is public, so a board must never be left with that for its key.
    if routed.count(lines(_PLACEHOLDER)) != 1:
        raise DeviceError("the key's ROM is not in the routed design as expected")
    return routed.replace(lines(_PLACEHOLDER), lines(rom.ljust(len(_PLACEHOLDER), b"\0")))


def read_clocks(unpacked: str, reference_hz: int) -> PllClocks:
    """For ecpunpack's text of a design with one PLL. A number that the text leaves out is zero."""
    choices = dict(re.findall(r"(?m)^enum: (\w+) (\S+)$", unpacked))
    numbers: dict[str, int] = {}
    for name, bits in re.findall(r"(?m)^word: (CLK\w+) ([01]+)$", unpacked):
        # A PLL spans two tiles, and each shows ones for the bits that the other holds.
        numbers[name] = numbers.get(name, -1) & int(bits, 2)

    feedback = choices.get("FEEDBK_PATH", "CLKOP").replace("INT_", "CLK")
    for output in (feedback, "CLKOS", "CLKOS2"):
        if choices.get("MODE") != "EHXPLLL" or choices.get(f"{output}_ENABLE") != "ENABLED":
            raise DeviceError(f"the bitstream leaves the PLL's {output} off")
        mux = {"CLKOP": "A", "CLKOS": "B", "CLKOS2": "C", "CLKOS3": "D"}[output]
        if choices.get(f"OUTDIVIDER_MUX{mux}") == "REFCLK":
            raise DeviceError(f"the bitstream bypasses the PLL's {output}, which would carry the reference")

    def divider(name: str) -> int:
        return numbers.get(f"{name}_DIV", 0) + 1

    def delay(name: str) -> float:
        """In periods of the oscillator."""
        return numbers.get(f"{name}_CPHASE", 0) + numbers.get(f"{name}_FPHASE", 0) / 8 - (divider(name) - 1)

    oscillator_hz = reference_hz / divider("CLKI") * divider("CLKFB") * divider(feedback)
    lead = (delay("CLKOS") - delay("CLKOS2")) % divider("CLKOS2")
    return PllClocks(
        oscillator_hz / divider("CLKOS"), oscillator_hz / divider("CLKOS2"), lead / oscillator_hz
    )
