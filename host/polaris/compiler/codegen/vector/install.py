"""Loads routines and their tables into the vector engine, unless they are still there."""

from dataclasses import replace

import numpy as np

from polaris.compiler.codegen.program import Program
from polaris.compiler.codegen.transfer import transfer
from polaris.compiler.codegen.vector.assembler import Routine
from polaris.compiler.view import Span
from polaris.isa import Space
from polaris.isa.vector import STEP_BYTES, Form


def install(program: Program, routine: Routine) -> tuple[int, list[Span]]:
    """Makes `routine` ready to run. Gives its first step, and the engine's memory that it reads."""
    pages, steps, spans = [], routine.steps, []
    for table in routine.tables:
        page, is_new = program.code_cache.page(table)
        if is_new:
            _load(program, Space.VECTOR_TABLE, page * len(table), table)
        pages.append(page)
        spans.append(Span(Space.VECTOR_TABLE, page * len(table), (page + 1) * len(table)))
    if pages:
        steps = tuple(
            replace(s, b_constant=pages[s.b_constant]) if s.form == Form.LOOK_UP else s for s in steps
        )
    place, is_new = program.code_cache.place(steps)
    if is_new:
        code = b"".join(step.pack().to_bytes(STEP_BYTES, "little") for step in steps)
        _load(program, Space.VECTOR_PROGRAM, place.start * STEP_BYTES, code)
    return place.start, [
        *spans,
        Span(Space.VECTOR_PROGRAM, place.start * STEP_BYTES, place.stop * STEP_BYTES),
    ]


def _load(program: Program, space: Space, address: int, data: bytes) -> None:
    source = program.constant(np.frombuffer(data, np.uint8))
    transfer(program, source, replace(source, space=space, address=address))
