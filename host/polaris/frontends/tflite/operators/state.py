"""Resource variables, which a model reads and assigns through handles."""

from polaris import ir
from polaris._errors import InvalidError, NotSupportedError
from polaris.frontends.tflite.call import Call, Operand, stored_type
from polaris.frontends.tflite.checks import MOVABLE, same_type
from polaris.frontends.tflite.registry import translates
from polaris.frontends.tflite.subgraph import Tensor
from polaris.frontends.tflite.variables import resting_value
from polaris.ir import Node


@translates("VAR_HANDLE")
def var_handle(op: Call) -> Node:
    return op.variables.handle(op.options.get("container") or b"", op.options.get("shared_name") or b"")


@translates("READ_VARIABLE")
def read_variable(op: Call) -> Node:
    return op.variables.read(_declared(op, op.operands(1)[0], op.output))


@translates("ASSIGN_VARIABLE")
def assign_variable(op: Call) -> list[Node]:
    resource, value = op.operands(2)
    handle = _declared(op, resource, value)
    if (held := op.variables.read(handle).type) != value.node.type:
        raise NotSupportedError(f"that changes a variable from {held} to {value.node.type}")
    op.variables.write(handle, value.node)
    return []


@translates("CALL_ONCE")
def call_once(op: Call) -> list[Node]:
    """The subgraph is worked out when compiling. What it assigns is the state before the first call."""
    with op.variables.initializing():
        op.run_subgraph(op.options.get("init_subgraph_index", 0), [])
    return []


def _declared(op: Call, resource: Operand, contents: Tensor) -> Node:
    """The handle. A variable that nothing has set yet starts as it does in TFLite Micro."""
    same_type([contents], MOVABLE)
    handle = resource.value
    if (name := op.variables.names.get(handle)) is None:
        raise InvalidError(f"{resource} is not the handle of a variable")
    if handle not in op.variables:
        zeros = ir.full(contents.shape, resting_value(contents), stored_type(contents))
        op.variables.declare(handle, name, zeros)
    return handle
