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

    @staticmethod
    def benchmark(config: Config) -> "MemoryTiming":
        """The memory of `sim:`, which moves a beat a cycle in each direction."""
        return MemoryTiming(latency_cycles=32, bytes_per_cycle=config.bus_bytes)


QUEUE_WORDS = {Engine.LOAD: 128, Engine.MATRIX: 256, Engine.VECTOR: 128, Engine.STORE: 128}
"""Bus words of commands that the sequencer holds for each engine. It stops fetching when one is full."""

LATENCY_CYCLES = {Engine.LOAD: 14, Engine.MATRIX: 30, Engine.VECTOR: 40, Engine.STORE: 14}
"""From when an engine could take its next command until this one retires, the memory's share aside."""
