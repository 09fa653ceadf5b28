"""The `udp:` device: a board on Ethernet. No error here repeats the URL, which may hold the key anywhere."""

import re
import socket

from polaris._errors import DeviceError, InvalidError
from polaris.isa import link
from polaris.transports import options as _options
from polaris.transports.remote import TIMEOUT_SECONDS, Channel, RemoteTransport

_FORM = "as in udp:192.168.1.50:20556?key=KEY, which polaris build prints"
_KEY_DIGITS = 2 * link.KEY_BYTES


def open_transport(target: str, options: dict[str, str]) -> RemoteTransport:
    address = re.fullmatch(r"([\w.-]+):([0-9]{1,5})", target)
    if not address or not 0 < int(address[2]) < 1 << 16:
        raise InvalidError(f"udp: needs a host and a port, {_FORM}")
    if options.keys() - {"key", "timeout"}:
        raise InvalidError(f"udp: has only the options key and timeout, {_FORM}")
    if not re.fullmatch(f"[0-9a-fA-F]{{{_KEY_DIGITS}}}", options.get("key", "")):
        raise InvalidError(f"udp: needs the board's key of {_KEY_DIGITS} hexadecimal digits, {_FORM}")
    timeout_seconds = _options.timeout(options, TIMEOUT_SECONDS)
    channel = UdpChannel(address[1], int(address[2]))
    return RemoteTransport(channel, timeout_seconds, bytes.fromhex(options["key"]))


class UdpChannel(Channel):
    """A message is a datagram."""

    max_message_bytes = link.MAX_MESSAGE_BYTES
    why_long_messages_fail = (
        "check the wiring, and that the whole path carries packets of 1500 bytes, as many a VPN does not"
    )

    def __init__(self, host: str, port: int) -> None:
        self.name = f"{host}:{port}"
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.connect((host, port))  # So that it takes datagrams from nobody else.
        except (OSError, TypeError, UnicodeError) as error:
            self._socket.close()
            raise DeviceError(f"cannot reach {self.name}: {error}") from error

    def send(self, message: bytes) -> None:
        self._socket.settimeout(TIMEOUT_SECONDS)
        self._socket.send(message)

    def receive(self, seconds: float) -> list[bytes]:
        self._socket.settimeout(seconds)
        try:
            return [self._socket.recv(link.MAX_MESSAGE_BYTES)]
        except TimeoutError:
            return []

    def explain_silence(self, seconds: float) -> str:
        return (
            f"{self.name} was silent for {seconds:g} s: is a bitstream of polaris build --link ethernet "
            "loaded, with that --ip, and does the board answer ping?"
        )

    def close(self) -> None:
        self._socket.close()
