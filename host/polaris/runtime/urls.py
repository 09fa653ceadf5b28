"""Finds the transport that a URL names."""

import os
from importlib import metadata
from urllib.parse import unquote

from polaris import _check as check
from polaris._errors import InvalidError
from polaris.runtime.device import Device
from polaris.transport import Opener, without_key

_GROUP = "polaris.transports"
_DEFAULT_URL = "sim:m64"


def device_urls() -> list[str]:
    """The comma-separated URLs in `POLARIS_DEVICES`, or `sim:m64` alone when that is unset."""
    urls = [url.strip() for url in os.environ.get("POLARIS_DEVICES", "").split(",")]
    return [url for url in urls if url] or [_DEFAULT_URL]


def url_of(devid: int | str) -> str:
    """A URL as it is, or the one at that index in `device_urls`."""
    if isinstance(devid, str):
        return devid
    urls = device_urls()
    return urls[check.integer("devid", devid, 0, len(urls) - 1)]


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
