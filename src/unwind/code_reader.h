/* Reads machine code a few bytes at a time, where each read of the file or process is slow. */
#pragma once

#include "machine/instruction.h"
#include "object/object.h"

/* Copies up to SIZE bytes, and gives how many there were. */
typedef size_t code_source(void *context, uint64_t address, void *bytes, size_t size);

struct code_reader {
    const struct instruction_set *set; /* NULL for another machine's code */
    code_source *source;
    void *context;
    struct code_line *lines; /* NULL until the first read */
};

/* Reads by ELF address. OBJECT must outlive the reader. */
struct code_reader code_reader_of_object(struct object *object);
/* Forgets what it has read. It may be used again. */
void code_reader_deinit(struct code_reader *reader);

/* For a pass over much code: unless ADDRESS has been read, reads far on from it at once. */
void code_read_ahead(struct code_reader *reader, uint64_t address);
/* False unless all SIZE bytes are there. */
bool code_read(struct code_reader *reader, uint64_t address, void *bytes, size_t size);
/* False unless an instruction is there. */
bool code_decode(struct code_reader *reader, uint64_t address, struct instruction *instruction);
