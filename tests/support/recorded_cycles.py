"""The counts that `docs/performance.md` records."""

from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
CHARTED = ["ad01", "ResNet-8", "KWS", "VWW", "MobileNetV2", "YOLO"]


def recorded_cycles(page=PAGE):
    """For each labelled row of the tables that `make figures` writes, the counts by network."""
    counts = {}
    for block in page.read_text(encoding="utf-8").split("<!-- bench: ")[1:]:
        lines = block.partition("<!-- end -->")[0].splitlines()[1:]
        header, _, *rows = ([cell.strip(" *") for cell in line[1:-1].split("|")] for line in lines)
        for label, *cells in rows:
            filled = ((name, cell) for name, cell in zip(header[1:], cells, strict=True) if cell)
            counts.setdefault(label, {}).update({name: int(cell.replace(",", "")) for name, cell in filled})
    return counts
