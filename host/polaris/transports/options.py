"""The options of a device's URL, for the transports that ship with the driver."""

from collections.abc import Callable, Collection, Mapping
from typing import TypeVar

from polaris._errors import InvalidError

Number = TypeVar("Number", int, float)

MAX_TIMEOUT_SECONDS = 1e6


def refuse_unknown(scheme: str, options: Mapping[str, str], known: Collection[str]) -> None:
    if unknown := [name for name in options if name not in known]:
        raise InvalidError(f"{scheme}: has no option {', '.join(unknown)}; it has {', '.join(known)}")


def integer(options: Mapping[str, str], name: str, default: int, low: int, high: int) -> int:
    """The option `name`, in decimal or with a prefix such as `0x`."""
    return _number(options, name, default, low, high, lambda text: int(text, 0), "an integer")


def real(options: Mapping[str, str], name: str, default: float, low: float, high: float) -> float:
    return _number(options, name, default, low, high, float, "a number")


def timeout(options: Mapping[str, str], default: float) -> float:
    return real(options, "timeout", default, 0.001, MAX_TIMEOUT_SECONDS)


def _number(
    options: Mapping[str, str],
    name: str,
    default: Number,
    low: Number,
    high: Number,
    parse: Callable[[str], Number],
    kind: str,
) -> Number:
    try:
        if low <= (value := parse(options[name]) if name in options else default) <= high:
            return value
    except ValueError:
        pass
    raise InvalidError(f"the option {name} must be {kind} from {low} to {high}, not {options[name]!r}")
