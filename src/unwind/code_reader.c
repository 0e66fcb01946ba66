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

static struct code_line *line_of(const struct code_reader *reader, uint64_t address)
{
    return &reader->lines[address / LINE_SIZE % LINE_COUNT];
}

static bool is_held(const struct code_reader *reader, uint64_t address)
{
    const struct code_line *line = line_of(reader, address);
    return line->is_read && line->address == address - address % LINE_SIZE;
}

static bool has_lines(struct code_reader *reader)
{
    return reader->lines || (reader->lines = calloc(LINE_COUNT, sizeof(*reader->lines)));
}

void code_read_ahead(struct code_reader *reader, uint64_t address)
{
    uint8_t bytes[LINE_COUNT * LINE_SIZE + OVERLAP];
    if (!has_lines(reader) || is_held(reader, address))
        return;
    address -= address % LINE_SIZE;
    size_t size = reader->source(reader->context, address, bytes, sizeof(bytes));
    for (size_t at = 0; at + LINE_SIZE + OVERLAP <= size; at += LINE_SIZE) {
        struct code_line *line = line_of(reader, address + at);
        line->address = address + at;
        line->is_read = true;
        line->size = sizeof(line->bytes);
        memcpy(line->bytes, bytes + at, line->size);
    }
}

/* The bytes from ADDRESS on that its line holds, or NULL: a segment may start within a line. */
static const uint8_t *in_line(struct code_reader *reader, uint64_t address, size_t *size)
{
    if (!has_lines(reader))
        return NULL;
    struct code_line *line = line_of(reader, address);
    size_t offset = address % LINE_SIZE;
    if (!is_held(reader, address)) {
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
