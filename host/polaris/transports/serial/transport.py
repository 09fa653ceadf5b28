"""The driver's four verbs, as requests to a board's bridge."""

import contextlib
import errno
import struct
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

import serial

from polaris._errors import DeviceError, InvalidError
from polaris.isa import link
from polaris.isa.link import BoardRegister, Operation, SdramCommand
from polaris.transport import Transport
from polaris.transports import options as _options
from polaris.transports.serial.link import Call, Link

TIMEOUT_SECONDS = 3.0
_POLL_SECONDS = 0.001

_SDRAM_START_UP = (
    # Each request takes over 80 us on the line, so three make the pause of 200 us after power-up.
    *[SdramCommand()] * 3,
    SdramCommand(ras=True, we=True, address=1 << 10),  # Precharge all banks.
    *[SdramCommand(ras=True, cas=True)] * 8,  # Auto refresh.
    SdramCommand(ras=True, cas=True, we=True, address=link.SDRAM_CAS_LATENCY << 4),  # Mode: bursts of one.
    SdramCommand(start=True),
)


def open_transport(target: str, options: dict[str, str]) -> "SerialTransport":
    baud = _options.integer(options, "baud", link.BAUD, link.SLOWEST_BAUD, link.BAUD)
    timeout_seconds = _options.timeout(options, TIMEOUT_SECONDS)
    if "://" not in target:
        _options.refuse_unknown("serial", options, ["baud", "timeout"])
    others = {name: value for name, value in options.items() if name not in ("baud", "timeout")}
    port = _open_port(f"{target}?{urlencode(others)}" if others else target, baud)
    try:
        return SerialTransport(port, target, timeout_seconds)
    except BaseException:
        port.close()
        raise


def _open_port(url: str, baud: int) -> Any:
    if not url:
        raise InvalidError("serial: needs a port, as in serial:/dev/ttyUSB0")
    try:
        port = serial.serial_for_url(url, baudrate=baud, exclusive=True)
    except ValueError as error:
        raise InvalidError(f"cannot open {url}: {error}") from error
    except KeyError as error:  # pyserial trips over the braces in its own message about a bad option.
        raise InvalidError(f"cannot open {url}: {error.__context__}") from error
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.EBUSY):
            raise DeviceError(f"{url} is busy: another program or context has it open") from error
        raise DeviceError(f"cannot open {url}: {error.strerror or error}") from error
    # A USB adapter otherwise holds each short reply back for 16 ms. Other kinds of port have no such mode.
    with contextlib.suppress(AttributeError, NotImplementedError, ValueError):
        port.set_low_latency_mode(True)  # pyright: ignore[reportAttributeAccessIssue]
    return port


class SerialTransport(Transport):
    def __init__(self, port: Any, name: str, timeout_seconds: float) -> None:
        self._port = port
        self.link = Link(port, name, timeout_seconds)
        self.timeout_seconds = timeout_seconds

        magic, version = divmod(self._read_board(BoardRegister.IDENTITY), 1 << 16)
        if magic != link.MAGIC or version != link.VERSION:
            raise DeviceError(
                f"the bitstream on {name} speaks version {version} of the serial protocol, and this driver "
                f"version {link.VERSION}: rebuild it with polaris build --program"
            )
        self.memory = range(self._read_board(BoardRegister.MEMORY_BYTES))
        self.clock_hz = self._read_board(BoardRegister.CLOCK_HZ)
        if not self._read_board(BoardRegister.MEMORY_READY):
            for command in _SDRAM_START_UP:
                self.link.call(Operation.SDRAM_COMMAND, value=command.pack())

    def read_register(self, address: int) -> int:
        return self.read_registers([address])[0]

    def read_registers(self, addresses: Sequence[int]) -> list[int]:
        runs: list[list[int]] = []
        for address in sorted(set(addresses)):
            if runs and address == runs[-1][-1] + 4 and len(runs[-1]) < link.MAX_DATA_BYTES // 4:
                runs[-1].append(address)
            else:
                runs.append([address])
        calls = (Call(Operation.READ_REGISTERS, run[0], len(run)) for run in runs)
        values = {
            call.address + 4 * index: value
            for call, _, data in self.link.exchange(calls)
            for index, (value,) in enumerate(struct.iter_unpack("<I", data))
        }
        return [values[address] for address in addresses]

    def write_register(self, address: int, value: int) -> None:
        self.link.call(Operation.WRITE_REGISTER, address, value)

    def read_memory(self, address: int, into: memoryview) -> None:
        into = into.cast("B")
        calls = (Call(Operation.READ_MEMORY, at, size) for at, size in self._bursts(address, len(into)))
        for call, _, data in self.link.exchange(calls):
            into[call.address - address :][: call.value] = data

    def write_memory(self, address: int, data: memoryview) -> None:
        data = data.cast("B")
        calls = (
            Call(Operation.WRITE_MEMORY, at, size, bytes(data[at - address :][:size]))
            for at, size in self._bursts(address, len(data))
        )
        for _ in self.link.exchange(calls):
            pass

    def idle(self) -> None:
        time.sleep(_POLL_SECONDS)

    def close(self) -> None:
        self._port.close()

    def _read_board(self, register: BoardRegister) -> int:
        return self.link.call(Operation.READ_BOARD, register)

    def _bursts(self, address: int, size: int) -> list[tuple[int, int]]:
        end = address + size
        if address < 0 or end > self.memory.stop:
            raise DeviceError(f"{size} bytes at {address:#x} are outside device memory")
        return [(at, min(end - at, link.MAX_DATA_BYTES)) for at in range(address, end, link.MAX_DATA_BYTES)]
