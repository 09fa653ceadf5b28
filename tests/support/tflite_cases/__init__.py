"""One-operator models with random shapes, scales and options. Every file here is imported."""

import importlib
import pkgutil

from tests.support.tflite_cases.draw import CASES, SAME, VALID, Draw, case, generate

__all__ = ["CASES", "SAME", "VALID", "Draw", "case", "generate"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
