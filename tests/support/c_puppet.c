/* Calls the C runtime as `c_rig.py` tells it to, and passes every hook back, over standard input and output. */
#define _POSIX_C_SOURCE 200112L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "polaris_runtime.h"

extern const polaris_model *const models[];

/* Sends a line, and reads the number that answers it. */
static uint64_t ask(const char *hook, uint64_t first, uint64_t second) {
    unsigned long long answer;
    printf("%s %llu %llu\n", hook, (unsigned long long)first, (unsigned long long)second);
    fflush(stdout);
    if (scanf("%llu", &answer) != 1 || getchar() != '\n') abort();
    return answer;
}

static void put_bytes(const void *start, size_t bytes) {
    if (fwrite(start, 1, bytes, stdout) != bytes || fflush(stdout)) abort();
}

static void get_bytes(const void *start, size_t bytes) {
    if (fread((void *)(uintptr_t)start, 1, bytes, stdin) != bytes) abort();
}

static char user_mark;

static uint64_t hook(void *user, const char *name, uint64_t first, uint64_t second) {
    if (user != &user_mark) abort();
    return ask(name, first, second);
}

static uint32_t read_register(void *user, uint32_t at) { return (uint32_t)hook(user, "read_register", at, 0); }
static void write_register(void *user, uint32_t at, uint32_t value) { hook(user, "write_register", at, value); }
static uint32_t bus_address(void *user, const void *p) { return (uint32_t)hook(user, "bus_address", (uintptr_t)p, 0); }
static uint32_t microseconds(void *user) { return (uint32_t)hook(user, "microseconds", 0, 0); }

static void clean_cache(void *user, const void *start, size_t bytes) {
    hook(user, "clean_cache", (uintptr_t)start, bytes);
    put_bytes(start, bytes);
}

static void invalidate_cache(void *user, const void *start, size_t bytes) {
    hook(user, "invalidate_cache", (uintptr_t)start, bytes);
    get_bytes(start, bytes);
}

static uint64_t tell(const char *text) {
    printf("text %s\n", text);
    return 0;
}

static uint64_t describe(const polaris_tensor *tensor) {
    printf("text %d %.9g %ld %lu x", (int)tensor->type, tensor->scale, (long)tensor->zero_point,
           (unsigned long)tensor->bytes);
    for (const char *c = tensor->name; *c; ++c) printf("%02x", (unsigned char)*c);
    for (uint32_t axis = 0; axis < tensor->rank; ++axis) printf(" %lu", (unsigned long)tensor->shape[axis]);
    printf("\n");
    return 0;
}

static uint64_t call(const char *name, const unsigned long long *x) {
    static polaris_platform platform;
    static polaris_core core;
    static polaris_net nets[4];
    polaris_net *net = x[0] < 4 ? &nets[x[0]] : NULL;
    void *memory = NULL;
#define IS(text) !strcmp(name, text)
    if (IS("open")) {
        const polaris_platform all = {&user_mark,  read_register,    write_register, bus_address,
                                      clean_cache, invalidate_cache, microseconds};
        platform = all;
        if (x[0] == 1) platform.clean_cache = NULL;
        if (x[0] == 2) platform.invalidate_cache = NULL;
        return polaris_open(&core, &platform);
    }
    if (IS("bind")) return polaris_bind(net, &core, models[x[1]], (void *)(uintptr_t)x[2], x[3]);
    if (IS("bind_copy")) return polaris_bind_copy(net, &core, models[x[1]], (void *)(uintptr_t)x[2], x[3]);
    if (IS("input")) return (uintptr_t)polaris_input(net, (uint32_t)x[1]);
    if (IS("output")) return (uintptr_t)polaris_output(net, (uint32_t)x[1]);
    if (IS("run")) return polaris_run(net, (uint32_t)x[1]);
    if (IS("start")) return polaris_start(net, (uint32_t)x[1]);
    if (IS("finish")) return polaris_finish(&core);
    if (IS("reset_state")) return polaris_reset_state(net);
    if (IS("status_name")) return tell(polaris_status_name((polaris_status)x[0]));
    if (IS("cycles")) return net->cycles;
    if (IS("fault_address")) return net->fault_address;
    if (IS("constants")) return (uintptr_t)models[x[0]]->constants;
    if (IS("describe_input")) return describe(&models[x[0]]->inputs[x[1]]);
    if (IS("describe_output")) return describe(&models[x[0]]->outputs[x[1]]);
    if (IS("allocate") && !posix_memalign(&memory, POLARIS_ALIGN_BYTES, x[0])) return (uintptr_t)memory;
    if (IS("peek")) return ask("peek", 0, x[1]), put_bytes((void *)(uintptr_t)x[0], x[1]), 0;
    if (IS("poke")) return ask("poke", 0, x[1]), get_bytes((void *)(uintptr_t)x[0], x[1]), 0;
    abort();
}

int main(void) {
    char name[32];
    unsigned long long x[4];
    while (scanf("%31s %llu %llu %llu %llu", name, x, x + 1, x + 2, x + 3) == 5) {
        printf("= %llu\n", (unsigned long long)call(name, x));
        fflush(stdout);
    }
    return 0;
}
