"""The float arithmetic against NumPy, on millions of operands: too many for cocotb, so C++ feeds them."""

from pathlib import Path

import numpy as np
import pytest
from amaranth import Module
from amaranth.back import verilog
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from polaris.isa.vector import Form, Merge, Relation
from polaris_hw.lib.pipeline import Pipeline
from polaris_hw.vector.bits import choose
from polaris_hw.vector.floats.half import HalfNarrower, HalfWidener
from polaris_hw.vector.form import Former
from polaris_hw.vector.merge import Merger
from polaris_sim import native
from polaris_sim.golden.vector_machine import as_floats, as_values
from tests.support import values
from tests.support.values import check

COUNT = 1_000_000
FORMER, MERGER, WIDENER, NARROWER = range(4)
OPERATION = data.StructLayout({"unit": 2, "form": Form, "merge": Merge, "relations": 4})
HALVES = np.arange(1 << 16, dtype=np.uint16).view(np.float16)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


class Steps(wiring.Component):
    """Every block that knows about floats, side by side."""

    LATENCY = 1 + max(Former.LATENCY, Merger.FLOAT_LATENCY)

    def __init__(self):
        super().__init__({"operation": In(OPERATION), "a": In(32), "b": In(32), "result": Out(32)})

    def elaborate(self, platform):
        m = Module()
        units = former, merger, widener, narrower = (
            Former(floats=True),
            Merger(floats=True),
            HalfWidener(),
            HalfNarrower(),
        )
        m.submodules += units
        p = Pipeline(m)
        p.stage(a=self.a, b=self.b)
        m.d.comb += [port.eq(p.a) for port in (former.a, merger.x, widener.half, narrower.single)]
        m.d.comb += [
            former.b.eq(p.b),
            merger.c.eq(self.b),
            merger.floating.eq(1),
            merger.merges_floats.eq(1),
        ]
        m.d.comb += [former.form.eq(self.operation.form), merger.merge.eq(self.operation.merge)]
        m.d.comb += merger.relations.eq(self.operation.relations)
        for latency, name, value in (
            (HalfWidener.LATENCY, "single", widener.single),
            (HalfNarrower.LATENCY, "half", narrower.half),
            (Former.LATENCY, "x", former.x),
            (Merger.FLOAT_LATENCY, "merged", merger.result),
        ):
            p.wait(1 + latency - p.latency)
            p.join(**{name: value})
        m.d.comb += self.result.eq(choose(self.operation.unit, [p.x, p.merged, p.single, p.half]))
        return m


@pytest.fixture(scope="module")
def compute():
    here = Path(__file__)
    source = native.cached_verilog([here.read_bytes()], lambda: verilog.convert(Steps(), emit_src=False))
    model = native.Instance(native.library("the float units", source, "top", here.with_name("sweep.cpp")))

    def compute(a, b=0, **operation):
        a, b = (np.pad(x.astype(np.int32), (0, Steps.LATENCY)) for x in np.broadcast_arrays(a, b))
        results = np.empty_like(a)
        arrays = (x.data.cast("B") for x in (a, b, results))
        model.call("sweep", OPERATION.const(operation).as_bits(), *arrays, a.size)
        return results[Steps.LATENCY :]

    yield compute
    model.close()


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def with_corners(random_pairs):
    return map(np.concatenate, zip(values.pairs(values.FLOAT_CORNERS), random_pairs, strict=True))


def singles(rng):
    """Every float16, with the floats at and next to the ties between them; then corners and random ones."""
    finite = HALVES[np.isfinite(HALVES)]
    ties = as_values(finite + np.spacing(finite).astype(np.float32) / 2)
    near_whole = values.floats(rng, COUNT, rng.integers(120, 162, COUNT))
    parts = [as_values(HALVES), ties - 1, ties, ties + 1, values.FLOAT_CORNERS, near_whole]
    return np.concatenate([*parts, values.floats(rng, COUNT)])


def test_multiplies(compute, rng):
    a, b = with_corners(values.factors(rng, COUNT))
    check(compute(a, b, unit=FORMER, form=Form.FLOAT_MULTIPLY), as_floats(a) * as_floats(b), a, b)


@pytest.mark.parametrize(
    ("merge", "function"),
    [
        (Merge.ADD, np.add),
        (Merge.SUBTRACT, np.subtract),
        (Merge.SUBTRACT_FROM, lambda x, c: c - x),
        (Merge.MINIMUM, np.minimum),
        (Merge.MAXIMUM, np.maximum),
    ],
)
def test_merges(compute, rng, merge, function):
    a, b = with_corners(values.addends(rng, COUNT))
    expected = function(as_floats(a), as_floats(b))
    check(compute(a, b, unit=MERGER, merge=merge), expected, a, b, any_zero=merge >= Merge.MINIMUM)


def test_compares(compute, rng):
    a, b = with_corners(values.addends(rng, COUNT))
    x, c = as_floats(a), as_floats(b)
    for relation, expected in zip(Relation, (x < c, x == c, x > c, np.isnan(x) | np.isnan(c)), strict=True):
        actual = compute(a, b, unit=MERGER, merge=Merge.COMPARE, relations=int(relation))
        check(actual, expected, a, b, are_floats=False)


def test_converts_integers(compute, rng):
    a = np.concatenate([values.INTEGER_CORNERS, values.integers(rng, COUNT)])
    actual = compute(a, values.floats(rng, a.size), unit=FORMER, form=Form.TO_FLOAT)
    check(actual, a.astype(np.int32).astype(np.float32), a)


def test_truncates(compute, rng):
    a = singles(rng)
    expected = np.nan_to_num(as_floats(a).astype(np.float64)).clip(-(2**31), 2**31 - 1)
    check(compute(a, unit=FORMER, form=Form.TO_INTEGER), expected, a, are_floats=False)


def test_floors(compute, rng):
    a = singles(rng)
    check(compute(a, unit=FORMER, form=Form.FLOOR), np.floor(as_floats(a)), a)


def test_widens_every_float16(compute):
    bits = HALVES.view(np.uint16)
    check(compute(bits, unit=WIDENER), HALVES, bits)


def test_narrows(compute, rng):
    a = singles(rng)
    halves = compute(a, unit=NARROWER).astype(np.uint16).view(np.float16)
    check(as_values(halves), as_floats(a).astype(np.float16), a)
