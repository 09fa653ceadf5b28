"""Finds the transport that a URL names."""

from importlib import metadata
from urllib.parse import unquote

from polaris._errors import InvalidError
from polaris.runtime.device import Device
from polaris.transport import Opener, without_key

_GROUP = "polaris.transports"


def open_device(url: str) -> Device:
    """Opens `SCHEME:TARGET?OPTION=VALUE&...`."""
    scheme, colon, rest = url.strip().partition(":")
    shown = without_key(url)
    entries = metadata.entry_points(group=_GROUP)
    if not colon or scheme not in entries.names:
        schemes = ", ".join(f"{name}:" for name in sorted(entries.names))
        raise InvalidError(f"a device URL starts with one of {schemes} as in sim:m64, and {shown!r} does not")
    target, _, query = rest.partition("?")
    options: dict[str, str] = {}
    for option in filter(None, query.split("&")):
        name, _, value = option.partition("=")
        if name in options:
            raise InvalidError(f"the option {name} is given twice in {shown!r}")
        options[name] = unquote(value)
    opener: Opener = entries[scheme].load()
    transport = opener(target, options)
    try:
        return Device(transport)
    except BaseException:
        transport.close()
        raise
