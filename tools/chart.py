"""Draws `docs/performance.svg` from the page's own table."""

import matplotlib.pyplot as plt

from polaris_cli.bench import peers
from tests.support.recorded_cycles import CHARTED, PAGE, recorded_cycles

OURS = "#1f6feb"
PEERS = {
    "Andes AnDLA I370, measured": "#57606a",
    "Ethos-U55-64, estimated": "#afb8c1",
    "Ethos-U55 in RA8P1, measured": "#57606a",
    "Ethos-U85-256, estimated": "#afb8c1",
    "Ethos-U85-512, estimated": "#e3b341",
}
"""Each with its colour. Of the estimates for 256 MACs, only the newest design's is drawn."""


def draw(axes, config, macs):
    ours, labelled = recorded_cycles()[f"Polaris `{config}`"], set()
    for row, network in enumerate(CHARTED):
        others = {
            name: count for name, count in peers.PUBLISHED[macs].get(network, {}).items() if name in PEERS
        }
        for place, (name, count) in enumerate({f"Polaris {config}": ours[network], **others}.items()):
            centre = row + 0.21 * (place - len(others) / 2)
            label = None if name in labelled else name
            bars = axes.barh(centre, count / ours[network], 0.19, color=PEERS.get(name, OURS), label=label)
            axes.bar_label(bars, [f"{count:,}"], padding=3, fontsize=8)
            labelled.add(name)
    axes.set_yticks(range(len(CHARTED)), CHARTED)
    axes.set(
        title=f"Polaris with {macs} MACs",
        xlabel="cycles, relative to Polaris (fewer is better)",
        xlim=(0, 4.4),
    )
    axes.set_ylim(len(CHARTED) - 0.5, -0.5)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), frameon=False, fontsize=9)


def save():
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "polaris"}
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 6.5), layout="constrained")
    draw(left, "m64", 64)
    draw(right, "m256", 256)
    figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})
