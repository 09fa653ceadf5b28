"""A small multiplier of LUTs and carry chains, for when the DSP blocks have run out.

`b` is written in base 4 with the digits -1, 0, 1 and 2. Adding 1 to every digit turns them into the usual 0
to 3, so one sum, `b + 0b010101...`, finds them all. Each digit selects a *row*: `~a`, 0, `a` or `2 * a`. A
bit of a row thus depends on four bits, and takes one LUT for two bits of `b`. `~a` is 1 short of `-a`; that
1 goes into the empty place below the next row.

    b = 11 = 16 - 4 - 1       digits    -1, -1, 1
                              rows      ~a,   4 * ~a + 1,   16 * a + 4
"""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal

from polaris_hw.lib.pipeline import Pipeline

LOGIC_LATENCY = 4


def multiply_in_logic(m: Module, a: Any, b: Any) -> Signal:
    """`a * b`, `LOGIC_LATENCY` cycles later. `b` has an odd number of bits, and 15 at most."""
    assert len(b) % 2 == 1
    count, shape = (len(b) + 1) // 2, (a * b).shape()
    p = Pipeline(m, a=a)
    p.stage(digits=(b + int("01" * count, 2))[: 2 * count])

    rows, owed = [], Const(0, 0)
    for place in range(count):
        low, high = p.digits.word_select(place, 2)
        row = Mux(high, Mux(low, p.a << 1, p.a), Mux(low, 0, -1 ^ p.a))
        rows.append(Cat(owed, row).as_signed() << (2 * place - len(owed)))
        owed = Cat(~low & ~high, 0)
    if b.shape().signed:  # Else the top digit is never -1.
        rows.append(owed << (2 * count - len(owed)))

    while len(rows) > 1:
        sums = [sum(rows[at + 1 : at + 2], rows[at]) for at in range(0, len(rows), 2)]
        p.stage(rows=[total[: shape.width].as_signed() for total in sums])
        rows = p.rows
    assert p.latency == LOGIC_LATENCY
    product = Signal(shape)
    m.d.comb += product.eq(rows[0])
    return product
