"""The script that makes the demo's model."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.support.cli import output, polaris


def test_the_training_script_makes_a_model_that_reads_digits():
    script = Path(__file__).parents[2] / "examples" / "train_digits.py"
    subprocess.run([sys.executable, script, ".", "--epochs", "8"], check=True, timeout=300)
    polaris("run", "digits.tflite", "--input", "digits.npz", "--check", "--output", "out.npz")
    assert (output().argmax(-1).ravel() == np.load("digits.npz")["labels"]).sum() >= 8
