"""Asks a core what it is."""

from collections.abc import Sequence

from polaris._errors import DeviceError, InvalidError
from polaris.isa import Config, Register, Version
from polaris.isa.config import NAME_BYTES
from polaris.isa.registers import CONFIG_REGISTERS, IDENTITY, VERSION
from polaris.transport import Transport

_REMEDY = "rebuild the gateware with this release's polaris build or polaris verilog"


def words_of(registers: Sequence[Register]) -> list[int]:
    """The address of every word of each register."""
    return [register + 4 * word for register in registers for word in range(register.words)]


def values_of(registers: Sequence[Register], words: Sequence[int]) -> list[int]:
    """The whole value of each register, from what was read at `words_of(registers)`."""
    parts = iter(words)
    return [sum(next(parts) << (32 * word) for word in range(register.words)) for register in registers]


def read_config(transport: Transport) -> Config:
    """Raises `DeviceError` unless the device is a core that this driver can drive."""
    if (identity := transport.read_register(Register.IDENTITY)) != IDENTITY:
        raise DeviceError(f"the device is not a Polaris core: its IDENTITY register reads {identity:#010x}")
    version = Version.unpack(transport.read_register(Register.VERSION))
    for field in Version.FIELDS:
        if (theirs := getattr(version, field.name)) != (ours := getattr(VERSION, field.name)):
            what = field.name.replace("_", " ")
            raise DeviceError(
                f"the core has version {theirs} of the {what}, and this driver {ours}: {_REMEDY}"
            )
    registers = (Register.NAME, *CONFIG_REGISTERS)
    packed, *values = values_of(registers, transport.read_registers(words_of(registers)))
    name = packed.to_bytes(NAME_BYTES, "little").rstrip(b"\0").decode("latin-1")
    sizes = {register.name.lower(): size for register, size in zip(CONFIG_REGISTERS, values, strict=True)}
    try:
        return Config(name=name, frugal=bool(sizes.pop("frugal")), **sizes)
    except InvalidError as error:
        raise DeviceError(
            f"this driver does not know the core's configuration ({error}): {_REMEDY}"
        ) from error
