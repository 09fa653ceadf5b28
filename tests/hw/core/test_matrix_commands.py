"""Random paired and stacked commands, back to back on the whole core, against the words of `isa.Matrix`."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from polaris import DeviceError
from polaris.isa import CONFIGS, Config, Engine, Header, Matrix, Result, Space
from polaris.isa.commands import LINE_LATENCY, PARAMETER_WORDS
from polaris.runtime.device import Device
from polaris_sim.device import Options, SimTransport
from polaris_sim.golden.fixed_point import scale_by, wrap
from tests.support.cases import pick
from tests.support.commands import PRODUCT, fetch, load, run_in_turn, upload
from tests.support.matrix_commands import less_zero, sums_of

INPUT_BYTES, RESULT_BYTES, GROUPS = 16384, 32768, 5
WEIGHT_WORDS = 512


def open_device(config):
    return Device(SimTransport(config, Options(memory=1 << 24, latency=4)))


@pytest.fixture(params=["m128", "m256", "m256f"])
def device(request):
    device = open_device(CONFIGS[request.param])
    yield device
    device.close()


def draw_bytes(rng, count):
    """Noise, or only the ends of int8 and uint8."""
    return (
        rng.integers(0, 256, count, np.uint8)
        if rng.integers(2)
        else rng.choice([0, 127, 128, 255], count).astype(np.uint8)
    )


def draw_command(rng, config):
    side, kind = (
        config.bus_bytes,
        pick(
            rng,
            [
                "plain",
                "filter",
                *["stacked"] * 2 * bool(config.line_words),
                *["paired"] * 3 * (config.arrays - 1),
            ],
        ),
    )
    fields = {
        **{name: int(rng.integers(1, 5)) for name in ("rows", "columns")},
        **{name: pick(rng, [1, 1, 2]) for name in ("kernel_rows", "kernel_columns")},
        **{
            name: int(rng.integers(40))
            for name in ("input_address", "kernel_column_stride", "weight_address")
        },
        **{name: int(rng.integers(1, 200)) for name in ("row_stride", "kernel_row_stride", "column_limit")},
        **{
            name: pick(rng, [0, 127, 128, 255, int(rng.integers(256))])
            for name in ("input_zero", "weight_zero")
        },
        **{name: bool(rng.integers(2)) for name in ("input_signed", "weight_signed")},
        "row_start": int(rng.integers(-99, 99)),
        "row_limit": int(rng.integers(1, 3000)),
        "column_start": int(rng.integers(-30, 9)),
        "column_stride": int(rng.integers(1, 20)),
        "channels": int(rng.integers(1, GROUPS * side + 1)),
        "weight_group_stride": int(rng.integers(30)),
        "parameter_address": WEIGHT_WORDS,
        "parameter_stride": PARAMETER_WORDS,
        "result": pick(rng, [Result.BYTES, Result.BYTES, Result.WORDS]),
    }
    if kind in ("plain", "paired"):
        walk = {"transposed": bool(rng.integers(2)), "weight_stride": pick(rng, [1, 2])}
        return Matrix(**fields, **walk, depth=int(rng.integers(1, 2 * side + 2)), paired=kind == "paired")
    most_taps = config.filter_taps if kind == "filter" else config.segment_cells
    depth, hop = int(rng.integers(most_taps)) + 1, pick(rng, [1, 2])
    if kind == "filter":
        return Matrix(**fields, depthwise=True, depth=depth, hop=hop, tail=pick(rng, [depth, depth, 31]))
    if fields["kernel_rows"] == fields["kernel_columns"] == 1 and fields["result"] == Result.BYTES:
        fields |= pick(
            rng, [{}, {"rows": 5, "columns": (config.line_words - depth) // hop + 1, "channels": 9}]
        )
    tail = max(depth, config.segment_cells + LINE_LATENCY - (fields["columns"] - 1) * hop)
    return Matrix(
        **fields,
        depthwise=True,
        stacked=True,
        depth=depth,
        hop=hop,
        tail=tail,
        row_hop=pick(rng, [1, 1, 2, 3]),
    )


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(n, marks=pytest.mark.long) for n in range(8, 200))]
)
def test_random_commands(device, seed):
    rng, side = np.random.default_rng(seed), device.config.bus_bytes
    memory, words = draw_bytes(rng, INPUT_BYTES + RESULT_BYTES), draw_bytes(rng, (WEIGHT_WORDS, side))
    biases = rng.integers(-9999, 9999, (GROUPS, side)).astype("<i4")
    multipliers = rng.integers(1 << 30, 1 << 31, (GROUPS, side)).astype("<i4")
    exponents = rng.integers(-12, -8, (GROUPS, side), np.int8)
    parameters = np.hstack([field.view(np.uint8) for field in (biases, multipliers, exponents)])
    run_in_turn(
        device, [load(device, memory), load(device, words.tobytes() + parameters.tobytes(), Space.WEIGHTS)]
    )

    job, address = b"", INPUT_BYTES
    while True:
        command = draw_command(rng, device.config)
        values = wrap(sums_of(command, side, memory, words) + biases.ravel()[: command.channels]).astype(
            "<i4"
        )
        if command.result == Result.BYTES:
            scales = (field.ravel()[: command.channels] for field in (multipliers, exponents))
            values = scale_by(values, *scales).clip(-128, 127).astype(np.int8)
        if address + values.nbytes > len(memory):
            break
        row_stride, column_stride, _ = values.strides
        command = replace(
            command, output_address=address, output_row_stride=row_stride, output_column_stride=column_stride
        )
        job += command.encode(Header(opcode=Engine.MATRIX))
        memory[address : address + values.nbytes] = values.ravel().view(np.uint8)
        address += values.nbytes
    device.run([(upload(device, job), len(job))])
    np.testing.assert_array_equal(fetch(device, 0, len(memory)), memory)


@pytest.mark.parametrize("name", ["m128", "m256f"])
def test_winograds_form_is_exact_at_the_ends_of_every_type_and_zero_point(name):
    device, side = open_device(config := CONFIGS[name]), config.bus_bytes
    ends = np.array([0, 127, 128, 255], np.uint8)
    pairs = np.tile([*itertools.product(ends, repeat=2)], side // 2)  # Each fills a word.
    blocks = pairs.reshape(-1, side, side).swapaxes(1, 2)
    words = np.vstack([*blocks, np.zeros((PARAMETER_WORDS, side), np.uint8)])
    run_in_turn(device, [load(device, pairs), load(device, np.ascontiguousarray(words), Space.WEIGHTS)])
    command = replace(
        PRODUCT, column_limit=pairs.size, column_stride=side, depth=side, channels=2 * side,
        paired=config.arrays > 1, parameter_address=len(pairs), output_column_stride=8 * side,
    )  # fmt: skip
    cases = itertools.product(range(len(blocks)), ends, ends, [0, 1], [0, 1])
    for block, x_zero, w_zero, x_signed, w_signed in cases:
        encodings = {
            "input_zero": x_zero,
            "weight_zero": w_zero,
            "input_signed": x_signed,
            "weight_signed": w_signed,
        }
        run_in_turn(device, [replace(command, weight_address=block * side, **encodings)])
        found = fetch(device, command.output_address, 16 * 8 * side).view(np.int32).reshape(16, 2, side)
        sums = less_zero(pairs, x_zero, x_signed) @ less_zero(blocks[block], w_zero, w_signed)
        np.testing.assert_array_equal(found, np.stack([sums, sums], 1), str(encodings))
    device.close()


STACKED = replace(PRODUCT, depthwise=True, stacked=True, depth=3, columns=8, tail=3, result=Result.BYTES)


@pytest.mark.parametrize(
    ("name", "sound", "change"),
    [
        ("m64", PRODUCT, {"paired": True}),
        ("m64", replace(STACKED, stacked=False), {"stacked": True}),
        ("m128", PRODUCT, {"row_hop": 2}),
        ("m128", replace(PRODUCT, paired=True), {"depthwise": True}),
        ("m128", STACKED, {"depthwise": False}),
        ("m128", STACKED, {"depth": 4}),
        ("m128", STACKED, {"hop": 3}),
        ("m128", replace(STACKED, rows=33), {"kernel_rows": 2}),
        ("m128", replace(STACKED, rows=33), {"kernel_columns": 2}),
        ("m128", replace(STACKED, rows=300), {"stacked": False}),
        ("m256f", replace(STACKED, stacked=False, depth=8), {"depth": 9}),
        ("m256f", replace(STACKED, stacked=False), {"transposed": True}),
    ],
)
def test_what_an_array_cannot_do_is_refused(name, sound, change):
    device = open_device(Config.load(name))
    run_in_turn(device, [sound])
    with pytest.raises(DeviceError, match="refused a matrix command"):
        run_in_turn(device, [replace(sound, **change)])
    device.close()


def test_stacked_words_of_more_pixels_than_the_accumulators_hold_are_refused():
    device = open_device(Config.load("m128"))
    full = replace(STACKED, rows=device.config.accumulator_rows // STACKED.columns, result=Result.WORDS)
    run_in_turn(device, [full])
    with pytest.raises(DeviceError, match="refused a matrix command"):
        run_in_turn(device, [replace(full, rows=full.rows + 1)])
    device.close()
