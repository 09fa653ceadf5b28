"""The product of two int32, from products of their halves.

With `a = a1 * B + a0` and `b = b1 * B + b0`, the schoolbook way takes four. Karatsuba's takes three:

    high = a1 * b1        low = a0 * b0        cross = (a1 - a0) * (b1 - b0)
    a * b = high * B**2 + (high + low - cross) * B + low

`high` and the upper half of `low` each occur twice there, one place apart, so they are added only once:

    shared = high + low // B
    a * b = shared * B**2 + (low % B + shared - cross) * B + low % B
"""

from typing import Any

from amaranth import Cat, Module

from polaris_hw.lib.logic_multiplier import LOGIC_LATENCY, multiply_in_logic
from polaris_hw.lib.multiplier import Multiplier, multiply
from polaris_hw.lib.pipeline import Pipeline

_SCHOOLBOOK_BITS = 17
_KARATSUBA_BITS = 15
"""The fewest in a lower half that let the differences fit a multiplier's 18."""


def wide_cycles(dsps: int) -> int:
    return (LOGIC_LATENCY if dsps == 2 else Multiplier.LATENCY) + 2


def multiply_wide(m: Module, a: Any, b: Any, rounds: Any, *, dsps: int) -> Any:
    """The 64 bits of `a * b`, plus `2**30` with `rounds`, `wide_cycles(dsps)` later.

    With 4 `dsps` it is the schoolbook way, with 3 Karatsuba's, and with 2 that, with `low` made in logic.
    """
    p = Pipeline(m, rounds=rounds)
    if dsps == 4:
        _schoolbook(m, p, a, b)
    else:
        _karatsuba(m, p, a, b, low_in_logic=dsps == 2)
    assert p.latency == wide_cycles(dsps)
    return Cat(p.lowest, p.upper)[:64]


def _schoolbook(m: Module, p: Pipeline, a: Any, b: Any) -> None:
    bits = _SCHOOLBOOK_BITS
    low, low_high, high_low, high = (multiply(m, x, y) for x in _halves(a, bits) for y in _halves(b, bits))
    p.wait(Multiplier.LATENCY)
    p.stage(
        lowest=low[:bits],
        outer=(Cat(low[bits : 2 * bits], high) + (p.rounds << (30 - bits)))[: 64 - bits],
        middle=low_high + high_low,
    )
    p.stage(upper=(p.outer.as_signed() + p.middle)[: 64 - bits])


def _karatsuba(m: Module, p: Pipeline, a: Any, b: Any, *, low_in_logic: bool) -> None:
    bits = _KARATSUBA_BITS
    (a0, a1), (b0, b1) = _halves(a, bits), _halves(b, bits)
    p.join(a1=a1, b1=b1)
    differences = Pipeline(m)
    differences.stage(a=a1 - a0, b=b1 - b0)
    if low_in_logic:
        low = multiply_in_logic(m, a0, b0)
        p.wait(LOGIC_LATENCY - Multiplier.LATENCY)
        differences.wait(p.latency)
    else:
        low = multiply(m, a0, b0)
    high, cross = multiply(m, p.a1, p.b1), multiply(m, differences.a, differences.b)
    p.wait(Multiplier.LATENCY)

    # 2**30 is B**2, so it is a carry into `shared`. That adds B too, which `middle` takes back.
    p.stage(shared=_add(high, Cat(low[bits : 2 * bits], 0), carry=p.rounds)[:34], lowest=low[:bits])
    middle = _add(p.shared, ~cross, carry=~p.rounds)
    p.stage(upper=(Cat(p.lowest, p.shared).as_signed() + middle)[: 64 - bits])


def _halves(word: Any, low_bits: int) -> tuple[Any, Any]:
    return word[:low_bits], word[low_bits:].as_signed()


def _add(a: Any, b: Any, carry: Any) -> Any:
    """`a + b + carry` in one carry chain. The operands are read as signed."""
    return (Cat(1, a).as_signed() + Cat(carry, b).as_signed())[1:].as_signed()
