"""`make figures`: rewrites the tables of networks in `docs/performance.md` and the README, and the chart.

Its argument is a file of what `polaris bench --json` printed.
"""

import json
import re
import sys
from pathlib import Path

from polaris_cli.bench.networks import NETWORKS
from tests.support.recorded_cycles import PAGE
from tools import chart
from tools.isa_tables import table

README = PAGE.parents[1] / "README.md"
CONFIGS = "m64", "m256"
NAMES = [network.name for network in NETWORKS]
CNNS, OTHERS = NAMES[:6], NAMES[6:]


def rows_of(figures, config, names):
    """Ours, the peers, the target and the limit."""
    found = [figures[config][name] for name in names]
    peers = dict.fromkeys(peer for figure in found for peer in figure["beside"] if peer != "Limit")
    return {
        f"**Polaris `{config}`**": [f"**{figure['value']:,}**" for figure in found],
        **{peer: [figure["beside"].get(peer) for figure in found] for peer in peers},
        f"Target for `{config}`": [figure["at_most"] for figure in found],
        f"Limit for `{config}`": [figure["beside"]["Limit"] for figure in found],
    }


def block(names, rows):
    cells = (
        [label, *(f"{x:,}" if isinstance(x, int) else x or "" for x in row)] for label, row in rows.items()
    )
    return table(["", *names], cells).replace("| --- " * len(names) + "|\n", "| ---: " * len(names) + "|\n")


def blocks(figures):
    def cycles(names):
        return {label: row for config in CONFIGS for label, row in rows_of(figures, config, names).items()}

    def moved(config, key):
        return [figures[config][f"{name}, moved"][key] for name in CNNS]

    headline = "Polaris", "Andes", "U55-64", "U85-256"
    traffic = {f"Bytes on `{config}`": moved(config, "value") for config in CONFIGS}
    return {
        "cnns": block(CNNS, cycles(CNNS)),
        "others": block(OTHERS, cycles(OTHERS)),
        "bytes": block(CNNS, traffic | {"Target for bytes on `m64`": moved("m64", "at_most")}),
        "headline": block(CNNS, {k: row for k, row in cycles(CNNS).items() if any(x in k for x in headline)}),
    }


if __name__ == "__main__":
    printed = json.loads(Path(sys.argv[1]).read_text())
    made = blocks({config: {x["name"]: x for x in printed[f"sim:{config}"]} for config in CONFIGS})
    for page in (PAGE, README):
        marked = r"(?s)(<!-- bench: (\w+) -->\n).*?(<!-- end -->)"
        page.write_text(re.sub(marked, lambda at: f"{at[1]}{made[at[2]]}\n{at[3]}", page.read_text()))
    chart.save()
