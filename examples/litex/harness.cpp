// Clocks the system until its firmware ends the run, and copies what its UART sends to standard output.
// The one argument is the number of cycles after which to give up.
#include <cstdio>
#include <cstdlib>

#include "Vtop.h"

// Verilator's own would print a line among the UART's bytes.
void vl_finish(const char*, int, const char*) { exit(EXIT_SUCCESS); }

int main(int, char** arguments) {
    setvbuf(stdout, nullptr, _IONBF, 0);
    VerilatedContext context;
    Vtop top(&context);
    top.serial_source_ready = 1;
    for (uint64_t left = strtoull(arguments[1], nullptr, 10); left; --left) {
        top.sys_clk = 0;
        top.eval();
        if (top.serial_source_valid) putchar(top.serial_source_data);
        top.sys_clk = 1;
        top.eval();
    }
    return EXIT_FAILURE;
}
