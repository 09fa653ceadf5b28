/* See polaris_runtime.h. */
#include "polaris_runtime.h"

/* The part of the register map that a run needs. A test holds each value to `polaris.isa`. */
enum {
    IDENTITY = 0x504C5253,
    REGISTER_MAP = 4,

    REG_IDENTITY = 0x000,
    REG_VERSION = 0x004,
    REG_STATUS = 0x010,
    REG_FAULT_ADDRESS = 0x014,
    REG_JOB_ADDRESS = 0x018,
    REG_DOORBELL = 0x01C,
    REG_ACKNOWLEDGE = 0x020,
    REG_SOFT_RESET = 0x024,
    REG_INTERRUPT_ENABLE = 0x028,
    REG_WINDOW_FIRST = 0x02C,
    REG_WINDOW_LAST = 0x030,
    REG_BASES = 0x060,
    REG_CYCLES = 0x080,
    REG_BUS_BYTES = 0x110,

    STATUS_BUSY = 0x001,
    STATUS_DONE = 0x002,
    STATUS_FAULT = 0xF00,

    FAULT_NONE = 0,
    FAULT_SLVERR = 5,
    FAULT_DECERR = 6,
    FAULT_SOFT_RESET = 7,
    FAULT_INDEX = 8
};

/* A soft reset only waits for the bursts that are open: 48 at most, of 16 beats. */
#define STOP_TIMEOUT_US 100000u

static uint32_t get(const polaris_core *core, uint32_t offset) {
    return core->platform->read_register(core->platform->user, offset);
}

static void set(const polaris_core *core, uint32_t offset, uint32_t value) {
    core->platform->write_register(core->platform->user, offset, value);
}

static uint32_t now(const polaris_core *core) { return core->platform->microseconds(core->platform->user); }

static void clean(const polaris_core *core, const void *start, size_t bytes) {
    core->platform->clean_cache(core->platform->user, start, bytes);
}

static void copy(uint8_t *to, const void *from, uint32_t bytes) {
    for (uint32_t at = 0; at < bytes; ++at) to[at] = ((const uint8_t *)from)[at];
}

/* Leaves the core idle, with its interrupt off. */
static polaris_status stop(const polaris_core *core) {
    set(core, REG_INTERRUPT_ENABLE, 0);
    if (get(core, REG_STATUS) & STATUS_BUSY) {
        const uint32_t started_us = now(core);
        set(core, REG_SOFT_RESET, 1);
        for (;;) {
            const int is_late = now(core) - started_us > STOP_TIMEOUT_US;
            if (get(core, REG_STATUS) & STATUS_DONE) break;
            if (is_late) return POLARIS_ERROR_STUCK;
        }
    }
    set(core, REG_ACKNOWLEDGE, 1);
    return POLARIS_OK;
}

polaris_status polaris_open(polaris_core *core, const polaris_platform *platform) {
    polaris_status status;
    if (!core) return POLARIS_ERROR_ARGUMENT;
    core->platform = NULL;
    core->running = NULL;
    if (!platform || !platform->read_register || !platform->write_register || !platform->bus_address ||
        !platform->clean_cache || !platform->invalidate_cache || !platform->microseconds)
        return POLARIS_ERROR_ARGUMENT;

    core->platform = platform;
    if (get(core, REG_IDENTITY) != IDENTITY)
        status = POLARIS_ERROR_NO_CORE;
    else if ((get(core, REG_VERSION) & 0xFFFF) != REGISTER_MAP)
        status = POLARIS_ERROR_WRONG_VERSION;
    else
        status = stop(core);
    if (status != POLARIS_OK) core->platform = NULL;
    return status;
}

/* Each word is added in, and then the sum takes a step of Marsaglia's xorshift32 ("Xorshift RNGs", 2003). A step
 * loses nothing, so a change within one word always shows. It takes a fraction of a CRC's time, and no table. */
static uint32_t mix(uint32_t sum, const uint32_t *words, uint32_t count) {
    for (uint32_t at = 0; at < count; ++at) {
        sum ^= words[at];
        sum ^= sum << 13;
        sum ^= sum >> 17;
        sum ^= sum << 5;
    }
    return sum;
}

static uint32_t mix_tensors(uint32_t sum, const polaris_tensor *tensors, uint32_t count) {
    for (uint32_t at = 0; at < count; ++at) sum = mix(mix(sum, &tensors[at].bytes, 1), &tensors[at].offset, 1);
    return sum;
}

/* The sizes have a checksum of their own, since the rest cannot be read safely if one of them is wrong. */
static int is_sound(const polaris_model *model) {
    const uint32_t sizes[] = {model->input_count,  model->output_count,  model->constant_bytes,
                              model->arena_bytes,  model->state_bytes,   model->scratch_offset,
                              model->input_offset, model->output_offset, model->job_count};
    uint32_t sum = mix(1, sizes, sizeof sizes / sizeof *sizes);
    if (sum != model->checksums[0]) return 0;
    sum = mix(sum, model->constants, model->constant_bytes / 4);
    sum = mix(sum, model->state, model->state_bytes / 4);
    sum = mix(sum, model->jobs, 2 * model->job_count);
    sum = mix_tensors(sum, model->inputs, model->input_count);
    return mix_tensors(sum, model->outputs, model->output_count) == model->checksums[1];
}

