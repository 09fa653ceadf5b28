"""How long the core and its memory take, for estimates. Results never depend on these figures."""

from dataclasses import dataclass

from polaris.isa.commands import Engine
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

# The rest were read off the gateware, and then rounded to fit the counter on the reference models.

LATENCY_CYCLES = {Engine.LOAD: 14, Engine.MATRIX: 30, Engine.VECTOR: 3, Engine.STORE: 14}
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

BURST_WORDS = 16
"""The longest burst."""
WRITE_CYCLES, TURNAROUND_CYCLES = 1, 11
"""What a narrow memory adds for each row written, and to turn to writing and back. Fit to the SDRAM."""

DRAIN_CYCLES = 21
"""From a pass's first word to its first result, besides a cycle for each row of the array."""
VECTOR_CYCLES = 27
"""To fill and empty the vector engine, besides one sweep. Its commands do not overlap."""
