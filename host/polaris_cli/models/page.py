"""The page of `--report`: works out where things go, and `page.html` draws them."""

import itertools
import math
from dataclasses import dataclass
from importlib import resources

import jinja2

from polaris import Report
from polaris_cli.models import text


@dataclass(frozen=True)
class _LogAxis:
    """Maps `2**low` to `2**high` onto 0 to 1, and pins values beyond to its ends."""

    low: int
    high: int

    def __call__(self, value: float) -> float:
        return min(max((math.log2(value) - self.low) / (self.high - self.low), 0), 1)

    @property
    def ticks(self) -> list[float]:
        return [2.0**power for power in range(self.low, self.high + 1, 1 + (self.high - self.low) // 10)]


def render(title: str, report: Report) -> str:
    """One HTML file with no scripts, which loads nothing else."""
    config, layers = report.config, report.layers
    points = [
        (layer, layer.macs / moved if (moved := layer.bytes_read + layer.bytes_written) else math.inf)
        for layer in layers
        if layer.utilization
    ]
    intensities = [config.macs / config.bus_bytes, *(value for _, value in points if value < math.inf)]
    slowest = min([config.macs / 8, *(config.macs * layer.utilization for layer, _ in points)])
    starts = list(itertools.accumulate((layer.cycles for layer in layers), initial=0))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "count": "{:,}".format,
        "percent": "{:.1%}".format,
        "dimensions": text.dimensions,
        "short": text.short,
        "printable": text.printable,
    }
    template = resources.files("polaris_cli.models").joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(
        title=title,
        report=report,
        config=config,
        total=max(report.cycles, 1),
        spans=list(zip(layers, starts, strict=False)),
        stays=[(stay, starts[stay.first_layer], starts[stay.last_layer + 1]) for stay in report.scratchpad],
        address_ticks=range(0, config.scratchpad_bytes + 1, config.scratchpad_bytes // 4),
        cycle_ticks=_round_steps(report.cycles),
        points=points,
        across=_LogAxis(
            math.floor(math.log2(min(intensities))) - 2, math.ceil(math.log2(max(intensities))) + 2
        ),
        up=_LogAxis(math.floor(math.log2(slowest)) - 1, config.macs.bit_length()),
    )


def _round_steps(end: int) -> range:
    """From 0 to `end`, in at most eight steps of a round size."""
    sizes = (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))
    return range(0, end + 1, next(size for size in sizes if 8 * size >= end))
