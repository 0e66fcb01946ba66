#include "tui/output_log.h"

enum { ESCAPE = 0x1b, TAB_WIDTH = 8 };

static char *current_line(const struct output_log *log)
{
    return log->ring[log->finished % LOG_LINES];
}

static void cut_line(struct output_log *log, size_t length)
{
    log->length = length;
    log->returned = false;
    current_line(log)[length] = '\0';
}

static void finish_line(struct output_log *log)
{
    log->finished++;
    cut_line(log, 0);
}

static void add_text(struct output_log *log, char byte)
{
    bool starts_character = (byte & 0xc0) != 0x80;
    if (log->returned)
        cut_line(log, 0);
    if (log->length + (starts_character ? 4 : 1) >= LOG_LINE_BYTES)
        finish_line(log);
    current_line(log)[log->length] = byte;
    cut_line(log, log->length + 1);
}

static void add_byte(struct output_log *log, char byte)
{
    if (byte == ESCAPE) {
        log->state = LOG_ESCAPE;
    } else if (byte == '\n') {
        log->state = LOG_TEXT;
        finish_line(log);
    } else if (log->state == LOG_ESCAPE) {
        if (byte == '[')
            log->state = LOG_CONTROL;
        else if (byte >= '0')
            log->state = strchr("]PX^_", byte) ? LOG_STRING : LOG_TEXT;
    } else if (log->state != LOG_TEXT) {
        if (log->state == LOG_CONTROL ? byte >= '@' : byte == '\a')
            log->state = LOG_TEXT;
    } else if (byte == '\r') {
        log->returned = true;
    } else if (byte == '\b') {
        cut_line(log, log->length - (log->length > 0));
    } else if (byte == '\t') {
        do
            add_text(log, ' ');
        while (log->length % TAB_WIDTH);
    } else if ((uint8_t)byte >= ' ') {
        add_text(log, byte);
    }
}

void output_log_add(struct output_log *log, const char *bytes, size_t length)
{
    if (!log->ring)
        log->ring = calloc(LOG_LINES, sizeof(*log->ring));
    for (size_t i = 0; log->ring && i < length; i++)
        add_byte(log, bytes[i]);
}

void output_log_deinit(struct output_log *log)
{
    free(log->ring);
    *log = (struct output_log){0};
}

size_t output_log_count(const struct output_log *log)
{
    return MIN(log->finished, LOG_LINES - 1) + (log->length > 0);
}

const char *output_log_line(const struct output_log *log, size_t index)
{
    return log->ring[(output_log_forgotten(log) + index) % LOG_LINES];
}

size_t output_log_forgotten(const struct output_log *log)
{
    return log->finished - MIN(log->finished, LOG_LINES - 1);
}
