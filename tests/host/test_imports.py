"""What importing the driver loads."""

import subprocess
import sys

import pytest

import polaris


def in_a_new_process(code):
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_the_contract_with_the_gateware_loads_no_compiler():
    in_a_new_process("import sys, polaris.isa; polaris.Config; assert 'polaris.compiler' not in sys.modules")


def test_every_public_name_is_there_after_a_plain_import():
    in_a_new_process(
        "import polaris; [getattr(polaris, name) for name in dir(polaris)]; from polaris import *"
    )
    with pytest.raises(AttributeError, match="absent"):
        _ = polaris.absent
