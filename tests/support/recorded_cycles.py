"""The cycle counts that `docs/performance.md` records."""

from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"


def recorded_cycles():
    """For each labelled row of the table of networks, the cycles by network."""
    section = PAGE.read_text(encoding="utf-8").split("\n## Networks\n")[1].split("\n## ")[0]
    header, _, *rows = (
        [cell.strip(" *") for cell in line.strip("|").split("|")]
        for line in section.splitlines()
        if line.startswith("|")
    )
    return {
        label: {
            name: int(cell.replace(",", "")) for name, cell in zip(header[1:], cells, strict=True) if cell
        }
        for label, *cells in rows
    }