static polaris_status bind_to(polaris_net *net, polaris_core *core, const polaris_model *model, uint8_t *memory,
                              size_t memory_bytes, int copies) {
    const void *constants;
    polaris_status status;
    if (!net) return POLARIS_ERROR_ARGUMENT;
    if (core && core->running == net) return POLARIS_ERROR_BUSY;
    net->model = NULL;
    if (!core || !core->platform || !model || !memory) return POLARIS_ERROR_ARGUMENT;
    /* A run that could not be stopped may still write to this memory. */
    if (!core->running && (status = stop(core)) != POLARIS_OK) return status;

    if (get(core, REG_VERSION) != model->version) return POLARIS_ERROR_WRONG_VERSION;
    for (uint32_t at = 0; at < POLARIS_CONFIG_WORDS; ++at)
        if (get(core, REG_BUS_BYTES + 4 * at) != model->config[at]) return POLARIS_ERROR_WRONG_CONFIG;
    if (!is_sound(model)) return POLARIS_ERROR_DAMAGED_IMAGE;
    if (memory_bytes < model->arena_bytes + (copies ? model->constant_bytes : 0))
        return POLARIS_ERROR_ARENA_TOO_SMALL;

    constants = copies ? (const void *)(memory + model->arena_bytes) : (const void *)model->constants;
    net->arena_address = core->platform->bus_address(core->platform->user, memory);
    net->constant_address = core->platform->bus_address(core->platform->user, constants);
    if (((uintptr_t)memory | net->arena_address | net->constant_address) % POLARIS_ALIGN_BYTES)
        return POLARIS_ERROR_MISALIGNED;

    if (copies) copy(memory + model->arena_bytes, model->constants, model->constant_bytes);
    copy(memory, model->state, model->state_bytes);
    clean(core, constants, model->constant_bytes);
    /* All of it: a line that stayed dirty could be written back later, over what the core had put there. */
    clean(core, memory, model->arena_bytes);
    net->model = model;
    net->core = core;
    net->arena = memory;
    net->cycles = 0;
    net->fault_address = 0;
    net->is_torn = 0;
    return POLARIS_OK;
}

polaris_status polaris_bind(polaris_net *net, polaris_core *core, const polaris_model *model, void *arena,
                            size_t arena_bytes) {
    return bind_to(net, core, model, (uint8_t *)arena, arena_bytes, 0);
}

polaris_status polaris_bind_copy(polaris_net *net, polaris_core *core, const polaris_model *model, void *memory,
                                 size_t memory_bytes) {
    return bind_to(net, core, model, (uint8_t *)memory, memory_bytes, 1);
}

static int is_bound(const polaris_net *net) { return net && net->model && net->core->platform; }

void *polaris_input(const polaris_net *net, uint32_t index) {
    if (!is_bound(net) || index >= net->model->input_count) return NULL;
    return net->arena + net->model->inputs[index].offset;
}

const void *polaris_output(const polaris_net *net, uint32_t index) {
    if (!is_bound(net) || index >= net->model->output_count) return NULL;
    return net->arena + net->model->outputs[index].offset;
}

polaris_status polaris_reset_state(polaris_net *net) {
    polaris_status status;
    if (!is_bound(net)) return POLARIS_ERROR_ARGUMENT;
    if (net->core->running == net) return POLARIS_ERROR_BUSY;
    if (!net->core->running && (status = stop(net->core)) != POLARIS_OK) return status;
    copy(net->arena, net->model->state, net->model->state_bytes);
    if (net->model->state_bytes) clean(net->core, net->arena, net->model->scratch_offset);
    net->is_torn = 0;
    return POLARIS_OK;
}

/* The doorbell comes last, since the interrupt may follow at once. */
static void ring(polaris_core *core) {
    const polaris_net *net = core->running;
    const uint32_t *job = net->model->jobs + 2 * core->job;
    core->cycles_before = get(core, REG_CYCLES);
    set(core, REG_JOB_ADDRESS, net->constant_address + job[0]);
    set(core, REG_DOORBELL, job[1]);
}

/* The window is one range, so it is the least that holds both the constants and the arena. */
static void show_memory(const polaris_net *net) {
    const polaris_model *model = net->model;
    const uint32_t constants = net->constant_address, arena = net->arena_address;
    const uint32_t constants_last = constants + model->constant_bytes - 1;
    const uint32_t arena_last = arena + model->arena_bytes - 1;
    const uint32_t bases[] = {constants, arena + model->scratch_offset, arena, arena + model->input_offset,
                              arena + model->output_offset};
    set(net->core, REG_WINDOW_FIRST, constants < arena ? constants : arena);
    set(net->core, REG_WINDOW_LAST, constants_last > arena_last ? constants_last : arena_last);
    for (uint32_t at = 0; at < sizeof bases / sizeof *bases; ++at) set(net->core, REG_BASES + 4 * at, bases[at]);
}

