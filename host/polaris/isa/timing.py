"""How long the core and its memory take, for estimates. Results never depend on these figures."""

from dataclasses import dataclass

from polaris.isa.commands import PARAMETER_WORDS, Engine
from polaris.isa.config import Config


@dataclass(frozen=True)
class MemoryTiming:
    """Device memory, in cycles of the core's clock."""

    latency_cycles: int
    """From a read's address to its first beat, when nothing else is under way."""
    bytes_per_cycle: float
    """What long transfers get. Reads and writes share it if it is less than the bus width."""

    def is_narrow(self, config: Config) -> bool:
        return self.bytes_per_cycle < config.bus_bytes

    @staticmethod
    def benchmark(config: Config) -> "MemoryTiming":
        """The memory of `sim:`, which moves a beat a cycle in each direction."""
        return MemoryTiming(latency_cycles=32, bytes_per_cycle=config.bus_bytes)


QUEUE_WORDS = {Engine.LOAD: 128, Engine.MATRIX: 256, Engine.VECTOR: 128, Engine.STORE: 128}
"""Bus words of commands that the sequencer holds for each engine. It stops fetching when one is full."""


def array_cycles(config: Config) -> int:
    """From a word's entering the array to its sums' leaving."""
    if config.frugal:
        return 2 * config.bus_bytes + 6
    return 3 * config.bus_bytes + 6 if config.arrays > 1 else config.array_rows + config.bus_bytes + 2


def passing_cycles(config: Config, passes: int, sweep: int, *, paired: bool = False, pitch: int = 0) -> int:
    """For a group of channels, or a pair, whose passes each read `sweep` words. Stacked rows have a `pitch`.

    A pass takes at least as long as its weights do, and the last pass also reads the channel parameters.
    """
    loading, closing = config.bus_bytes, config.parameter_lead + PARAMETER_WORDS
    if paired or config.frugal:  # Winograd's form needs a pixel of zeros.
        sweep += 1
    if paired:
        loading, closing = config.array_columns, closing + PARAMETER_WORDS
    if pitch:
        loading, closing = config.array_rows, closing + 2 * (pitch - config.segment_cells)
    return (passes - 1) * max(sweep, loading) + max(sweep, closing)


def draining_cycles(config: Config, beats: int) -> int:
    """For a slow group, whose pixels take several beats each: the next group's last pass waits for them."""
    return _DRAIN_CYCLES + array_cycles(config) + beats


# The rest were read off the gateware, and then rounded to fit the counter on the reference models.

LATENCY_CYCLES = {Engine.LOAD: 14, Engine.MATRIX: 28, Engine.VECTOR: 3, Engine.STORE: 14}
"""From when an engine could take its next command until this one retires, the memory's share aside."""

FETCH_WORDS, FETCH_CYCLES = 32, 20
"""The sequencer asks for so many words at a time, which come this much later than the memory's latency."""
QUEUE_MARGIN_WORDS = 16
"""What a queue has free, on average, when fetching stops."""
DISPATCH_CYCLES = 3
"""Between two commands of an engine, besides a cycle for each word."""

ROW_CYCLES = 2
"""The least that a row of a transfer takes."""
OPEN_READS, REQUEST_CYCLES = 16, 4
"""So many bursts wait for memory at once, each for this much more than its latency."""

TRACE_WORD_CYCLES = 4
"""For each bus word of a stored trace, besides a cycle for each 32 bits."""

BURST_WORDS = 16
"""The longest burst."""
WRITE_CYCLES, TURNAROUND_CYCLES = 1, 11
"""What a narrow memory adds for each row written, and to turn to writing and back. Fit to the SDRAM."""

_DRAIN_CYCLES = 15
"""From the offer of a group's last pass to its first result, besides the array's own cycles."""
VECTOR_CYCLES = 27
"""To fill and empty the vector engine, besides one sweep. Its commands do not overlap."""
