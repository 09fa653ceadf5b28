"""The `serial:` device: a board behind any port that pyserial opens."""

import contextlib
import errno
from typing import Any
from urllib.parse import urlencode

import serial
from cobs import cobs

from polaris._errors import DeviceError, InvalidError
from polaris.isa import link
from polaris.transports import options as _options
from polaris.transports.remote import TIMEOUT_SECONDS, Channel, RemoteTransport

_LONGEST_BYTES = 4096
"""Past any real frame: noise without zeros must not pile up."""
_READ_SECONDS = 0.005
"""pyserial sets the whole port up again whenever its time-out changes, so that stays fixed."""


def open_transport(target: str, options: dict[str, str]) -> RemoteTransport:
    baud = _options.integer(options, "baud", link.BAUD, link.SLOWEST_BAUD, link.BAUD)
    timeout_seconds = _options.timeout(options, TIMEOUT_SECONDS)
    if "://" not in target:
        _options.refuse_unknown("serial", options, ["baud", "timeout"])
    others = {name: value for name, value in options.items() if name not in ("baud", "timeout")}
    port = _open_port(f"{target}?{urlencode(others)}" if others else target, baud, timeout_seconds)
    return RemoteTransport(SerialChannel(port, target), timeout_seconds)


def _open_port(url: str, baud: int, timeout_seconds: float) -> Any:
    if not url:
        raise InvalidError("serial: needs a port, as in serial:/dev/ttyUSB0")
    try:
        port = serial.serial_for_url(
            url, baudrate=baud, exclusive=True, timeout=_READ_SECONDS, write_timeout=timeout_seconds
        )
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


def frame(message: bytes) -> bytes:
    """The leading zero ends whatever noise, or half a frame, came before."""
    return b"\0" + cobs.encode(message) + b"\0"


class Deframer:
    """Finds the messages, sound or not, in a stream of bytes."""

    def __init__(self) -> None:
        self._partial = b""

    def feed(self, received: bytes) -> list[bytes]:
        *frames, partial = (self._partial + received).split(b"\0")
        self._partial = partial[:_LONGEST_BYTES]
        messages = []
        for encoded in filter(None, frames):
            with contextlib.suppress(cobs.DecodeError):
                messages.append(cobs.decode(encoded))
        return messages


class SerialChannel(Channel):
    max_message_bytes = 1024
    """Headers then take 5% of the line. Longer messages would gain little, and be damaged more often."""

    def __init__(self, port: Any, name: str) -> None:
        self._port, self.name = port, name
        self._deframer = Deframer()
        self._noise_bytes = 0

    def send(self, message: bytes) -> None:
        self._port.write(frame(message))

    def receive(self, seconds: float) -> list[bytes]:
        received = self._port.read(max(self._port.in_waiting, 1))
        messages = self._deframer.feed(received)
        answered = any(message[:1] == bytes([link.ANSWER]) for message in messages)
        self._noise_bytes = 0 if answered else self._noise_bytes + len(received)
        return messages

    def explain_silence(self, seconds: float) -> str:
        advice = f"is a Polaris bitstream loaded (polaris build --program), for {self._port.baudrate} baud?"
        symptom = (
            f"sent {self._noise_bytes} bytes but no answer in" if self._noise_bytes else "was silent for"
        )
        return f"{self.name} {symptom} {seconds:g} s: {advice}"

    def close(self) -> None:
        self._port.close()
