"""One sample after another: state, `net.map`, and what a failure leaves behind."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import polaris
from polaris import DeviceError, InvalidError
from polaris.isa import Register
from tests.support.networks import TABLE, chain, difference, identity, lookup, running_total, with_total
from tests.support.tflite_builder import Builder

TOKENS = [np.int32([token]) for token in (1, 2, 3, 0, 2)]
ROWS = TABLE[[1, 2, 3, 0, 2]]


def firsts(results):
    return [outputs[0][0].tolist() for outputs in results]


def test_each_load_has_a_state_of_its_own(m16):
    exe = polaris.compile(running_total(), "m16")
    one, other = m16.load_model(exe), m16.load_model(exe)
    assert firsts([one([1]), one([1]), other([1])]) == (TABLE[1] * [[1], [2], [1]]).tolist()
    one.reset_state()
    assert firsts([one([1]), other([1])]) == (TABLE[1] * [[1], [2]]).tolist()


def test_one_state_serves_every_shape(m16):
    b = Builder()
    x = b.input([1, 1, 4], np.int8, 1.0, signature=[1, -1, 4])
    net = m16.load_model(
        with_total(b, b.op("REDUCE_MAX", [x, b.constant([1])], b.like(x, [1, 4]), "Reducer"))
    )
    counts = np.array([1, 3, 1, 2, 4, 5, 6, 3])
    totals = firsts(net.map((TABLE[:count] for count in counts), state="carry"))
    assert totals == TABLE[counts - 1].cumsum(0).tolist()


def test_a_refused_call_leaves_the_state(m16):
    net = m16.load_model(running_total())
    net([1])
    for inputs in ([], [[1, 2]], [[0.5]]):
        with pytest.raises(InvalidError):
            net(*inputs)
    assert firsts([net([2])]) == [(TABLE[1] + TABLE[2]).tolist()]


@pytest.mark.parametrize("token", [10, -1, 1 << 30])
def test_an_index_out_of_range_names_its_operator(m16, token):
    net = m16.load_model(lookup())
    with pytest.raises(InvalidError, match=r"operator 0 \(GATHER\).*'row'.*index out of range$"):
        net([token])
    assert firsts([net([9])]) == [TABLE[9].tolist()]


def interrupt(_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("failure", [InvalidError, DeviceError, KeyboardInterrupt])
def test_after_a_failure_in_mid_call_only_reset_state_helps(new_m16, failure):
    net, transport = new_m16.load_model(running_total()), new_m16._runtime._device.transport
    net([1])
    transport.fail_writes(transport.memory if failure is DeviceError else range(0))
    with pytest.raises(failure):
        net(
            [10 if failure is InvalidError else 1],
            progress=interrupt if failure is KeyboardInterrupt else None,
        )
    transport.fail_writes(range(0))
    for use in (lambda: net([1]), lambda: list(net.map(TOKENS, state="carry"))):
        with pytest.raises(InvalidError, match=r"reset_state\(\)"):
            use()
    net.reset_state()
    assert firsts([net([2])]) == [TABLE[2].tolist()]


def test_several_samples_must_say_what_becomes_of_the_state(m16):
    net = m16.load_model(running_total())
    for state, cause in [(None, 'state="carry"'), ("keep", "'carry' or 'reset'")]:
        with pytest.raises(InvalidError, match=cause):
            list(net.map(iter(TOKENS), state=state))
    assert firsts([*net.map(TOKENS[:1]), *net.map(TOKENS[1:], state="carry")]) == ROWS.cumsum(0).tolist()
    assert firsts(net.map(TOKENS, state="reset")) == ROWS.tolist()


def test_a_stream_goes_on_from_one_task_to_the_next():
    with ThreadPoolExecutor(2) as executor:

        def spread(state):
            results = polaris.map_model(running_total(), TOKENS, executor, ["sim:m16"] * 2, state=state)
            return firsts(outputs for outputs, _ in results)

        assert spread("carry") == ROWS.cumsum(0).tolist()
        assert spread("reset") == ROWS.tolist()
        with pytest.raises(InvalidError, match='state="carry"'):
            spread(None)


def test_a_sample_is_a_tuple_a_dictionary_or_an_array(m16):
    left, right = [5, 6, 7, 8], [1, 1, 2, 2]
    samples = [(left, right), {"right": left, "left": right}]
    assert firsts(m16.load_model(difference()).map(samples)) == [[4, 5, 5, 6], [-4, -5, -5, -6]]
    net = m16.load_model(identity([1, 4]))
    assert firsts(net.map(TABLE)) == TABLE.tolist()
    assert list(net.map([])) == []


def refilled():
    buffer = np.zeros(4, np.int8)
    for row in TABLE:
        buffer[:] = row
        yield buffer


def test_a_source_may_fill_one_buffer_again_and_again(m16):
    assert firsts(m16.load_model(identity([1, 4])).map(refilled())) == TABLE.tolist()
    with ThreadPoolExecutor(1) as executor:
        results = polaris.map_model(identity([1, 4]), refilled(), executor, ["sim:m16"])
        assert firsts(outputs for outputs, _ in results) == TABLE.tolist()


def test_other_calls_may_come_between_samples(m16):
    net = m16.load_model(identity([1, 4]))
    for row, forth, back in zip(TABLE, net.map(TABLE), net.map(-TABLE), strict=True):
        assert firsts([forth, back, net(2 * row)]) == (row * [[1], [-1], [2]]).tolist()


def test_samples_before_a_bad_one_are_not_lost(m16):
    results = m16.load_model(running_total()).map([*TOKENS[:2], np.zeros(3), TOKENS[2]], state="carry")
    assert firsts([next(results), next(results)]) == ROWS[:2].cumsum(0).tolist()
    with pytest.raises(InvalidError, match="shape"):
        next(results)


def test_the_next_input_goes_up_while_the_core_works(new_m16, monkeypatch):
    net, transport = new_m16.load_model(chain(3)), new_m16._runtime._device.transport
    samples = np.random.default_rng(0).integers(-128, 128, (4, 4, 4, 4))
    expected = [(net(x)[0].tolist(), net.report.cycles) for x in samples]
    write, busy = transport.write_memory, []

    def watched(address, data):
        busy.append(transport.read_register(Register.STATUS) & 1)
        write(address, data)

    monkeypatch.setattr(transport, "write_memory", watched)
    assert [(y.tolist(), net.report.cycles) for (y,) in net.map(samples)] == expected
    assert busy == [0, 1, 1, 1]


def test_without_room_for_a_second_input_they_go_up_in_turn():
    with polaris.create_context("sim:m16?memory=65536") as ctx:
        samples = np.random.default_rng(0).integers(-128, 128, (3, 25_000))
        assert firsts(ctx.load_model(identity([1, 25_000])).map(samples)) == samples.tolist()
