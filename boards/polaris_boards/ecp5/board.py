"""A board with an ECP5, whose bitstream the open tools build."""

from dataclasses import dataclass, field

from polaris_boards.ecp5.chips import Ecp5
from polaris_boards.family import Family
from polaris_boards.standalone import StandaloneBoard


@dataclass(frozen=True, kw_only=True)
class Ecp5Board(StandaloneBoard):
    family: Family = field(default_factory=Ecp5)
    tight: bool = False
    """Short for `family=Ecp5(tight=True)`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "family", Ecp5(self.tight))
