// An SDRAM at its pins: 4 banks of 8192 rows of 512 words of 16 bits, in bursts of one word. Any breach of its command
// sequences, its timing or its refresh is an error. Each limit is the hardest among the parts that boards are sold
// with: Micron's MT48LC16M16, ISSI's IS42S16160, Alliance's AS4C16M16 and Winbond's W9825G6KH.
#pragma once

#include <algorithm>

#include "storage.h"

class Sdram {
  public:
    static constexpr uint32_t BANKS = 4, ROWS = 8192, COLUMNS = 512, SIZE_BYTES = 2 * BANKS * ROWS * COLUMNS;

    // The pins at one rising edge. `dq` counts only if the FPGA drives it.
    struct Pins {
        bool cke, cs_n, ras_n, cas_n, we_n;
        uint32_t ba, a, dqm, dq;
        bool dq_driven;
    };

    Sdram(double clock_hz, uint64_t seed) : storage(SIZE_BYTES, seed), period_(1e9 / clock_hz), random_(seed) {
        if (period_ < T_CK) fail("SDRAM: a clock period of %.2f ns breaks tCK", period_);
    }

    // Its bytes, in the order of row, bank and column.
    Storage storage;
    uint64_t moved_bytes = 0;

    // One rising edge. Returns what is on DQ at that edge, which is noise unless a read put it there.
    uint16_t clock(const Pins& pins) {
        now_ = ++cycle_ * period_;
        const bool was_driving = driving_;
        const Output output = std::exchange(outputs_[cycle_ % outputs_.size()], {});
        driving_ = output.valid;
        // The chip takes most of a cycle to let go of the bus.
        if (pins.dq_driven && (driving_ || was_driving)) fail("SDRAM: both the FPGA and the chip drive DQ");
        outputs_[(cycle_ + DQM_LATENCY) % outputs_.size()].dqm = pins.dqm;

        if (!pins.cke && stage_ != POWERED) fail("SDRAM: CKE fell, and power-down is not modelled");
        if (pins.cke && !pins.cs_n) execute(Command(pins.ras_n << 2 | pins.cas_n << 1 | pins.we_n), pins);
        if (holds_data_) check_refresh();

        const uint16_t driven = output.valid ? ~byte_mask(output.dqm) : 0;
        return (output.word & driven) | (random_() & ~driven);
    }

  private:
    // In nanoseconds.
    static constexpr double T_CK = 7.5, T_CK_CL2 = 10, T_RCD = 20, T_RP = 20, T_RAS = 44, T_RAS_MAX = 100e3, T_RC = 66;
    static constexpr double T_RRD = 15, T_RFC = 70, T_WR = 20, T_REF = 64e6, T_POWER_UP = 200e3, NEVER = -1e18;
    static constexpr uint32_t T_MRD_CYCLES = 2, FIRST_REFRESHES = 8, DQM_LATENCY = 2, ALL_BANKS = 1 << 10;

    enum Command { LOAD_MODE, REFRESH, PRECHARGE, ACTIVATE, WRITE, READ, TERMINATE, NOP };
    enum Stage { POWERED, PRECHARGED };

    struct Bank {
        bool open = false;
        uint32_t row = 0;
        double activated = NEVER, precharged = NEVER, written = NEVER;
    };

    struct Output {
        bool valid = false;
        uint16_t word = 0;
        uint32_t dqm = 0;
    };

    static uint16_t byte_mask(uint32_t dqm) { return (dqm & 1 ? 0x00ff : 0) | (dqm & 2 ? 0xff00 : 0); }

    void require(const char* name, double since, double minimum) const {
        if (now_ - since < minimum - 1e-3) fail("SDRAM: %s is %.1f ns, under %.1f", name, now_ - since, minimum);
    }

    void execute(Command command, const Pins& pins) {
        if (command == NOP) return;
        require("the pause after power-up", 0, T_POWER_UP);
        require("tRFC", refreshed_, T_RFC);
        require("tMRD", mode_loaded_, T_MRD_CYCLES * period_);
        if (stage_ == POWERED && !(command == PRECHARGE && pins.a & ALL_BANKS))
            fail("SDRAM: the first command must precharge all banks");
        stage_ = PRECHARGED;

        switch (command) {
            case LOAD_MODE: return load_mode(pins.a);
            case REFRESH: return refresh();
            case ACTIVATE: return activate(banks_[pins.ba], pins.a);
            case READ: return read(pins);
            case WRITE: return write(pins);
            case PRECHARGE:
                for (uint32_t bank = 0; bank < BANKS; ++bank)
                    if (pins.a & ALL_BANKS || bank == pins.ba) precharge(banks_[bank]);
                return;
            default: fail("SDRAM: BURST TERMINATE is not modelled");
        }
    }

