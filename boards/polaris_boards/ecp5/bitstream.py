"""From a routed design to its bitstream: the key goes in, and the clocks are read back from the bits."""

import hashlib
import math
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from amaranth import Module, Value
from amaranth.lib.memory import Memory

from polaris import DeviceError
from polaris_boards import tools
from polaris_boards.ecp5 import flow
from polaris_boards.key import write_secret
from polaris_boards.pll import Dividers

NAME = "polaris.bit"

_PLACEHOLDER = hashlib.sha512(b"polaris").digest()
"""What the key's ROM holds while it is routed: 512 bits of noise, by which ecpbram finds it afterwards."""


@dataclass(frozen=True)
class PllClocks:
    """What a PLL makes, worked out from its bits."""

    clock_hz: float
    sdram_clock_hz: float
    sdram_lead_seconds: float


def key_rom(m: Module, address: Value) -> Value:
    bits = _bits(_PLACEHOLDER)
    m.submodules.rom = rom = Memory(shape=1, depth=len(bits), init=bits, attrs={"rom_style": "block"})
    read = rom.read_port()
    m.d.comb += read.addr.eq(address)
    return read.data


def pack(folder: Path, dividers: Dividers, key: bytes) -> Path:
    """Writes `NAME`, unless its clocks are not those of `dividers`. No other file keeps the key."""
    with tempfile.TemporaryDirectory(dir=folder) as name:
        scratch, config = Path(name), flow.ROUTED
        if key:
            config = _put_key(folder, scratch, key)
        packed, unpacked = f"{scratch.name}/{NAME}", f"{scratch.name}/unpacked.config"
        tools.run("ecppack", ["--compress", config, packed], folder, "Writing the bitstream")
        tools.run("ecpunpack", [packed, unpacked], folder, "Checking the bitstream's clocks")

        found = read_clocks((folder / unpacked).read_text(), dividers.reference_hz)
        if not (
            round(found.clock_hz) == round(found.sdram_clock_hz) == dividers.clock_hz
            and math.isclose(found.sdram_lead_seconds, dividers.sdram_lead_seconds)
        ):
            raise DeviceError(f"the tools set the PLL up wrongly: {found}, for {dividers.clock_hz} Hz")
        if key:
            write_secret(folder / NAME, (folder / packed).read_bytes())
        else:
            (folder / packed).replace(folder / NAME)
    return folder / NAME


def read_clocks(unpacked: str, reference_hz: int) -> PllClocks:
    """Follows the settings in ecpunpack's text, where a setting that is left out has its default."""
    tiles = re.findall(r"^\.tile \S+:\S*PLL\S*\n(?:.+\n)*", unpacked, re.MULTILINE)
    settings = dict(re.findall(r"^(?:enum|word): (\S+) (\S+)$", "".join(tiles), re.MULTILINE))

    def number(name: str) -> int:
        return int(settings.get(name, "0"), 2)

    def divider(name: str) -> int:
        return number(f"{name}_DIV") + 1

    def delay(name: str) -> float:
        """In periods of the oscillator."""
        return number(f"{name}_CPHASE") + number(f"{name}_FPHASE") / 8 - (divider(name) - 1)

    needed = {"MODE": "EHXPLLL", "FEEDBK_PATH": "INT_OP"}
    for output, mux in [("CLKOP", "A"), ("CLKOS", "B"), ("CLKOS2", "C")]:
        needed[f"{output}_ENABLE"] = "ENABLED"
        if settings.get(f"OUTDIVIDER_MUX{mux}") == "REFCLK":
            raise DeviceError(
                f"the bitstream bypasses the PLL's {output}, so the chip would run at its reference"
            )
    for name, value in needed.items():
        if settings.get(name) != value:
            raise DeviceError(f"the bitstream's PLL has {name} {settings.get(name)}, not {value}")

    oscillator_hz = reference_hz / divider("CLKI") * divider("CLKFB") * divider("CLKOP")
    lead = (delay("CLKOS") - delay("CLKOS2")) % divider("CLKOS2")
    return PllClocks(
        oscillator_hz / divider("CLKOS"), oscillator_hz / divider("CLKOS2"), lead / oscillator_hz
    )


def _put_key(folder: Path, scratch: Path, key: bytes) -> str:
    """Writes the routed design to `scratch` with `key` in its ROM, and returns that file's relative path."""
    old, new, keyed = (f"{scratch.name}/{name}" for name in ("old.hex", "new.hex", flow.ROUTED))
    for name, contents in [(old, _PLACEHOLDER), (new, key.ljust(len(_PLACEHOLDER), b"\0"))]:
        (folder / name).write_text("".join(f"{bit}\n" for bit in _bits(contents)))
    tools.run("ecpbram", ["-i", flow.ROUTED, "-o", keyed, "-f", old, "-t", new], folder, "Putting the key in")

    # The placeholder is public, so a board must never be left with that for its key.
    before, after = (_ram_words((folder / name).read_text()) for name in (flow.ROUTED, keyed))
    if sum(before[ram] != after[ram] for ram in before) != 1:
        raise DeviceError("ecpbram did not find the key's ROM")
    return keyed


def _ram_words(config: str) -> dict[str, list[str]]:
    found = re.findall(r"^\.bram_init (\d+)\n([0-9a-f\s]+)", config, re.MULTILINE)
    return {ram: words.split() for ram, words in found}


def _bits(contents: bytes) -> list[int]:
    return np.unpackbits(np.frombuffer(contents, np.uint8), bitorder="little").tolist()
