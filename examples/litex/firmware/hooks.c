/* What the Polaris runtime needs from a LiteX system that has `add_polaris(soc)` and `timer_uptime=True`. */
#include "hooks.h"

#include <generated/csr.h>
#include <generated/mem.h>
#include <system.h>

static uint32_t read_register(void *user, uint32_t offset) { return ((volatile uint32_t *)user)[offset / 4]; }

static void write_register(void *user, uint32_t offset, uint32_t value) {
    ((volatile uint32_t *)user)[offset / 4] = value;
}

/* The core is on the CPU's own bus. */
static uint32_t bus_address(void *user, const void *pointer) { return (uintptr_t)pointer; }

/* This CPU's data cache writes through, so it is enough that the stores come before the doorbell. */
static void clean_cache(void *user, const void *start, size_t bytes) { __sync_synchronize(); }

/* LiteX can only drop the whole cache. Its L2 cache, if any, is behind the bus and needs nothing. */
static void invalidate_cache(void *user, const void *start, size_t bytes) { flush_cpu_dcache(); }

uint64_t uptime_cycles(void) {
    timer0_uptime_latch_write(1);
    return timer0_uptime_cycles_read();
}

static uint32_t microseconds(void *user) { return uptime_cycles() / (CONFIG_CLOCK_FREQUENCY / 1000000); }

const polaris_platform litex_hooks = {
    .user = (void *)POLARIS_BASE,
    .read_register = read_register,
    .write_register = write_register,
    .bus_address = bus_address,
    .clean_cache = clean_cache,
    .invalidate_cache = invalidate_cache,
    .microseconds = microseconds,
};
