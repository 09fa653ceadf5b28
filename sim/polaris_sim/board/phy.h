// A 100 Mbit Ethernet PHY at its data pins: RMII with two bits a cycle, or MII with four.
// In both queues, each frame follows its length in four bytes. A frame includes its check sequence, but no preamble.
#pragma once

#include <deque>
#include <random>
#include <vector>

#include "harness.h"

class Phy {
  public:
    struct Pins {
        bool valid;
        uint8_t data;
    };

    Phy(uint32_t bits, uint64_t seed) : bits_(bits), random_(seed) {}

    std::deque<uint8_t> to_board, from_board;

    bool busy() const { return !to_board.empty() || !sending_.empty() || !receiving_.empty(); }

    // The board's RX pins in this cycle of their clock.
    Pins send() {
        if (sending_.empty() && !to_board.empty()) start_frame();
        if (sending_.empty()) return {};
        const Pins pins = sending_.front();
        sending_.pop_front();
        return pins;
    }

    // Takes the board's TX pins in this cycle of their clock. A breach of IEEE 802.3's framing is an error.
    void receive(Pins pins) {
        if (pins.valid) {
            if (receiving_.empty() && gap_bits_ < GAP_BITS) fail("PHY: a gap of %u bits between frames", gap_bits_);
            receiving_.push_back(pins.data);
            gap_bits_ = 0;
            return;
        }
        gap_bits_ = std::min(gap_bits_ + bits_, GAP_BITS);
        if (!receiving_.empty()) end_frame();
    }

  private:
    static constexpr uint32_t GAP_BITS = 96, LENGTH_BYTES = 4, MIN_BYTES = 64, MAX_BYTES = 1518;
    static constexpr uint8_t PREAMBLE[] = {0x55, 0x55, 0x55, 0x55, 0x55, 0x55, 0x55, 0xd5};

    uint8_t pop() {
        const uint8_t byte = to_board.front();
        to_board.pop_front();
        return byte;
    }

    void queue(uint8_t byte) {
        for (uint32_t bit = 0; bit < 8; bit += bits_) sending_.push_back({true, uint8_t((byte >> bit) & ((1 << bits_) - 1))});
    }

    void start_frame() {
        uint32_t length = 0;
        for (uint32_t i = 0; i < LENGTH_BYTES; ++i) length |= uint32_t(pop()) << (8 * i);
        // RMII's CRS_DV rises with the carrier, some cycles before there is data.
        const bool rmii = bits_ == 2;
        const uint32_t early_cycles = rmii ? random_() % 6 : 0;
        sending_.insert(sending_.end(), early_cycles, {true, 0});
        for (uint8_t byte : PREAMBLE) queue(byte);
        for (uint32_t i = 0; i < length; ++i) queue(pop());
        // And it falls with the carrier too: for the nibbles still in the PHY, it is low in their first cycle.
        const uint32_t late_nibbles = rmii ? random_() % 4 : 0;
        for (uint32_t i = 1; i <= late_nibbles; ++i) sending_[sending_.size() - 2 * i].valid = false;
        sending_.insert(sending_.end(), GAP_BITS / bits_ - early_cycles, {});
    }

    void end_frame() {
        if (receiving_.size() * bits_ % 8) fail("PHY: a frame ends inside a byte");
        std::vector<uint8_t> bytes(receiving_.size() * bits_ / 8);
        for (size_t i = 0; i < receiving_.size(); ++i) bytes[i * bits_ / 8] |= receiving_[i] << (i * bits_ % 8);
        receiving_.clear();
        const size_t length = bytes.size() - sizeof PREAMBLE;
        if (length < MIN_BYTES || length > MAX_BYTES) fail("PHY: a frame of %zu bytes with its preamble", bytes.size());
        if (!std::equal(PREAMBLE, std::end(PREAMBLE), bytes.begin())) fail("PHY: a frame has a wrong preamble");
        for (uint32_t i = 0; i < LENGTH_BYTES; ++i) from_board.push_back(length >> (8 * i));
        from_board.insert(from_board.end(), bytes.end() - length, bytes.end());
    }

    const uint32_t bits_;
    std::mt19937 random_;
    std::deque<Pins> sending_;
    std::vector<uint8_t> receiving_;
    uint32_t gap_bits_ = GAP_BITS;
};
