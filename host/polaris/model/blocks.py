"""Device memory for an image's regions."""

from polaris._pointer import Storage
from polaris.compiler.allocator import round_up
from polaris.executable.layout import REGION_ALIGN_BYTES
from polaris.runtime.runtime import Runtime


class Block:
    """Starts where a region may, and is freed with its last reference."""

    def __init__(self, runtime: Runtime, size_bytes: int) -> None:
        self._storage = Storage(runtime, size_bytes + REGION_ALIGN_BYTES)
        self.address = round_up(self._storage.address, REGION_ALIGN_BYTES)
