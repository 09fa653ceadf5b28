"""Draws `docs/performance.svg` from the page's own table: `make chart`."""

import matplotlib.pyplot as plt

from polaris_cli.bench import peers
from tests.support.recorded_cycles import PAGE, recorded_cycles

COLOURS = {"Polaris": "#1f6feb", "measured": "#6e7781", "estimated": "#c4cad1"}


def draw(axes, config, macs):
    ours, labelled = recorded_cycles()[f"Polaris `{config}`"], set()
    for row, (network, cycles) in enumerate(ours.items()):
        for place, (name, count) in enumerate(
            {f"Polaris {config}": cycles, **peers.PUBLISHED[macs][network]}.items()
        ):
            colour = next(colour for word, colour in COLOURS.items() if word in name)
            label = None if name in labelled else name
            bars = axes.barh(row + 0.27 * (place - 1), count / cycles, 0.25, color=colour, label=label)
            axes.bar_label(bars, [f"{count:,}"], padding=3, fontsize=8)
            labelled.add(name)
    axes.set_yticks(range(len(ours)), ours)
    axes.set(
        title=f"{macs} MACs a cycle", xlabel="cycles, relative to Polaris (fewer is better)", xlim=(0, 4)
    )
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), frameon=False, fontsize=9)


if __name__ == "__main__":
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "polaris"}
    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 5), layout="constrained")
    draw(left, "m64", 64)
    draw(right, "m256", 256)
    figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})