static polaris_status begin(polaris_net *net, uint32_t timeout_us, uint32_t interrupts) {
    polaris_core *core;
    polaris_status status;
    if (!is_bound(net)) return POLARIS_ERROR_ARGUMENT;
    core = net->core;
    if (core->running) return POLARIS_ERROR_BUSY;
    if (net->is_torn) return POLARIS_ERROR_STATE;
    if ((status = stop(core)) != POLARIS_OK) return status;

    /* The outputs too, which the program may have worked on in place. */
    clean(core, net->arena + net->model->input_offset, net->model->arena_bytes - net->model->input_offset);
    show_memory(net);
    set(core, REG_INTERRUPT_ENABLE, interrupts);
    net->cycles = 0;
    net->is_torn = net->model->state_bytes != 0;
    core->running = net;
    core->job = 0;
    core->timeout_us = timeout_us;
    core->started_us = now(core);
    ring(core);
    return POLARIS_OK;
}

static polaris_status status_of(uint32_t fault) {
    switch (fault) {
        case FAULT_NONE: return POLARIS_OK;
        case FAULT_SLVERR:
        case FAULT_DECERR: return POLARIS_ERROR_BUS_FAULT;
        case FAULT_SOFT_RESET: return POLARIS_ERROR_STOPPED;
        case FAULT_INDEX: return POLARIS_ERROR_INDEX;
        default: return POLARIS_ERROR_DAMAGED_IMAGE; /* Sound commands never leave the window, either. */
    }
}

polaris_status polaris_finish(polaris_core *core) {
    polaris_net *net;
    polaris_status status;
    uint32_t word;
    int is_late;
    if (!core || !core->platform) return POLARIS_ERROR_ARGUMENT;
    if (!(net = core->running)) return POLARIS_ERROR_IDLE;

    /* The clock is read first, so that a processor that was kept away does not blame a core that has ended. */
    is_late = now(core) - core->started_us >= core->timeout_us;
    word = get(core, REG_STATUS);
    if (word & STATUS_DONE) {
        status = status_of((word & STATUS_FAULT) >> 8);
        if (status == POLARIS_ERROR_BUS_FAULT) net->fault_address = get(core, REG_FAULT_ADDRESS);
        net->cycles += get(core, REG_CYCLES) - core->cycles_before;
    } else if (word & STATUS_BUSY) {
        if (!is_late) return POLARIS_RUNNING;
        status = POLARIS_ERROR_TIMEOUT;
    } else {
        status = POLARIS_ERROR_STOPPED;
    }

    if (status == POLARIS_OK && ++core->job < net->model->job_count) {
        set(core, REG_ACKNOWLEDGE, 1);
        ring(core);
        return POLARIS_RUNNING;
    }
    (void)stop(core); /* If it cannot, the next call tries again and says so. */
    core->running = NULL;
    core->platform->invalidate_cache(core->platform->user, net->arena + net->model->output_offset,
                                     net->model->arena_bytes - net->model->output_offset);
    if (status == POLARIS_OK) net->is_torn = 0;
    return status;
}

polaris_status polaris_start(polaris_net *net, uint32_t timeout_us) { return begin(net, timeout_us, 1); }

polaris_status polaris_run(polaris_net *net, uint32_t timeout_us) {
    polaris_status status = begin(net, timeout_us, 0);
    if (status != POLARIS_OK) return status;
    do status = polaris_finish(net->core);
    while (status == POLARIS_RUNNING);
    return status;
}

const char *polaris_status_name(polaris_status status) {
    switch (status) {
#define NAME(name) \
    case name: return #name;
        NAME(POLARIS_OK)
        NAME(POLARIS_RUNNING)
        NAME(POLARIS_ERROR_ARGUMENT)
        NAME(POLARIS_ERROR_NO_CORE)
        NAME(POLARIS_ERROR_WRONG_VERSION)
        NAME(POLARIS_ERROR_WRONG_CONFIG)
        NAME(POLARIS_ERROR_ARENA_TOO_SMALL)
        NAME(POLARIS_ERROR_MISALIGNED)
        NAME(POLARIS_ERROR_DAMAGED_IMAGE)
        NAME(POLARIS_ERROR_BUSY)
        NAME(POLARIS_ERROR_IDLE)
        NAME(POLARIS_ERROR_BUS_FAULT)
        NAME(POLARIS_ERROR_INDEX)
        NAME(POLARIS_ERROR_TIMEOUT)
        NAME(POLARIS_ERROR_STOPPED)
        NAME(POLARIS_ERROR_STUCK)
        NAME(POLARIS_ERROR_STATE)
#undef NAME
    }
    return "an unknown status";
}
