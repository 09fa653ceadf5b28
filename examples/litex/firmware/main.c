/* Runs a model on the samples in `samples.bin`, and sends a report on each through the UART.
 *
 * A report is a `report_header`, and then the outputs or, after a failure, the name of the status. The build
 * defines SAMPLE_COUNT, RESETS_STATE and TIMEOUT_US.
 */
#include <generated/csr.h>
#include <irq.h>

#include "hooks.h"
#include "model_net.h"

#define TICK_CYCLES (CONFIG_CLOCK_FREQUENCY / 100)

typedef struct {
    uint64_t status;
    uint64_t core_cycles;  /* From the core's counter. */
    uint64_t total_cycles; /* From the system's: all from `polaris_start` until the outputs may be read. */
} report_header;

/* For each sample, the bytes of each input. */
extern const uint8_t samples[];
__asm__(".pushsection .samples, \"a\"\n samples: .incbin \"samples.bin\"\n .popsection");

POLARIS_ALIGNED __attribute__((section(".arena"))) static uint8_t arena[MODEL_NET_ARENA_BYTES];
static polaris_core core;
static polaris_net net;
static volatile polaris_status run_status;

static void send(const void *start, size_t bytes) {
    for (size_t at = 0; at < bytes; ++at) {
        while (uart_txfull_read()) continue;
        uart_rxtx_write(((const uint8_t *)start)[at]);
    }
}

static void end_simulation(void) {
    while (!uart_txempty_read()) continue;
    for (;;) sim_finish_write(1);
}

static void check(polaris_status status) {
    const report_header header = {.status = status};
    if (status == POLARIS_OK) return;
    send(&header, sizeof header);
    for (const char *name = polaris_status_name(status); *name; ++name) send(name, 1);
    end_simulation();
}

/* LiteX's crt0.S calls this for every interrupt: the core's, and a tick, by which a time-out is noticed. */
void isr(void) {
    timer0_ev_pending_write(1);
    if (run_status == POLARIS_RUNNING) run_status = polaris_finish(&core);
}

static void set_up_interrupts(void) {
    timer0_reload_write(TICK_CYCLES);
    timer0_en_write(1);
    timer0_ev_enable_write(1);
    polaris_ev_enable_write(1);
    irq_setmask((1 << POLARIS_INTERRUPT) | (1 << TIMER0_INTERRUPT));
}

/* `polaris_run` would be shorter, but its polling takes the bus from the core. This wait stays in the cache. */
static polaris_status infer(void) {
    check(polaris_start(&net, TIMEOUT_US));
    run_status = POLARIS_RUNNING;
    irq_setie(1);
    while (run_status == POLARIS_RUNNING) continue;
    irq_setie(0);
    return run_status;
}

int main(void) {
    const uint8_t *next = samples;
    check(polaris_open(&core, &litex_hooks));
    check(polaris_bind(&net, &core, &model_net, arena, sizeof arena));
    set_up_interrupts();

    for (uint32_t sample = 0; sample < SAMPLE_COUNT; ++sample) {
        if (RESETS_STATE) check(polaris_reset_state(&net));
        for (uint32_t index = 0; index < model_net.input_count; ++index) {
            uint8_t *input = polaris_input(&net, index);
            for (uint32_t at = 0; at < model_net.inputs[index].bytes; ++at) input[at] = *next++;
        }

        const uint64_t started = uptime_cycles();
        check(infer());
        const report_header header = {POLARIS_OK, net.cycles, uptime_cycles() - started};

        send(&header, sizeof header);
        for (uint32_t index = 0; index < model_net.output_count; ++index)
            send(polaris_output(&net, index), model_net.outputs[index].bytes);
    }
    end_simulation();
}
