#include "unwind/code_reader.h"

enum { LINE_SIZE = 1024, LINE_COUNT = 8 };

struct code_line {
    uint64_t address;
    enum { LINE_EMPTY, LINE_READ, LINE_UNREADABLE } state;
    uint8_t bytes[LINE_SIZE];
};

/* NULL for a line that lies only partly in the file. */
static const uint8_t *line_at(struct code_reader *reader, uint64_t address)
{
    if (!reader->lines && !(reader->lines = calloc(LINE_COUNT, sizeof(*reader->lines))))
        return NULL;
    struct code_line *line = &reader->lines[address / LINE_SIZE % LINE_COUNT];
    if (line->state == LINE_EMPTY || line->address != address) {
        bool read = object_read(reader->object, address, line->bytes, LINE_SIZE);
        line->state = read ? LINE_READ : LINE_UNREADABLE;
        line->address = address;
    }
    return line->state == LINE_READ ? line->bytes : NULL;
}

bool code_read(struct code_reader *reader, uint64_t address, void *bytes, size_t size)
{
    size_t offset = address % LINE_SIZE;
    const uint8_t *line = size <= LINE_SIZE - offset ? line_at(reader, address - offset) : NULL;
    if (!line)
        return object_read(reader->object, address, bytes, size);
    memcpy(bytes, line + offset, size);
    return true;
}

void code_reader_deinit(struct code_reader *reader)
{
    free(TAKE(reader->lines));
}