    void require_idle(const Bank& bank, const char* command) const {
        if (bank.open) fail("SDRAM: %s with a row open", command);
        require("tRP", bank.precharged, T_RP);
    }

    void load_mode(uint32_t mode) {
        for (const Bank& bank : banks_) require_idle(bank, "LOAD MODE REGISTER");
        if (mode != 2 << 4 && mode != 3 << 4) fail("SDRAM: the mode 0x%x is not modelled", mode);
        cas_latency_ = mode >> 4;
        if (cas_latency_ == 2 && period_ < T_CK_CL2) fail("SDRAM: the clock is too fast for a CAS latency of 2");
        mode_loaded_ = now_;
    }

    void refresh() {
        for (const Bank& bank : banks_) require_idle(bank, "AUTO REFRESH");
        refreshed_ = rows_refreshed_[refreshes_++ % ROWS] = now_;
        refresh_due_ += T_REF / ROWS;
    }

    void activate(Bank& bank, uint32_t row) {
        if (refreshes_ < FIRST_REFRESHES || !cas_latency_) fail("SDRAM: ACTIVE before eight refreshes and a mode");
        require_idle(bank, "ACTIVE");
        require("tRC", bank.activated, T_RC);
        require("tRRD", activated_, T_RRD);
        bank.open = true;
        bank.row = row;
        bank.activated = activated_ = now_;
        if (!std::exchange(holds_data_, true)) {
            rows_refreshed_.fill(now_);
            refresh_due_ = now_ + 2 * T_REF / ROWS;
        }
    }

    void precharge(Bank& bank) {
        if (bank.open) {
            require("tRAS", bank.activated, T_RAS);
            require("tWR", bank.written, T_WR);
            if (now_ - bank.activated > T_RAS_MAX) fail("SDRAM: a row was open for longer than tRAS allows");
        }
        bank.open = false;
        bank.precharged = now_;
    }

    // The byte address of a READ or a WRITE.
    uint64_t access(const Pins& pins) {
        const Bank& bank = banks_[pins.ba];
        if (!bank.open) fail("SDRAM: an access to a bank with no row open");
        if (pins.a & ALL_BANKS) fail("SDRAM: auto precharge is not modelled");
        require("tRCD", bank.activated, T_RCD);
        moved_bytes += 2;
        return 2 * ((bank.row * BANKS + pins.ba) * COLUMNS + pins.a % COLUMNS);
    }

    void read(const Pins& pins) {
        Output& output = outputs_[(cycle_ + cas_latency_) % outputs_.size()];
        storage.read(access(pins), reinterpret_cast<uint8_t*>(&output.word), 2);
        output.valid = true;
    }

    void write(const Pins& pins) {
        const uint64_t address = access(pins);
        if (!pins.dq_driven) fail("SDRAM: WRITE with nothing on DQ");
        if (std::any_of(outputs_.begin(), outputs_.end(), [](const Output& output) { return output.valid; }))
            fail("SDRAM: WRITE cuts a READ short");
        for (uint32_t lane = 0; lane < 2; ++lane) {
            const uint8_t byte = pins.dq >> 8 * lane;
            if (!(pins.dqm >> lane & 1)) storage.write(address + lane, &byte, 1);
        }
        banks_[pins.ba].written = now_;
    }

    // Few simulations last 64 ms, so refreshes must also keep the pace that this calls for.
    void check_refresh() const {
        if (now_ - rows_refreshed_[refreshes_ % ROWS] > T_REF) fail("SDRAM: a row went 64 ms without refresh");
        if (now_ > refresh_due_) fail("SDRAM: refreshes are too few for 8192 in 64 ms");
    }

    const double period_;
    std::minstd_rand random_;
    uint64_t cycle_ = 0, refreshes_ = 0;
    double now_ = 0, activated_ = NEVER, refreshed_ = NEVER, mode_loaded_ = NEVER, refresh_due_ = 0;
    Stage stage_ = POWERED;
    uint32_t cas_latency_ = 0;
    bool driving_ = false, holds_data_ = false;
    std::array<Bank, BANKS> banks_;
    std::array<Output, 4> outputs_;
    std::array<double, ROWS> rows_refreshed_;
};
