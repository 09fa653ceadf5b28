"""Models with state and loops, call after call, against the judges."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_micro.python.tflite_micro import runtime

import polaris
from polaris import InvalidError, NotSupportedError
from polaris.frontends import tflite
from polaris.ir.library.recurrent import MAX_STEPS
from polaris_sim.golden.tflite import Interpreter as Golden
from tests.support.tflite_builder import assert_matches, by_litert, by_micro
from tests.support.tflite_cases import CASES, Draw
from tests.support.tflite_cases.state import assign, below, handle, initialize, joined, loop, read, subgraph

LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"
STATEFUL = [case for case in CASES if case[0] in (LSTM, "SVDF", "ASSIGN_VARIABLE")]


def in_turn(judge, model, calls):
    """The first output of each call, from one interpreter."""
    if judge is by_micro:
        micro = runtime.Interpreter.from_bytes(model, arena_size=4 << 20)
        for x in calls:
            micro.set_input(x, 0)
            micro.invoke()
            yield micro.get_output(0)
        return
    litert = Interpreter(model_content=model, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    litert.allocate_tensors()
    for x in calls:
        litert.set_tensor(litert.get_input_details()[0]["index"], x)
        litert.invoke()
        yield litert.get_tensor(litert.get_output_details()[0]["index"])


def sequence(d, count):
    """The model that has been drawn, inputs for that many calls, and the judge's output for each."""
    model, calls = d.finish(), [d.values(d.inputs[0].shape) for _ in range(count)]
    return model, calls, list(in_turn(d.judge, model, calls))


def check(ctx, model, calls, expected, compare=assert_matches):
    for net in (Golden(tflite.read(model)), ctx.load_model(model)):
        compare([net(x)[0] for x in calls], expected)
        net.reset_state()
        compare([net(calls[0])[0]], expected[:1])


@pytest.mark.parametrize(
    "seed", [100, 101, 102, *(pytest.param(n, marks=pytest.mark.long) for n in range(40))]
)
@pytest.mark.parametrize(("name", "dtype"), STATEFUL)
def test_each_call_agrees(m64, name, dtype, seed):
    CASES[name, dtype](d := Draw(name, dtype, seed))
    check(m64, *sequence(d, 12 if name == "SVDF" else 4))


def assert_near(got, expected):
    """A value that falls between two codes may be quantized either way, which moves a result by a code."""
    for ours, theirs in zip(got, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=2 / 127 * np.abs(theirs).max())
    assert np.median(np.abs(got[0] - expected[0])) < 1e-5  # That is rare.


@pytest.mark.parametrize("seed", [0, 1, 2, *(pytest.param(n, marks=pytest.mark.long) for n in range(3, 30))])
@pytest.mark.parametrize("name", ["SVDF", LSTM])
def test_int8_weights_in_a_float_layer(m64, name, seed):
    CASES[name, "float32"](d := Draw(name, "float32", seed), hybrid=True)
    check(m64, *sequence(d, 3), assert_near)


@pytest.mark.parametrize("name", ["SVDF", LSTM, "ASSIGN_VARIABLE"])
def test_integers_need_no_float_lanes(m16, name):
    CASES[name, "int8"](d := Draw(name, "int8", 200))
    check(m16, *sequence(d, 3))


def test_a_check_allows_for_codes_that_feed_back():
    def allowed(hybrid):
        CASES[LSTM, "float32"](d := Draw(LSTM, "float32", 1), hybrid=hybrid)
        model, (x,), (y,) = sequence(d, 1)
        ((_, _, tolerance),) = Golden(tflite.read(model)).expect([x], [y])
        return tolerance / np.abs(y).max()

    assert (allowed(False), allowed(True)) == pytest.approx((1e-4, 2 / 127), rel=0.01)


def added(d, a, b):
    return d.op("ADD", [a, b], d.like(a), "Add")


def test_a_variable_that_nothing_sets_starts_at_its_zero_point(m16):
    d = Draw("unset", "int8", 0)
    x = d.input([4], np.int8, 0.5, 17)
    before = read(d, "last", x)
    assign(d, "last", x)
    joined(d, [before, x], 0)
    check(m16, *sequence(d, 2))


