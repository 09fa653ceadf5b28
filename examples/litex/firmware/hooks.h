#ifndef HOOKS_H
#define HOOKS_H

#include "polaris_runtime.h"

extern const polaris_platform litex_hooks;

/* Cycles of the system's clock since reset. */
uint64_t uptime_cycles(void);

#endif
