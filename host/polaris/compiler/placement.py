"""Finds addresses in the scratchpad.

Waits make any reuse safe, so beyond fitting, placement is a matter of speed: two engines that read one bank,
or write one, take turns, and a block that was just given back makes its next user wait.
"""

from collections.abc import Collection, Iterable, Sequence

from polaris.isa import Config


def holes(taken: Iterable[range], config: Config) -> list[range]:
    """The free ranges, in order."""
    found, start = [], 0
    for block in sorted(taken, key=lambda block: block.start):
        found.append(range(start, block.start))
        start = block.stop
    return [hole for hole in (*found, range(start, config.scratchpad_bytes)) if hole]


def find_block(
    size_bytes: int,
    free: Sequence[range],
    config: Config,
    *,
    apart_from: Collection[range] = (),
    given_back: Sequence[range] = (),
    leaving_bytes: int = 0,
    at_edge: bool = False,
) -> range | None:
    """Whole words at one end of a free range, such that another free range of `leaving_bytes` remains.

    If it can, the block shares no bank with `apart_from`, and no byte with `given_back`, of which the last
    matters most. `at_edge` puts the ends of the scratchpad before either, to keep the rest in one piece.
    """
    size_bytes = -(-max(size_bytes, 1) // config.bus_bytes) * config.bus_bytes
    roomy = [hole for hole in free if len(hole) >= leaving_bytes]
    blocks = [
        range(start, start + size_bytes)
        for hole in free
        if len(hole) >= size_bytes + (leaving_bytes if roomy in ([], [hole]) else 0)
        for start in (hole.start, hole.stop - size_bytes)
    ]
    busy = {bank for block in apart_from for bank in _banks(block, config)}

    def cost(block: range) -> tuple[int, int, int]:
        ages = [
            age for age, old in enumerate(given_back, 1) if old.start < block.stop and block.start < old.stop
        ]
        inland = min(block.start, config.scratchpad_bytes - block.stop) if at_edge else 0
        return inland, len(busy.intersection(_banks(block, config))), max(ages, default=0)

    return min(blocks, key=cost, default=None)


def _banks(block: range, config: Config) -> range:
    return range(block.start // config.bank_bytes, (block.stop - 1) // config.bank_bytes + 1)
