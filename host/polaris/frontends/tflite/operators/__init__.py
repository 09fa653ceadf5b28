"""One rule for each TFLite operator, which checks it and builds its nodes. Every file here is imported.

A rule raises `NotSupportedError` for types and options that it cannot run, with words that follow the
operator's name. It raises `InvalidError` for an operator that no converter would write.
"""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
