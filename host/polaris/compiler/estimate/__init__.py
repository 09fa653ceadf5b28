"""Estimates a program's cycles: `demands` says what each command needs, and `playback` when it gets that."""

from collections import Counter

from polaris.compiler.codegen.program import Program
from polaris.compiler.estimate.playback import retirements


def estimate_cycles(program: Program) -> dict[int, int]:
    """For each layer, what the core's trace would give it. The last gets what follows the last stamp."""
    cycles = Counter[int]()
    for job in program.jobs:
        ends = retirements(job.commands, program.target)
        stamps = sorted((ends[place], layer) for place, layer in job.stamped.items())
        before = 0
        for end, layer in [*stamps, (max(ends, default=0), stamps[-1][1] if stamps else 0)]:
            cycles[layer] += round(end) - before
            before = round(end)
    return cycles
