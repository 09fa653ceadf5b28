"""The tests that reach the whole core through `sim:`, all pointed at one build of one small configuration."""

import pytest

from polaris_sim.device import SimTransport

SMALL_CONFIGS = "every-block", "small-frugal"
"""The first has every block but those of a frugal core, which take the place of others."""

FOLDERS = ["tests/hw/core", "tests/host/device", "tests/host/api", "tests/host/matrix", "tests/host/vector"]

# Tests of the host alone, those that go by the wall clock, those that need a core without floats, and the
# same test on further configurations.
LEFT_OUT = [
    "test_core.py",
    "test_load.py",
    "test_examples.py",
    "stops_answering",
    "would_take_minutes",
    "a_core_without",
    "docs",
]
LEFT_OUT += ["m64", "m256", "test_random_programs and not every-block"]


class Redirection:
    """A pytest plugin. Whichever core a test asks for, it gets `only`, from the Verilog in `path`."""

    def __init__(self, only, path):
        start = SimTransport.__init__

        def start_instead(transport, config, options=None):
            start(transport, only, options, verilog=path)

        SimTransport.__init__ = start_instead

    def pytest_collection(self):
        """A failing example need not be made smaller."""
        import hypothesis  # Not before pytest has loaded its plugin.

        hypothesis.settings.register_profile("once", hypothesis.settings(), phases=["explicit", "generate"])
        hypothesis.settings.load_profile("once")

    def run(self, paths):
        left_out = " or ".join(f"({words})" for words in LEFT_OUT)
        options = [
            "-q",
            "--tb=no",
            "-rf",
            "--capture=sys",
            "-p",
            "no:cacheprovider",
            "-k",
            f"not ({left_out})",
        ]
        return pytest.main([*options, *(paths or FOLDERS)], plugins=[self])
