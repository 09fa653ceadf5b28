// A board on Ethernet. The PHY's clocks have their own crystals, so their edges drift through the core's cycle.
#include "phy.h"

struct Settings {
    uint64_t seed, bits, key;
};

// A clock, as seen from the cycles of the core's.
struct Clock {
    double step, phase;

    bool take_edge() {
        if (phase < 1) return false;
        phase -= 1;
        return true;
    }
};

struct Line : Phy {
    static constexpr double BITS_PER_SECOND = 100e6;
    // Within the 100 ppm that IEEE 802.3 allows. MII's receive clock is the far end's; RMII has only one clock.
    static constexpr double OUR_CRYSTAL = 1 + 43e-6, THEIR_CRYSTAL = 1 - 71e-6;
    // A frame may wait behind a full buffer of others that get no answer, and they leave at a byte a cycle.
    static constexpr uint32_t LATENCY_PHY_CYCLES = 4400;

    Line(Model& model, double clock_hz, const Settings& settings) : Phy(settings.bits, settings.seed) {
        const double ratio = BITS_PER_SECOND / settings.bits / clock_hz;
        tx = {ratio * OUR_CRYSTAL, 0.3};
        rx = settings.bits == 2 ? tx : Clock{ratio * THEIR_CRYSTAL, 0.8};
        model.top().key = settings.key;
    }

    void cycle(Model& model) {
        Vtop& top = model.top();
        top.eth_rx_rst = top.eth_tx_rst = top.rst;
        rx.phase += rx.step;
        tx.phase += tx.step;
        do {
            const bool rx_edge = rx.take_edge(), tx_edge = tx.take_edge();
            if ((rx_edge && top.eth_rx_clk) || (tx_edge && top.eth_tx_clk)) {
                top.eth_rx_clk = top.eth_tx_clk = 0;
                model.settle();
            }
            if (rx_edge) {
                const Pins pins = send();
                top.rx_valid = pins.valid;
                top.rx_data = pins.data;
            }
            if (tx_edge && !top.rst) receive({bool(top.tx_en), top.tx_data});
            top.eth_rx_clk = rx_edge;
            top.eth_tx_clk = tx_edge;
            model.settle();
        } while (rx.phase >= 1 || tx.phase >= 1);
    }

    uint64_t latency_cycles() const { return LATENCY_PHY_CYCLES / rx.step; }

    Clock rx, tx;
};

#include "board.h"

EXPORT open_model(Board** board, uint64_t seed, double clock_hz, uint64_t bits, uint64_t key) {
    return guarded([&] { *board = new Board(seed, clock_hz, {seed, bits, key}); });
}
