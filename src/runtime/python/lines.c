#include "runtime/python/lines.h"

/* Pairs: how many bytes further on the line changes, and by how much. */
static int64_t line_in_3_9(const struct python_lines *lines, int64_t offset)
{
    int64_t line = lines->first_line;
    for (size_t i = 0; i + 1 < lines->size; i += 2) {
        if ((offset -= lines->bytes[i]) < 0)
            return line;
        line += (int8_t)lines->bytes[i + 1];
    }
    return lines->is_cut ? 0 : line;
}

/*
 * Pairs: how many bytes a range has, and how its line differs from the last one's. Here and below,
 * an instruction that belongs to no line, such as a loop's jump back, counts for the last line.
 */
static int64_t line_in_3_10(const struct python_lines *lines, int64_t offset)
{
    int64_t line = lines->first_line;
    for (size_t i = 0; i + 1 < lines->size; i += 2) {
        int8_t change = (int8_t)lines->bytes[i + 1];
        line += change == INT8_MIN ? 0 : change;
        if ((offset -= lines->bytes[i]) < 0)
            return line;
    }
    return 0;
}

/* Six bits in each byte, the lowest first, and the sign in the lowest bit of all. */
static int64_t read_change(const struct python_lines *lines, size_t at)
{
    enum { MORE = 64 };
    uint64_t value = 0;
    for (unsigned shift = 0; at < lines->size && shift < 36; shift += 6, at++) {
        value |= (uint64_t)(lines->bytes[at] % MORE) << shift;
        if (!(lines->bytes[at] & MORE))
            break;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only an entry's first byte has the top bit. It holds the entry's form and length in code units.
 */
static int64_t line_since_3_11(const struct python_lines *lines, int64_t offset)
{
    enum { SAME_LINE = 10, TWO_LINES_ON = 12, NO_COLUMNS = 13, LONG_FORM = 14 };
    int64_t line = lines->first_line;
    for (size_t i = 0; i < lines->size; i++) {
        unsigned byte = lines->bytes[i], form = byte >> 3 & 15;
        if (byte < 128)
            continue;
        if (lines->is_cut && lines->size - i < 8)
            break;
        if (form >= SAME_LINE && form <= TWO_LINES_ON)
            line += form - SAME_LINE;
        else if (form == NO_COLUMNS || form == LONG_FORM)
            line += read_change(lines, i + 1);
        if ((offset -= (int64_t)(byte % 8 + 1) * 2) < 0)
            return line;
    }
    return 0;
}

uint32_t python_line(const struct python_lines *lines, unsigned minor, int32_t offset)
{
    enum { NOT_STARTED = -2 };
    if (offset < 0)
        return offset >= NOT_STARTED ? lines->first_line : 0;
    int64_t line = minor == 9    ? line_in_3_9(lines, offset)
                   : minor == 10 ? line_in_3_10(lines, offset)
                                 : line_since_3_11(lines, offset);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
