"""What the core counts."""

from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Counters:
    """The hardware's running totals. One reading minus an earlier one gives what happened between them."""

    cycles: int
    """From each doorbell until its job's last command retired. Idle time does not count."""
    bytes_read: int
    """From device memory, in whole bus words, commands included."""
    bytes_written: int
    load_cycles: int
    """Cycles in which the load engine had a command. The other three engines follow."""
    matrix_cycles: int
    vector_cycles: int
    store_cycles: int

    def __add__(self, other: "Counters") -> "Counters":
        return Counters(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __sub__(self, earlier: "Counters") -> "Counters":
        return Counters(*(now - then for now, then in zip(astuple(self), astuple(earlier), strict=True)))
