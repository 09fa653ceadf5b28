/* Runs models that `polaris compile --c` wrote, on a Polaris core. It needs no heap, no C library and no
 * operating system, and has no global state.
 *
 *     polaris_open(&core, &platform);
 *     polaris_bind(&net, &core, &model_kws, arena, sizeof arena);
 *     ... fill polaris_input(&net, 0) ...
 *     polaris_run(&net, timeout_us);
 *     ... read polaris_output(&net, 0) ...
 *
 * Calls that concern one core must not overlap, with one exception: the core's interrupt may call
 * `polaris_finish` before `polaris_start` has returned.
 */
#ifndef POLARIS_RUNTIME_H
#define POLARIS_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the Polaris runtime needs a little-endian processor"
#endif

/* Rises when `polaris_model` changes, so that a model and a runtime of different releases do not compile. */
#define POLARIS_MODEL_FORMAT 1

/* An arena and a model's constants start at a multiple of this, for the processor and for the core. So does
 * each part of the arena, and therefore no cache line holds both the processor's data and the core's. */
#define POLARIS_ALIGN_BYTES 256

/* Goes first in a declaration. C99 has no word for it, so define it if your compiler lacks this attribute. */
#ifndef POLARIS_ALIGNED
#define POLARIS_ALIGNED __attribute__((aligned(POLARIS_ALIGN_BYTES)))
#endif

/* Goes before each model's constants. Define it as a section attribute, to place them. */
#ifndef POLARIS_CONSTANTS_SECTION
#define POLARIS_CONSTANTS_SECTION
#endif

#define POLARIS_MAX_AXES 6
#define POLARIS_CONFIG_WORDS 10

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    POLARIS_OK,
    POLARIS_RUNNING,               /* No failure: the run has not ended yet. */
    POLARIS_ERROR_ARGUMENT,        /* A null pointer or hook, a core that is not open, or a net not bound. */
    POLARIS_ERROR_NO_CORE,         /* The registers are not those of a Polaris core. */
    POLARIS_ERROR_WRONG_VERSION,   /* The core is of another release than the runtime or the model. */
    POLARIS_ERROR_WRONG_CONFIG,    /* The model was compiled for a core of other sizes. */
    POLARIS_ERROR_ARENA_TOO_SMALL, /* The model's header has the size that it needs. */
    POLARIS_ERROR_MISALIGNED,      /* The arena or the constants are not at a multiple of POLARIS_ALIGN_BYTES. */
    POLARIS_ERROR_DAMAGED_IMAGE,   /* The model's checksum is wrong, or the core read commands that are none. */
    POLARIS_ERROR_BUSY,            /* Another run on this core has not been finished. */
    POLARIS_ERROR_IDLE,            /* There is no run to finish. */
    POLARIS_ERROR_BUS_FAULT,       /* Memory answered the core with an error, at `fault_address`. */
    POLARIS_ERROR_INDEX,           /* The model met an index out of range, such as a token past its table. */
    POLARIS_ERROR_TIMEOUT,         /* The run took too long, and was stopped. */
    POLARIS_ERROR_STOPPED,         /* Something else reset the core during the run. */
    POLARIS_ERROR_STUCK,           /* The core cannot stop, because memory does not answer it. */
    POLARIS_ERROR_STATE            /* A failed run left the state half changed. Call `polaris_reset_state`. */
} polaris_status;

/* What your system supplies. Every hook is required, and is given `user`. */
typedef struct {
    void *user;
    /* A 32-bit register, at `offset` bytes from the core's first. */
    uint32_t (*read_register)(void *user, uint32_t offset);
    void (*write_register)(void *user, uint32_t offset, uint32_t value);
    /* The address at which the core sees `pointer`. An arena, or constants, must be unbroken there too. */
    uint32_t (*bus_address)(void *user, const void *pointer);
    /* Returns when all that the processor wrote to those bytes is in memory, where the core will see it. */
    void (*clean_cache)(void *user, const void *start, size_t bytes);
    /* Makes the processor's next reads of those bytes come from memory. */
    void (*invalidate_cache)(void *user, const void *start, size_t bytes);
    /* A clock that rises, and wraps at 2^32. It must go on within the core's interrupt. */
    uint32_t (*microseconds)(void *user);
} polaris_platform;

