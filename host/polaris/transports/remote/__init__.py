"""The driver's side of `polaris.isa.link`, over any `Channel`."""

from polaris.transports.remote.channel import Channel
from polaris.transports.remote.transport import TIMEOUT_SECONDS, RemoteTransport

__all__ = ["TIMEOUT_SECONDS", "Channel", "RemoteTransport"]
