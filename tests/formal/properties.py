"""What is proved. `python -m tests.formal.properties PROOF CONFIG [RULE]` prints a proof's netlist."""

import copy
import sys

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out, connect, flipped

from polaris.isa import CONFIGS, Store
from polaris.isa.commands import LINE_LATENCY, PARAMETER_WORDS
from polaris.isa.registers import PAGE_BYTES
from polaris_hw import core, vector
from polaris_hw.axi import BURST_BEATS, Axi
from polaris_hw.bus import Reader, Writer
from polaris_hw.bus.ports import PAGE_BITS, WINDOW_LAYOUT
from polaris_hw.control.register_port import RegisterPort
from polaris_hw.dma import LoadEngine, StoreEngine
from polaris_hw.lib.logic_multiplier import LOGIC_LATENCY, multiply_in_logic
from polaris_hw.matrix import drain, lines, weights, window
from polaris_hw.matrix.layouts import OPERAND
from polaris_hw.ports import CommandPort, ReadPort, TracePort, fired
from polaris_hw.sequencer import RECORDS, Sequencer
from polaris_hw.sequencer.dispatcher import MAX_UNRETIRED
from polaris_hw.sequencer.fetcher import MAX_OPEN_BURSTS
from tests.formal.proof import Proof, do_anything


def axi_lite(config, only):
    """The register port, for any manager that holds its requests."""
    p = Proof(RegisterPort(), only)
    port, bus = p.dut, p.dut.axil
    for channel in (bus.aw, bus.w, bus.ar):
        p.assume(p.holds_while_stalled(channel))
    addresses, words = (p.balance(fired(channel), fired(bus.b)) for channel in (bus.aw, bus.w))
    reads = p.balance(fired(bus.ar), fired(bus.r))

    p.rule("B holds", p.holds_while_stalled(bus.b))
    p.rule("R holds", p.holds_while_stalled(bus.r))
    p.rule("each write has one response", (addresses == bus.b.valid) & (words == bus.b.valid))
    p.rule("a write is taken", bus.aw.ready | bus.b.valid, p.past(bus.aw.valid & bus.w.valid & ~bus.b.valid))
    p.rule("R follows a read", reads == 1, bus.r.valid)
    p.rule("a read is answered", bus.r.valid, p.past(fired(bus.ar), port.READ_LATENCY + 2))
    under_way = sum(getattr(port, f"valid_{stage + 1}") for stage in range(port.READ_LATENCY + 1))
    p.lemma((reads == port.reading) & (reads == under_way + bus.r.valid))
    return p


def axi(config, only):
    """The core's manager port, whatever the host, the sequencer and the engines do: faults and resets too.

    Memory is only assumed not to answer what it has not been asked.
    """
    for block in ("Sequencer", "Scratchpad", "LoadEngine", "MatrixEngine", "VectorEngine", "StoreEngine"):
        getattr(core, block).elaborate = do_anything
    p = Proof(core.Core(config), only)
    bus, registers, reader, writer = p.dut.axi, p.dut.registers, p.dut.jobs.reader, p.dut.jobs.writer
    reads = p.balance(fired(bus.ar), fired(bus.r) & bus.r.p.last)
    writes = p.balance(fired(bus.aw), fired(bus.b))
    sent = p.balance(fired(bus.w) & bus.w.p.last, fired(bus.b))
    p.assume(reads != 0, bus.r.valid)
    p.assume((writes != 0) & (sent != 0), bus.b.valid)

    for name, channel, side, unanswered in (("AR", bus.ar, reader, reads), ("AW", bus.aw, writer, writes)):
        address = side.address
        first, size_bytes = channel.p.addr, (channel.p.len + 1) << channel.p.size
        p.rule(f"{name} holds", p.holds_while_stalled(channel))
        p.rule(f"{name} stays within 4 KiB", first[:PAGE_BITS] + size_bytes <= PAGE_BYTES, channel.valid)

        # The window as it stood when the engine handed the burst over.
        taken = p.sampled(registers.window, ~address.held)
        window = p.sampled(taken, ~channel.valid)
        p.rule(f"{name} stays in the window", _inside(first[PAGE_BITS:], window), channel.valid)
        burst = address.burst
        sound = _inside(burst.block[PAGE_BITS - len(first) :], taken) & (burst.first_beat <= burst.last_beat)
        p.lemma(sound, address.held & ~address.too_low & ~address.too_high)

        remembered = p.queue(address.open, f"{name}'s queue")
        answered = address.responses.valid & address.responses.p.last
        p.lemma(remembered == unanswered + channel.valid + answered)
        p.rule(f"no {name} burst is abandoned", (unanswered == 0) & ~channel.valid, registers.flush)
        p.lemma(side.idle, registers.flush)

    p.rule("W holds", p.holds_while_stalled(bus.w))
    unsent = p.tally(writer.addressed)
    p.rule("W has its address", sent < writes + bus.aw.valid, bus.w.valid)
    p.lemma(unsent + sent == writes + bus.aw.valid)

    window = registers.window.as_value()
    p.rule("the window is fixed during a job", window == p.past(window), p.past(registers.supervisor.busy))
    fsm = registers.supervisor.fsm
    stopping, flushing = (fsm.state == fsm.encoding[state] for state in ("stopping", "flushing"))
    p.lemma((registers.flush == flushing) & (registers.stop == stopping | flushing))
    return p


