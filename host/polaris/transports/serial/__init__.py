"""The `serial:` device: a board behind any port that pyserial opens."""

from polaris.transports.serial.transport import SerialTransport, open_transport

__all__ = ["SerialTransport", "open_transport"]
