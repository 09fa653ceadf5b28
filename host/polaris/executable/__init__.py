"""A compiled model, and the forms in which it leaves the process: the `.polaris` file, and C."""

from polaris.executable.compiling import AnyModel, compile, read_model
from polaris.executable.executable import Executable

__all__ = ["AnyModel", "Executable", "compile", "read_model"]
