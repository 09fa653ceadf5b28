// A board on a serial line.
#include "uart.h"

struct Settings {
    double baud;
};

struct Line : Uart {
    Line(Model&, double clock_hz, const Settings& settings) : Uart(clock_hz / settings.baud) {}

    void cycle(Model& model) {
        model.top().rx = send();
        receive(model.top().tx);
        model.settle();
    }

    uint64_t latency_cycles() const { return 2000; }  // Over a bit's time at the slowest rate.
};

#include "board.h"

EXPORT open_model(Board** board, uint64_t seed, double clock_hz, double baud) {
    return guarded([&] { *board = new Board(seed, clock_hz, {baud}); });
}
