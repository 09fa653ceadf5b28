"""One measurement, beside its target."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from polaris_cli.frame import CheckError


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    beside: dict[str, int] = field(default_factory=dict)
    """The cycles of peers, and the limit."""

    @property
    def meets_target(self) -> bool:
        return (self.at_least or 0) <= self.value <= (self.at_most or self.value)

    def as_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"meets_target": self.meets_target}

    def __str__(self) -> str:
        target = (
            f"at most {self.at_most:,}" if self.at_most else self.at_least and f"at least {self.at_least:,}"
        )
        verdict = f"{target}: {'met' if self.meets_target else 'MISSED'}" if target else ""
        value = f"{self.value:,}" if isinstance(self.value, int) else f"{self.value:.3f}"
        lines = [f"  {self.name:<46}{value:>12} {self.unit:<17}{verdict}".rstrip()]
        for name, cycles in self.beside.items():
            lines.append(f"      {name:<42}{cycles:>12,} {cycles / self.value:.2f} x ours")
        return "\n".join(lines)


def require(name: str, right: Any) -> None:
    """A figure counts only if its result is right."""
    if not right:
        raise CheckError(f"{name}: the device's result differs from the golden model's")
