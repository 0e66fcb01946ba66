/* The library changes its own symbols: see `withdraw` in symbols.c. */
SECTIONS { .dynsym : { *(.dynsym) } } INSERT AFTER .data;
