"""docs/streaming.md, from synthesized speech to what the example prints."""

import re
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/streaming.md").read_text(encoding="utf-8")
EXAMPLE = ROOT / "examples/wake_word.py"


@pytest.fixture
def heard(corpus, tmp_path, monkeypatch, capsys):
    if not shutil.which("flite"):
        pytest.skip("install flite, the speech synthesizer")

    def listen(voice, text):
        recording = tmp_path / "speech.wav"
        subprocess.run(["flite", "-voice", voice, "-t", text, "-o", recording], check=True, timeout=60)
        monkeypatch.setattr("sys.argv", ["", str(corpus / "public/okay_nabu_v2.tflite"), str(recording)])
        runpy.run_path(str(EXAMPLE), run_name="__main__")
        return capsys.readouterr().out

    return listen


def test_the_word_is_heard_when_the_page_says(heard):
    ((voice, text),) = re.findall(r'flite -voice (\w+) -t "(.*)"', PAGE)
    (line,) = heard(voice, text).splitlines()
    assert line.partition(";")[0] + ";" in PAGE


def test_other_words_are_not(heard):
    assert heard("awb", "Okay, maybe. Not now.") == ""


def test_another_sample_rate_is_refused(heard):
    with pytest.raises(SystemExit, match="16 kHz"):
        heard("kal", "This voice has eight thousand samples a second.")


def test_the_page_quotes_the_example():
    script, blocks = "".join(EXAMPLE.read_text().split()), re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    assert blocks and [code for code in blocks if "".join(code.split()) not in script] == []
