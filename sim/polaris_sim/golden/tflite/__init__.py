"""Golden models of TFLite's operators, and an interpreter that runs a file with them.

They share the file's reader with the driver, and nothing after it. Every file here is imported, and adds its
operators to the registry.
"""

import importlib
import pkgutil

from polaris_sim.golden.tflite.interpreter import Interpreter

__all__ = ["Interpreter"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
