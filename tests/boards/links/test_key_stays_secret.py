"""A board's key is in its URL, and nothing that names the device may repeat it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner

import polaris
from polaris_cli import main
from tests.support.networks import identity
from tests.support.serving import serving, small_board


@pytest.fixture(scope="module")
def network():
    with serving(small_board("ethernet")) as running:
        yield running


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("info --device URL", 0),
        ("info --device URL --json", 0),
        ("info URL", 2),
        ("info URL --json", 2),
        ("info --device URL&baud=1 --json", 2),
        ("run model.tflite --input x.npy --device URL --profile --report report.html", 0),
        ("run model.tflite --input x.npy --device URL --device sim:m16", 0),
        ("run model.tflite --input x.npy --device URL --device sim:m16 --json", 0),
        ("run URL --input x.npy", 2),
    ],
)
def test_no_command_shows_it(network, tmp_path, monkeypatch, command, status):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.tflite").write_bytes(identity([1, 4]))
    np.save("x.npy", np.zeros((2, 1, 4), np.int8))
    result = CliRunner().invoke(main, command.replace("URL", network.url).split())
    assert result.exit_code == status, result.output
    pages = [path.read_text() for path in tmp_path.glob("*.html")]
    assert len(pages) == command.count("--report")
    assert network.board.key.hex() not in "".join([result.output, *pages])


def test_the_benchmark_names_the_board_without_it(network):
    other_key = "0123456789abcdef"
    url = network.url.replace(network.board.key.hex(), other_key)
    result = CliRunner().invoke(main, ["bench", "--device", url])
    assert "has another key" in result.output and "key=..." in result.output
    assert other_key not in result.output


def test_no_object_or_error_shows_it(network):
    with polaris.create_context(network.url) as ctx:
        shown = [repr(ctx), repr(ctx.load_model(identity([1, 4])))]
    with ThreadPoolExecutor(1) as pool, pytest.raises(polaris.InvalidError, match="a list") as error:
        polaris.map_model(identity([1, 4]), [], pool, network.url)
    assert f":{network.port}" in shown[0]
    assert network.board.key.hex() not in "".join([*shown, str(error.value)])
