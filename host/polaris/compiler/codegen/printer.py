"""Commands as text, for `polaris compile --dump`."""

from collections.abc import Iterator, Sequence

from polaris.compiler.codegen.program import Listing
from polaris.ir import Layer
from polaris.isa.disassembler import command_text


def command_lines(jobs: Sequence[Listing], layers: Sequence[Layer]) -> Iterator[str]:
    """Each command, numbered within its engine as waits count it, and the layer that it ends a band of."""
    for number, job in enumerate(jobs):
        yield f"job {number}"
        counts: dict[int, int] = {}
        for place, (header, command) in enumerate(job.commands):
            counts[header.opcode] = counts.get(header.opcode, 0) + 1
            layer = layers[job.stamped[place]] if header.stamp else None
            note = f"  # ends {layer.index} {layer.operator}" if layer else ""
            yield f"  {counts[header.opcode]:>5} {command_text(header, command)}{note}"
