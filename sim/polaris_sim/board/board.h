// A board's FPGA, wired to its SDRAM and to the far end of its link. `simulator.py` is the other side.
//
// Whoever includes this first defines `Line`, the far end:
//   Line(Model&, double clock_hz, const Settings&)
//   void cycle(Model&)           works the pins for one cycle of the core's clock, and lets the model settle
//   bool busy()                  whether anything is on the line, or waiting to go
//   uint64_t latency_cycles()    the longest that the board can take to notice what the line has brought
//   std::deque<uint8_t> to_board, from_board
#pragma once

#include <random>

#include "sdram.h"

struct Board {
    static constexpr uint32_t RESET_CYCLES = 128, MAX_JITTER_CYCLES = 4096;
    static constexpr double POWER_UP_SECONDS = 200e-6;

    Board(uint64_t seed, double clock_hz, const Settings& settings)
        : model(seed, ""), sdram(clock_hz, seed), line(model, clock_hz, settings) {
        top.rst = 1;
        for (uint32_t i = 0; i < RESET_CYCLES; ++i) clock_fpga();
        top.rst = 0;
        // No host is there at once, and none comes in the same cycle twice. The bridge relies on both.
        const uint64_t lonely_cycles = POWER_UP_SECONDS * clock_hz + std::random_device()() % MAX_JITTER_CYCLES;
        for (uint64_t i = 0; i < lonely_cycles; ++i) cycle();
    }

    // The SDRAM's edge comes just before the FPGA's, so it sees the pins as the previous edge left them.
    void cycle() {
        top.sdram_dq_i = sdram.clock({bool(top.sdram_clk_en), bool(top.sdram_cs), bool(top.sdram_ras), bool(top.sdram_cas),
                                      bool(top.sdram_we), top.sdram_ba, top.sdram_a, top.sdram_dqm, top.sdram_dq_o,
                                      top.sdram_dq_oe != 0});
        clock_fpga();
        quiet_cycles = line.busy() || top.busy ? 0 : quiet_cycles + 1;
        asked_cycles += top.memory_asked;
    }

    void clock_fpga() {
        line.cycle(model);
        model.rising_edge();
    }

    bool quiet() const { return quiet_cycles >= line.latency_cycles(); }

    Model model;
    Vtop& top = model.top();
    Sdram sdram;
    Line line;
    uint64_t quiet_cycles = 0, asked_cycles = 0;
};

EXPORT close_model(Board* board) {
    return guarded([&] { delete board; });
}

// Queues bytes for the board, runs for `seconds` or until the line is quiet, and hands over what came back.
EXPORT exchange(Board* board, double seconds, const uint8_t* sent, uint64_t sent_size, uint8_t* received, uint64_t room,
                uint64_t* received_size, uint64_t* backlog, uint64_t* quiet) {
    return guarded([&] {
        Line& line = board->line;
        line.to_board.insert(line.to_board.end(), sent, sent + sent_size);
        if (sent_size) board->quiet_cycles = 0;
        board->model.run_for(seconds, [&] {
            board->cycle();
            return !board->quiet() && line.from_board.size() < room / 2;
        });
        if (line.from_board.size() > room) fail("the board sent %zu bytes at once", line.from_board.size());
        *received_size = line.from_board.size();
        *backlog = line.to_board.size();
        *quiet = board->quiet();
        std::copy(line.from_board.begin(), line.from_board.end(), received);
        line.from_board.clear();
    });
}

EXPORT count_cycles(Board* board, uint64_t* cycles) {
    return guarded([&] { *cycles = board->model.cycles(); });
}

EXPORT count_sdram_use(Board* board, uint64_t* moved_bytes, uint64_t* asked_cycles) {
    return guarded([&] {
        *moved_bytes = board->sdram.moved_bytes;
        *asked_cycles = board->asked_cycles;
    });
}

EXPORT read_memory(Board* board, uint64_t address, uint8_t* into, uint64_t size) {
    return guarded([&] { board->sdram.storage.read(address, into, size); });
}

EXPORT write_memory(Board* board, uint64_t address, const uint8_t* from, uint64_t size) {
    return guarded([&] { board->sdram.storage.write(address, from, size); });
}
