"""How much of a chip a design takes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Area:
    luts: int
    """LUT sites, those of carry chains and distributed RAM included."""
    flip_flops: int
    dsps: int
    brams: int
    """In blocks of 18 kbit."""

    def __str__(self) -> str:
        return (
            f"{self.luts:,} LUTs, {self.flip_flops:,} flip-flops, {self.dsps} DSPs, {self.brams} block RAMs"
        )
