"""Adds up the reports of many samples, for each device that gave some."""

from dataclasses import dataclass
from typing import Any

from polaris import Report
from polaris_cli.models import text

_FIGURES = ("cycles", "macs", "utilization", "bytes_read", "bytes_written", "host_ops")


@dataclass
class _Share:
    last: Report
    fewest_cycles: int
    most_cycles: int
    samples: int = 0
    total_cycles: int = 0

    def as_json(self) -> dict[str, Any]:
        facts = {key: getattr(self.last, key) for key in _FIGURES}
        counts = {"samples": self.samples, "total_cycles": self.total_cycles}
        return facts | {"config": self.last.config.name, "device": self.last.device} | counts

    def __str__(self) -> str:
        spread = f"{self.fewest_cycles:,} to {self.most_cycles:,} cycles each; the last took "
        return (spread if self.fewest_cycles < self.most_cycles else "") + text.summary(self.last)


class Tally:
    def __init__(self) -> None:
        self._shares: dict[str | None, _Share] = {}
        self._latest: str | None = None

    def add(self, report: Report) -> None:
        share = self._shares.setdefault(report.device, _Share(report, report.cycles, report.cycles))
        share.last = report
        share.fewest_cycles = min(share.fewest_cycles, report.cycles)
        share.most_cycles = max(share.most_cycles, report.cycles)
        share.samples += 1
        share.total_cycles += report.cycles
        self._latest = report.device

    @property
    def last(self) -> Report:
        return self._shares[self._latest].last

    def as_json(self) -> dict[str, Any]:
        """The last sample's figures and device, the totals of all, and under `devices` the same for each."""
        shares = [share.as_json() for share in self._shares.values()]
        totals = {key: sum(share[key] for share in shares) for key in ("samples", "total_cycles")}
        return self._shares[self._latest].as_json() | totals | {"devices": shares}

    def profile(self) -> str:
        tables = {device: text.profile(share.last) for device, share in self._shares.items()}
        return "\n".join(table if len(tables) == 1 else f"{url}\n{table}\n" for url, table in tables.items())

    def __str__(self) -> str:
        if len(self._shares) > 1:
            return "\n".join(
                f"{url}: {text.counted(x.samples, 'sample')}, {x}" for url, x in self._shares.items()
            )
        (share,) = self._shares.values()
        return f"{share.samples:,} samples, {share}" if share.samples > 1 else str(share)
