"""The key that a board on a network asks of every packet, from the bitstream to the link."""

import os
from pathlib import Path
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from polaris_boards.family import Family


class KeyLoader(wiring.Component):
    """Shifts the key and the IP address out of their ROM after reset. From `loaded` on, they stay.

    Synthesis would fold constants into the logic, and every build would route differently.
    """

    contents: Signal
    loaded: Signal

    def __init__(self, family: Family, bits: int) -> None:
        self._family = family
        super().__init__({"contents": Out(bits), "loaded": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        address = Signal(range(len(self.contents) + 2))
        bit = self._family.key_rom(m, address)
        # The ROM is a cycle late, so there is one shift more than bits, and the first bit falls out again.
        with m.If(~self.loaded):
            m.d.sync += [
                address.eq(address + 1),
                self.contents.eq(Cat(self.contents[1:], bit)),
                self.loaded.eq(address == len(self.contents)),
            ]
        return m


def write_secret(path: Path, contents: bytes) -> None:
    """Writes a file that only its owner may read."""
    path.unlink(missing_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(contents)
