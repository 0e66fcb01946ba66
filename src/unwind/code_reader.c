#include "unwind/code_reader.h"

#include "object/elf.h"

/* Lines overlap, so that no instruction lies across two. */
enum { LINE_SIZE = 2048, OVERLAP = LONGEST_INSTRUCTION + 1, LINE_COUNT = 16 };

struct code_line {
    uint64_t address;
    bool is_read;
    size_t size;
    uint8_t bytes[LINE_SIZE + OVERLAP];
};

static size_t read_object(void *context, uint64_t address, void *bytes, size_t size)
{
    uint64_t offset, left;
    if (!elf_address_to_offset(context, address, &offset, &left))
        return 0;
    size = MIN(size, left);
    return object_copy(context, offset, bytes, size) ? size : 0;
}

struct code_reader code_reader_of_object(struct object *object)
{
    return (struct code_reader){instruction_set_find(object_machine(object)), read_object, object};
}

void code_reader_deinit(struct code_reader *reader)
{
    free(TAKE(reader->lines));
}

/* The bytes from ADDRESS on that its line holds, or NULL: a segment may start within a line. */
static const uint8_t *in_line(struct code_reader *reader, uint64_t address, size_t *size)
{
    if (!reader->lines && !(reader->lines = calloc(LINE_COUNT, sizeof(*reader->lines))))
        return NULL;
    struct code_line *line = &reader->lines[address / LINE_SIZE % LINE_COUNT];
    size_t offset = address % LINE_SIZE;
    if (!line->is_read || line->address != address - offset) {
        line->address = address - offset;
        line->size =
            reader->source(reader->context, line->address, line->bytes, sizeof(line->bytes));
        line->is_read = true;
    }
    *size = line->size - offset;
    return offset < line->size ? line->bytes + offset : NULL;
}

bool code_read(struct code_reader *reader, uint64_t address, void *bytes, size_t size)
{
    size_t held;
    const uint8_t *line = in_line(reader, address, &held);
    if (!line || held < size)
        return reader->source(reader->context, address, bytes, size) == size;
    memcpy(bytes, line, size);
    return true;
}

bool code_decode(struct code_reader *reader, uint64_t address, struct instruction *instruction)
{
    uint8_t copy[LONGEST_INSTRUCTION];
    size_t size;
    const uint8_t *line = in_line(reader, address, &size);
    if (!line)
        size = reader->source(reader->context, address, copy, sizeof(copy));
    return reader->set && reader->set->decode(line ? line : copy, size, address, instruction);
}