def _inside(page, window):
    return (window.first_page <= page) & (page <= window.last_page)


def read_queues(config, only):
    p = Proof(Reader(config), only)
    p.assume(p.dut.stop, p.past(p.dut.stop))  # The supervisor lowers it only with a reset.
    p.queue(p.dut.buffer, "the buffer")
    return p


def load_queues(config, only):
    p = Proof(LoadEngine(config), only)
    p.queue(runs := p.dut.runs, "runs")
    p.lemma(runs.level < runs._depth, p.dut.stalled)
    return p


class _StorePath(wiring.Component):
    def __init__(self, config):
        self._config = config
        channels = {name: Axi(config.bus_bytes).members[name] for name in ("aw", "w", "b")}
        ports = {"control": Out(CommandPort(Store)), "read": Out(ReadPort(config))}
        ports["trace"] = Out(TracePort(config))
        super().__init__({**channels, **ports, "window": In(WINDOW_LAYOUT), "stop": In(1)})

    def elaborate(self, platform):
        m = Module()
        m.submodules.store = store = StoreEngine(self._config)
        m.submodules.writer = writer = Writer(self._config)
        connect(m, store.memory, writer.store)
        for block, names in ((store, ("control", "read", "trace")), (writer, ("aw", "w", "b"))):
            for name in names:
                connect(m, getattr(block, name), flipped(getattr(self, name)))
        m.d.comb += [writer.window.eq(self.window), writer.stop.eq(self.stop)]
        return m


def store_queues(config, only):
    """The scratchpad is assumed to answer each read once, and no sooner than two cycles later."""
    p = Proof(_StorePath(config), only)
    store, buffer, read = p.dut.store, p.dut.writer.buffer, p.dut.read
    asked = p.past(fired(read.address))
    owed = p.balance(asked, read.word.valid)
    p.assume(owed != 0, read.word.valid)

    p.queue(store.requests, "requests")
    p.queue(buffer, "the buffer")
    tags = p.queue(store.tags, "tags")
    traced = store.trace_reader
    p.rule("each word finds its tag", store.tags.o.valid, store.answered)
    p.rule("no word of the trace overtakes", tags == 1, ~traced.idle)
    p.lemma(tags == owed + asked + read.address.valid + ~store.reads.spare_free + ~traced.idle)
    stages = (getattr(traced, f"last_valid_{stage}") for stage in (1, 2, 3))
    p.lemma(sum([traced.idle, traced.trace.wanted, *stages]) == 1)
    p.lemma(read.address.valid | store.reads.spare_free)
    p.lemma(buffer.level + tags <= buffer._depth)
    return p


