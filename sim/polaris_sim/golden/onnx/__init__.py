"""Golden models of ONNX's operators, and an interpreter that runs a file with them.

They share the file's reader with the driver, and no arithmetic. Operators that have no model here are left
to ONNX's reference evaluator, which the driver uses only on constants.
"""

from polaris_sim.golden.onnx import functions, layers, quantizing, recurrent, resizing, sequences  # noqa: F401
from polaris_sim.golden.onnx.interpreter import Interpreter

__all__ = ["Interpreter"]
