"""What a model remembers from call to call."""

from typing import NamedTuple

from polaris._errors import InvalidError
from polaris.model.blocks import Block
from polaris.runtime.device import Device
from polaris.runtime.runtime import Runtime


class Snapshot(NamedTuple):
    initial: bytes
    current: bytes


class State:
    """The region STATE. It has a block of its own, which serves every shape that a model is compiled for."""

    def __init__(self, runtime: Runtime, initial: bytes) -> None:
        self.initial = initial
        self.block = Block(runtime, len(initial))
        self.pending: bytes | None = initial
        """What goes up with the next call, if the block does not hold the state yet."""
        self.is_torn = False
        """Whether a call has begun to change it, and not ended."""

    def reset(self) -> None:
        self.pending = self.initial
        self.is_torn = False

    def snapshot(self, device: Device) -> Snapshot:
        current = self.pending or device.read(self.block.address, len(self.initial))
        return Snapshot(self.initial, bytes(current))

    def require_whole(self) -> None:
        if self.is_torn:
            raise InvalidError(
                "a call of this model failed or was interrupted, and left its state half changed: "
                "call reset_state() first"
            )
