"""Boards with a toy in the place of their `System`, so that the real tools finish in seconds."""

import os

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from click.testing import CliRunner

from polaris_boards.links.serial import SerialLink
from polaris_boards.standalone import StandaloneBoard
from polaris_cli import main


class SerialToy(wiring.Component):
    """A chain of `adders`. An ECP5 cannot clock four at 133 MHz."""

    def __init__(self, adders, memory=None):
        self._adders, self._memory = adders, memory
        super().__init__({"line": Out(wiring.Signature({"rx": In(1), "tx": Out(1)})), "leds": Out(4)})

    def elaborate(self, platform):
        m, total = Module(), Signal(24)
        m.d.sync += [
            total.eq(_add(total, self.line.rx, self._adders)),
            Cat(self.line.tx, self.leds).eq(total),
        ]
        if self._memory:
            m.submodules.memory = self._memory
        return m


class EthernetToy(wiring.Component):
    """Sends the key and its address over and over, and adds up what it receives with a chain of `adders`."""

    def __init__(self, bits, adders):
        self._adders = adders
        line = {"key": In(64), "ip": In(32), "rx_data": In(bits), "rx_valid": In(1)}
        line |= {"tx_data": Out(bits), "tx_en": Out(1)}
        super().__init__({"line": Out(wiring.Signature(line)), "leds": Out(4)})

    def elaborate(self, platform):
        m, line = Module(), self.line
        total = Signal(24)
        place = Signal(range(128 // len(line.tx_data)))
        m.d.eth_rx += total.eq(_add(total, Cat(line.rx_valid, line.rx_data), self._adders))
        m.d.eth_tx += place.eq(place + 1)
        # A test finds these in the netlist.
        key, ip = Signal(64, name="key", attrs={"keep": 1}), Signal(32, name="ip", attrs={"keep": 1})
        m.d.comb += [
            key.eq(line.key),
            ip.eq(line.ip),
            line.tx_data.eq(Cat(key, ip).word_select(place, len(line.tx_data))),
            line.tx_en.eq(place == 0),
        ]
        m.d.sync += self.leds.eq(self.leds + total[-1])
        return m


def _add(total, bits, adders):
    value = total
    for step in range(adders):
        value = (value + Cat(bits, total)).rotate_left(step + 5)[:24]
    return value


def use_toys(monkeypatch, *, adders=4, ethernet_adders=1, with_memory=False):
    """`with_memory` keeps the memory's controller and its pins, which nothing then uses."""

    def system(board, platform, config, clock_hz):
        if not isinstance(board.link, SerialLink):
            return EthernetToy(2 if board.phy.INTERFACE == "rmii" else 4, ethernet_adders)
        if with_memory:
            return SerialToy(
                adders, board.memory.controller(platform, bus_bytes=config.bus_bytes, clock_hz=clock_hz)
            )
        return SerialToy(adders)

    monkeypatch.setattr(StandaloneBoard, "_system", system)


def polaris(*arguments):
    return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)


def fake_loader(monkeypatch, folder, status=0):
    """Puts an `openFPGALoader` on PATH that notes its arguments in the file that this returns."""
    program = folder / "openFPGALoader"
    program.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > "$0.arguments"\necho Loading\nexit {status}\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder / "openFPGALoader.arguments"
