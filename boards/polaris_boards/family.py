"""What a board needs from its family of FPGAs: two primitives, and the way to a bitstream."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from amaranth import Module, Value

from polaris.isa import Config
from polaris_boards.board import Build
from polaris_boards.pll import Dividers, Pll


@dataclass(frozen=True)
class Design:
    """A whole chip, ready for its family's tools."""

    platform: Any
    verilog: str
    """Its top module is `top`."""
    files: dict[str, str]
    """What Amaranth's platform would give the tools, such as the pin constraints."""
    dividers: Dividers
    key_bytes: int


@dataclass(frozen=True)
class Family(ABC):
    PLL: ClassVar[type[Pll]]
    ROUTES: ClassVar[bool]
    """Whether `build` ends in a bitstream, and not in a script for the vendor's tool."""

    @abstractmethod
    def adapt(self, platform: Any, config: Config) -> None:
        """Readies `platform` for a core, or raises `InvalidError` if the chip is plainly too small."""

    @abstractmethod
    def key_rom(self, m: Module, address: Value) -> Value:
        """Adds the ROM for the key and the IP address, and returns the bit at `address`, a cycle late."""

    @abstractmethod
    def build(self, design: Design, folder: Path, *, seed: int, rom: bytes) -> Build:
        """`rom` goes into the key's ROM after routing, so that it cannot change the timing."""

    @abstractmethod
    def other_chip(self, platform: Any, bitstream: bytes) -> str | None:
        """The chip that a bitstream's header names, if that is not the platform's."""