def command_queues(config, only):
    """The bus is assumed to answer each burst once, and an engine to retire only commands that it has."""
    p = Proof(Sequencer(config), only)
    sequencer, bursts, words = p.dut, p.dut.memory.bursts, p.dut.memory.words
    unanswered, beat = p.balance(fired(bursts), words.valid & words.p.last), Signal(range(BURST_BEATS))
    with p.m.If(words.valid):
        p.m.d.sync += beat.eq(Mux(words.p.last, 0, beat + 1))
    p.assume((unanswered != 0) & (words.p.last | (beat != BURST_BEATS - 1)), words.valid)

    opened = p.tally(sequencer.fetcher.open)
    p.lemma(opened == unanswered + sequencer.last_valid_1 + sequencer.last_valid_2)
    p.lemma(opened + bursts.valid <= MAX_OPEN_BURSTS)
    p.lemma(sequencer.fetcher.fetching, bursts.valid)
    p.lemma(unanswered != 0, beat != 0)
    coming = (unanswered[:2] + bursts.valid) * BURST_BEATS - beat + sequencer.valid_1
    for name in RECORDS:
        dispatcher = getattr(sequencer, name)
        p.queue(queue := dispatcher.queue, f"the {name} queue")
        p.lemma(queue.level + queue.i.valid + coming <= queue._depth)
        unretired = p.tally(dispatcher.unretired)
        p.assume(unretired != 0, dispatcher.engine.retired)
        p.rule(f"no {name} stamp is pushed out", unretired < MAX_UNRETIRED, dispatcher.go)
    return p


def vector_queues(config, only):
    """Each read and each beat that stores is assumed to get one answer, and each RAM to keep its words."""
    vector.engine.Datapath.elaborate = do_anything
    p = Proof(vector.VectorEngine(config), only)
    reads, writes, needs = p.dut.reads, p.dut.writes, p.dut.reads.needs
    words_owed = p.balance(fired(reads.read.address), reads.read.word.valid)
    results_owed = p.balance(writes.addresses.i.valid, writes.results.i.valid)
    p.assume(words_owed != 0, reads.read.word.valid)
    p.assume(results_owed != 0, writes.results.i.valid)

    beats = p.queue(needs, "needs")
    loading = p.balance(needs.i.valid & needs.i.p.loads, fired(needs.o) & needs.o.p.loads)
    p.assume(Mux(needs.o.p.loads, loading != 0, loading != beats), needs.o.valid)
    p.assume(reads.issued.p.stores == p.past(needs.o.p.stores), reads.issued.valid)
    words = p.tally(reads.unused_words)
    p.rule("no ring is overwritten", (beats <= needs._depth) & (words <= needs._depth))
    p.lemma((loading <= beats) & (loading == p.queue(reads.addresses, "sources") + words_owed + words))
    p.lemma(p.queue(writes.addresses, "targets") == results_owed + p.queue(writes.results, "results"))
    return p


def matrix_queue(config, only):
    """The drain's queue of pixels. A backlog only forms behind a slow group, which is then the only one.

    Pixels are assumed to come only for groups that the drain has taken, and no more than a tile for a
    slow one. Each RAM is assumed to keep its words.
    """
    if only:  # A search for a trace from reset is too slow to fill a whole tile.
        object.__setattr__(config := copy.copy(config), "accumulator_rows", 4)
    drain.Requantizer.elaborate = drain.Activation.elaborate = do_anything
    p, rows = Proof(drain.Drain(config), only), config.accumulator_rows
    dut, groups, finished, in_group = p.dut, p.dut.groups, p.dut.finished, Signal(range(rows))
    with p.m.If(finished.valid):
        p.m.d.sync += in_group.eq(Mux(finished.p.ends_group, 0, in_group + (in_group != rows - 1)))
    unfinished = p.balance(groups.w_en, finished.valid & finished.p.ends_group)
    is_full = dut.holds_slow & (unfinished == 1) & (in_group == rows - 1)
    p.assume((unfinished != 0) & (finished.p.ends_group | ~is_full), finished.valid)

    backlog = (dut.written - dut.fetched)[: len(dut.written)]
    p.rule("pixels never overflows", backlog <= rows)
    p.rule("each pixel finds its group", groups.r_rdy, dut.valid)

    pixels = backlog + dut.fetched_valid + dut.valid
    ends, oldest_ends = p.marks(finished.p.ends_group, finished.valid, pixels, rows + 3)
    p.assume(dut.pixel.ends_group == oldest_ends, dut.valid)
    slow, oldest_slow = p.marks(dut.new_last_beat != 0, groups.w_en, groups.level, groups.depth)
    p.assume((dut.last_beat != 0) == oldest_slow, groups.r_rdy)

    p.lemma((groups.inner_level < groups.depth) & (slow == dut.holds_slow))
    p.lemma(dut.holds_slow & (groups.level == 1), (backlog > 1) | (dut.beat != 0))
    p.lemma(dut.valid, dut.beat != 0)
    p.lemma((pixels <= rows) & (ends[3:] == 0) & (groups.level == unfinished + sum(ends[:3])))
    p.lemma((in_group == 0) & (ends[0] | (pixels == 0)), unfinished == 0)
    p.lemma(in_group >= pixels, ends == 0)
    for newest in (1, 2):
        p.lemma(in_group >= newest, (pixels >= newest) & (ends[:newest] == 0))
    return p