typedef enum {
    POLARIS_FLOAT32,
    POLARIS_FLOAT16,
    POLARIS_INT32, /* Also for what the model's file calls int64. */
    POLARIS_INT16,
    POLARIS_INT8,
    POLARIS_UINT8,
    POLARIS_BOOL /* A byte that is 0 or 1. */
} polaris_type;

/* An input or an output. Its elements are packed, and the last axis runs fastest. */
typedef struct {
    const char *name;
    polaris_type type;
    uint32_t rank;
    uint32_t shape[POLARIS_MAX_AXES];
    float scale; /* A stored `q` means scale * (q - zero_point). The scale is 0 if it is not quantized. */
    int32_t zero_point;
    uint32_t bytes;
    uint32_t offset; /* In the arena. */
} polaris_tensor;

/* What `polaris compile --c` writes. The arena holds the state, scratch space, the inputs and the outputs. */
typedef struct {
    const polaris_tensor *inputs, *outputs;
    uint32_t input_count, output_count;
    uint32_t constant_bytes, arena_bytes;
    /* The rest is the runtime's own. */
    uint32_t state_bytes, scratch_offset, input_offset, output_offset, job_count;
    const uint32_t *constants; /* Weights, tables and commands. */
    const uint32_t *state;     /* Its first values. */
    const uint32_t *jobs;      /* For each ring of the doorbell, an offset among the constants and a size. */
    uint32_t version, config[POLARIS_CONFIG_WORDS];
    uint32_t checksums[2];
} polaris_model;

struct polaris_net;

/* One core. Its fields are the runtime's own. */
typedef struct {
    const polaris_platform *platform;
    struct polaris_net *running;
    uint32_t job, started_us, timeout_us, cycles_before;
} polaris_core;

/* A model, bound to a core and to memory. */
typedef struct polaris_net {
    const polaris_model *model;
    uint64_t cycles;        /* Of the latest run, from the core's counter. */
    uint32_t fault_address; /* After POLARIS_ERROR_BUS_FAULT, as the core sees it. */
    /* The rest is the runtime's own. */
    polaris_core *core;
    uint8_t *arena;
    uint32_t arena_address, constant_address;
    int is_torn;
} polaris_net;

/* Checks that a core is there, and stops whatever it was doing. `platform` must last as long as `core`. */
polaris_status polaris_open(polaris_core *core, const polaris_platform *platform);

/* Checks the model, and that it was compiled for this core, and gives it `arena` and its first state. The core
 * reads the constants where they are, which may be read-only memory. */
polaris_status polaris_bind(polaris_net *net, polaris_core *core, const polaris_model *model, void *arena,
                            size_t arena_bytes);

/* The same, with a copy of the constants: for when the core cannot reach them, or only slowly. `memory` needs
 * room for the arena and the constants together. */
polaris_status polaris_bind_copy(polaris_net *net, polaris_core *core, const polaris_model *model, void *memory,
                                 size_t memory_bytes);

/* Where an input or output lies, or null if there is none such. `net->model->inputs[index]` and `outputs[index]`
 * describe them. Both keep their values between runs. Touch neither during one. */
void *polaris_input(const polaris_net *net, uint32_t index);
const void *polaris_output(const polaris_net *net, uint32_t index);

/* Runs one inference to its end, with the core's interrupt off. */
polaris_status polaris_run(polaris_net *net, uint32_t timeout_us);

/* Starts one inference, with the core's interrupt on. */
polaris_status polaris_start(polaris_net *net, uint32_t timeout_us);

/* Call this from the core's interrupt, which it clears. It gives POLARIS_RUNNING until the run has ended, since a
 * long model interrupts several times, and then the run's status. A core that hangs raises no interrupt, so also
 * call it now and then with the interrupt masked: that is when the time-out is noticed. */
polaris_status polaris_finish(polaris_core *core);

/* Gives the model's variables, and the state of its recurrent layers, their first values again. */
polaris_status polaris_reset_state(polaris_net *net);

/* Such as "POLARIS_ERROR_TIMEOUT". */
const char *polaris_status_name(polaris_status status);

#ifdef __cplusplus
}
#endif

#endif