def test_a_loop_may_assign_a_variable_and_give_nothing_that_is_used(m16):
    d = Draw("loop", "int8", 0)
    d.judge, x = by_litert, d.input([6], np.int8, 0.5, 0)
    initialize(d, x, total=np.zeros(6, np.int8))

    def turn(_, resource, x):
        total = d.op("READ_VARIABLE", [resource], d.like(x))
        d.op("ASSIGN_VARIABLE", [resource, d.op("MAXIMUM", [added(d, total, x), x], d.like(x))], [])
        return [resource, x]

    loop(d, [handle(d, "total"), x], below(d, 3), turn)
    read(d, "total", x)
    check(m16, *sequence(d, 3))


def test_a_state_may_be_larger_than_the_scratchpad(m16):
    d = Draw("large", "int8", 0)
    x = d.input([1000, 9], *d.type())
    initialize(d, x, line=d.values([3000, 9]))
    window = joined(d, [read(d, "line", x, [3000, 9]), x], 0)
    latest = d.op("SLICE", [window, d.constant([1000, 0]), d.constant([3000, 9])], d.like(x, [3000, 9]))
    assign(d, "line", latest)
    d.op("MAXIMUM", [window, d.constant(d.values([9]), x.scale, x.zero)], d.like(window))
    check(m16, *sequence(d, 3))


def refusal(d):
    with pytest.raises(NotSupportedError) as caught:
        polaris.compile(d.finish(), "m64")
    return str(caught.value)


def test_a_count_that_depends_on_data_is_refused():
    d = Draw("loop", "float32", 0)

    def goes_on(_, x):
        return d.op("LESS", [x, d.constant(np.float32([100]))], d.tensor([1], bool))

    loop(d, [d.input([1], np.float32)], goes_on, lambda _, x: [added(d, x, x)])
    assert "WHILE whose number of turns depends on data (operator 0)" in refusal(d)


def test_a_long_loop_is_refused_before_its_body_is_read():
    def unsupported(_, x):
        return [d.op("UNIQUE", [x], d.tensor([1], np.float32))]

    d = Draw("loop", "float32", 0)
    loop(d, [d.input([1], np.float32)], below(d, 1_000_000), unsupported)
    assert "WHILE with over 1,024 turns" in refusal(d)


def test_unrolling_has_a_limit():
    def counting_to(turns):
        d = Draw("loop", "float32", 0)
        loop(d, [d.input([1], np.float32)], below(d, turns), lambda _, x: [x])
        return d

    assert polaris.compile(counting_to(MAX_STEPS).finish(), "m64").outputs[1].shape == (1,)
    assert "WHILE with over 1,024 turns" in refusal(counting_to(MAX_STEPS + 1))
    CASES[LSTM, "int8"](d := Draw(LSTM, "int8", 0))
    op = d.graph.operators[0]
    for tensor in (op.inputs[0], op.outputs[0]):
        d.graph.tensors[tensor].shape[0 if op.builtinOptions.timeMajor else 1] = 1_000_000
    assert f"{LSTM} over 1,000,000 time steps" in refusal(d)


def test_a_variable_keeps_its_shape():
    d = Draw("grows", "int8", 0)
    x = d.input([4], *d.type())
    assign(d, "all", joined(d, [read(d, "all", x), x], 0))
    read(d, "all", x, [8])
    assert "ASSIGN_VARIABLE that changes a variable from int8[4] to int8[8]" in refusal(d)


def test_a_first_value_comes_before_any_use():
    d = Draw("late", "int8", 0)
    x = d.input([4], *d.type())
    early = read(d, "state", x)
    initialize(d, x, state=d.values([4]))
    joined(d, [early, read(d, "state", x)], 0)
    assert "CALL_ONCE that sets 'state' after its first use" in refusal(d)


def test_an_initializer_that_calls_itself_is_refused():
    d = Draw("endless", "int8", 0)
    with subgraph(d) as (index, _):
        d.op("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=index)
    d.op("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=index)
    joined(d, [d.input([4], *d.type())], 0)
    assert "nested over 16 deep" in refusal(d)


@pytest.mark.parametrize("name", ["SVDF", LSTM, "READ_VARIABLE"])
@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_any_wrong_operand_gets_a_message(name, dtype):
    """Each input of the operator in turn is left out, or is the model's input."""
    CASES[name, dtype](d := Draw(name, dtype, 3))
    op = next(op for op in d.graph.operators if op.inputs)
    messages = 0
    for at, right in enumerate(list(op.inputs)):
        for wrong in {-1, d.inputs[0].index} - {right}:
            op.inputs[at] = wrong
            try:
                polaris.read_model(d.finish()).translate()
            except (InvalidError, NotSupportedError):
                messages += 1
        op.inputs[at] = right
    assert messages >= len(op.inputs)
