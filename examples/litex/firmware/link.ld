/* Everything is in the main RAM, where the core reaches it. The symbols are those that LiteX's crt0.S needs.
 *
 * The data cache is direct-mapped, and 4 KiB long. The arena ends with the outputs, and all else that the CPU reads
 * follows it, so none of that evicts a small output. A missing cache hook then shows every time, and not by chance.
 */
INCLUDE generated/regions.ld
ENTRY(_start)

SECTIONS {
    .text : { *(.text .text.*) } > main_ram /* crt0.S is linked first, so the CPU starts in it. */
    .constants : { *(.constants) } > main_ram
    .arena (NOLOAD) : { *(.arena) } > main_ram
    .stack (NOLOAD) : ALIGN(16) { . += 9K; _fstack = .; } > main_ram
    .bss (NOLOAD) : ALIGN(4) { _fbss = .; *(.bss .bss.* .sbss .sbss.* COMMON) . = ALIGN(4); _ebss = .; } > main_ram
    .data : { *(.data .data.* .sdata .sdata.* .rodata .rodata.* .srodata .srodata.*) *(.samples) } > main_ram
}

/* The data is loaded where it belongs, which leaves crt0.S nothing to copy. */
_fdata = 0;
_edata = 0;
_fdata_rom = 0;
