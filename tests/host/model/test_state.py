"""Models with state and loops, call after call, against the judges."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflite_micro.python.tflite_micro import runtime

from polaris.frontends import tflite
from polaris_sim.golden.tflite import Interpreter as Golden
from tests.support.tflite_builder import assert_matches, by_micro
from tests.support.tflite_cases import CASES, Draw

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
