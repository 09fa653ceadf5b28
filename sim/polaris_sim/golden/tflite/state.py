"""Resource variables and loops. The value of a handle is the variable's key in the interpreter's state."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polaris.frontends.tflite import Operator
from polaris_sim.golden.tflite.interpreter import Interpreter
from polaris_sim.golden.tflite.registry import models


@models("VAR_HANDLE")
def var_handle(op: Operator) -> Hashable:
    return op.options.get("container") or b"", op.options.get("shared_name") or b""


@models("READ_VARIABLE", takes_interpreter=True)
def read_variable(interpreter: Interpreter, op: Operator, handle: Hashable) -> NDArray:
    (out,) = op.outputs
    zero = out.zero_points[0] if out.is_quantized and out.dtype == np.int8 else 0
    return interpreter.state.setdefault(handle, np.full(out.shape, zero))


@models("ASSIGN_VARIABLE", takes_interpreter=True)
def assign_variable(interpreter: Interpreter, op: Operator, handle: Hashable, value: NDArray) -> list[Any]:
    interpreter.state[handle] = value.copy()
    return []


@models("CALL_ONCE", takes_interpreter=True)
def call_once(interpreter: Interpreter, op: Operator) -> list[Any]:
    if op not in interpreter.state:
        interpreter.state[op] = interpreter.run_subgraph(op.options["init_subgraph_index"], [])
    return []


@models("WHILE", takes_interpreter=True)
def while_loop(interpreter: Interpreter, op: Operator, *values: Any) -> list[Any]:
    carried = list(values)
    while interpreter.run_subgraph(op.options["cond_subgraph_index"], carried)[0].item():
        carried = interpreter.run_subgraph(op.options["body_subgraph_index"], carried)
    return carried


@models("IF", takes_interpreter=True)
def if_(interpreter: Interpreter, op: Operator, condition: Any, *values: Any) -> list[Any]:
    return interpreter.run_subgraph(
        op.options["then_subgraph_index" if condition.item() else "else_subgraph_index"], values
    )


@models("STABLEHLO_COMPOSITE", takes_interpreter=True)
def composite(interpreter: Interpreter, op: Operator, *values: Any) -> list[Any]:
    return interpreter.run_subgraph(op.options["decomposition_subgraph_index"], values)
