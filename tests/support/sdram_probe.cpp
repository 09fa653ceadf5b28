// Lets a test drive the SDRAM model's pins one cycle at a time.
#include "board/sdram.h"

EXPORT open_model(Sdram** sdram, double clock_hz) {
    return guarded([&] { *sdram = new Sdram(clock_hz, 0); });
}

EXPORT close_model(Sdram* sdram) {
    return guarded([&] { delete sdram; });
}

// Holds the pins for `cycles`. `command` is RAS#, CAS# and WE#, and `dq` is driven if it fits in 16 bits.
EXPORT hold(Sdram* sdram, uint64_t cycles, uint64_t command, uint64_t ba, uint64_t a, uint64_t dqm, uint64_t dq, uint64_t* seen) {
    return guarded([&] {
        while (cycles--)
            *seen = sdram->clock({true, false, bool(command & 4), bool(command & 2), bool(command & 1), uint32_t(ba),
                                  uint32_t(a), uint32_t(dqm), uint32_t(dq), dq <= 0xffff});
    });
}
