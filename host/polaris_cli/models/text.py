"""Models and their figures, as text for a terminal."""

from collections.abc import Sequence

from polaris import Report, Source, TensorInfo

_MAX_NAME_CHARACTERS = 48


def printable(text: str) -> str:
    """Users' text with its control characters spelled out, so that a terminal shows them and obeys none."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def short(name: str) -> str:
    """Converters join the names of all that they fused, so the end says most."""
    return name if len(name) <= _MAX_NAME_CHARACTERS else "..." + name[3 - _MAX_NAME_CHARACTERS :]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def dimensions(shape: Sequence[int | None]) -> str:
    return "x".join("?" if size is None else str(size) for size in shape) or "scalar"


def signature(info: TensorInfo) -> str:
    scale = f", scale {info.quant.scale:.6g}, zero point {info.quant.zero_point}" if info.quant else ""
    return f"{printable(short(info.name))}: {info.dtype} {dimensions(info.shape)}{scale}"


def signatures(source: Source) -> str:
    """Empty unless the model has several."""
    chosen = source.signature or next(iter(source.signatures), None)
    others = ", ".join(repr(name) for name in source.signatures if name != chosen)
    return others and f"This is the signature {chosen!r}. --signature chooses another: {others}"


def table(alignments: str, rows: Sequence[Sequence[str]]) -> str:
    """`alignments` has a `<` or a `>` for each column."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    forms = [f"{alignment}{width}" for alignment, width in zip(alignments, widths, strict=True)]
    return "\n".join("  ".join(map(format, row, forms)).rstrip() for row in rows)


def summary(report: Report) -> str:
    line = (
        f"{report.cycles:,} cycles an inference on {report.config.name}: {report.macs:,} MACs, "
        f"{report.utilization:.1%} utilization"
    )
    return line + (f"; on the host: {', '.join(report.host_ops)}" if report.host_ops else "")


def profile(report: Report) -> str:
    rows = [["#", "operator", "output", "cycles", "share", "utilization", "read", "written", "bound by"]]
    for layer in report.layers:
        rows.append(
            [
                str(layer.index),
                layer.operator,
                dimensions(layer.shape),
                f"{layer.cycles:,}",
                f"{layer.cycles / max(report.cycles, 1):.1%}",
                f"{layer.utilization:.1%}" if layer.macs else "-",
                f"{layer.bytes_read:,}",
                f"{layer.bytes_written:,}",
                layer.bound,
            ]
        )
    totals = f"{report.cycles:,}", "", f"{report.utilization:.1%}", f"{report.bytes_read:,}"
    return table("><<>>>>><", [*rows, ["", "total", "", *totals, f"{report.bytes_written:,}", ""]])