def weight_port(config, only):
    """Two arrays share the weight buffer's one port. Passes are assumed to come from legal commands."""
    p, side = Proof(weights.WeightBuffer(config), only), config.bus_bytes
    dut, now = p.dut, p.dut.now
    p.assume((dut.new.depth <= side) & ~(dut.new.paired & dut.new.stacked))
    readers = dut.weight_valid_2, dut.parameter_valid_2, dut.more_weights.valid, dut.more_parameters.valid
    p.rule("the port has one reader", sum(readers) <= 1)

    cells = Mux(now.paired, 2 * side, Mux(now.stacked, config.array_rows, side))
    cycles = Mux(now.closes_group, config.parameter_lead + PARAMETER_WORDS * (1 + now.paired), cells)
    p.lemma((now.depth <= side) & ~(now.paired & now.stacked) & (dut.owed <= now.stacked))
    p.lemma(dut.busy & (dut.index <= dut.last_but_one), ~dut.idle)
    p.lemma(dut.last_but_one == cycles - 2, dut.busy)
    p.lemma(dut.index == cycles - 1, dut.busy & dut.idle)
    return p


def line_buffers(config, only):
    """A RAM gives nothing defined for the word that it is writing. The delay is assumed to be a legal one."""
    p = Proof(lines.LineBuffers(config), only)
    delay = p.dut.delay
    p.assume((delay >= LINE_LATENCY) & (delay <= config.line_words - config.segment_cells))
    p.rule("no word is read as it is written", p.dut.read.addr != p.dut.write.addr, p.past(1))
    return p


def pixel_of_zeros(config, only):
    """Winograd's array takes a pass's last word for it. The pass generator is assumed to add that word."""
    p = Proof(window.WindowGenerator(config), only)
    dut = p.dut
    p.assume(dut.new.last_tail != 1)
    p.rule("no result begins at a pass's last word", ~dut.opens_pixel, dut.sweeping & dut.ready)
    p.lemma(dut.sweeping, ~dut.ready)
    p.lemma(dut.now.last_tail != 1, dut.sweeping)
    return p


class _InputsTerm(wiring.Component):
    def __init__(self):
        super().__init__({"a": In(OPERAND), "b": In(OPERAND)})

    def elaborate(self, platform):
        m = Module()
        self.product = multiply_in_logic(m, self.a, self.b)
        return m


def inputs_term(config, only):
    """The multiplier of LUTs that a frugal array has for it."""
    p = Proof(design := _InputsTerm(), only)
    a, b = (p.past(operand, LOGIC_LATENCY).as_signed() for operand in (design.a, design.b))
    p.rule("the product is exact", design.product == a * b, p.past(1, LOGIC_LATENCY))
    return p


_QUEUES = read_queues, load_queues, store_queues, command_queues, vector_queues, matrix_queue
_ARRAYS = weight_port, line_buffers, pixel_of_zeros, inputs_term
PROOFS = {proof.__name__: proof for proof in (axi_lite, axi, *_QUEUES, *_ARRAYS)}


def configs_for(proof):
    """The named configurations that have its block, the smallest first."""
    lacking = {"weight_port": lambda c: c.arrays == 1, "line_buffers": lambda c: not c.line_words}
    lacking |= dict.fromkeys(("pixel_of_zeros", "inputs_term"), lambda c: not c.frugal)
    return [name for name, config in CONFIGS.items() if not (proof in lacking and lacking[proof](config))]


if __name__ == "__main__":
    proof, config, only, *_ = [*sys.argv[1:], None]
    print(PROOFS[proof](CONFIGS[config], only).netlist())
