"""The options of a `sim:` URL."""

from dataclasses import dataclass, fields
from pathlib import Path

from polaris import InvalidError
from polaris.transports import options as _options


@dataclass(frozen=True)
class Options:
    memory: int = 256 << 20
    """Bytes of device memory."""
    latency: int = 32
    """Cycles from a read's address to its first beat."""
    stall: float = 0.0
    """The share of cycles in which each AXI channel stalls."""
    seed: int = 0
    """Picks the stalls, and what all memories hold at first."""
    trace: str | None = None
    """A VCD file to write."""
    timeout: float = 120.0
    """Seconds that a job may go without progress."""

    @staticmethod
    def parse(texts: dict[str, str]) -> "Options":
        _options.refuse_unknown("sim", texts, [field.name for field in fields(Options)])
        trace = texts.get("trace")
        if trace is not None:
            path = Path(trace)
            if path.is_dir() or not path.parent.is_dir() or path.suffix.lower() == ".fst":
                raise InvalidError(
                    f"the option trace must name a VCD file in a folder that exists, not {trace!r}"
                )
        return Options(
            memory=_options.integer(texts, "memory", Options.memory, 4096, 1 << 32),
            latency=_options.integer(texts, "latency", Options.latency, 1, 1_000_000),
            stall=_options.real(texts, "stall", Options.stall, 0, 0.99),
            seed=_options.integer(texts, "seed", Options.seed, 0, 2**64 - 1),
            trace=trace,
            timeout=_options.timeout(texts, Options.timeout),
        )
