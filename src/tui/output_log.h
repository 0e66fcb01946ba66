/* The last lines that the recorded command wrote, as plain text, in a bounded space. */
#pragma once

#include "base/util.h"

enum { LOG_LINES = 2000, LOG_LINE_BYTES = 512 };

/* A zeroed log is empty. */
struct output_log {
    char (*ring)[LOG_LINE_BYTES];
    size_t finished; /* lines so far, forgotten ones included */
    size_t length;   /* of the line being written */
    bool returned;   /* a carriage return came, so the next text replaces that line */
    enum { LOG_TEXT, LOG_ESCAPE, LOG_CONTROL, LOG_STRING } state;
};

/* Escape sequences are dropped, and a line that is too long goes on in the next. */
void output_log_add(struct output_log *log, const char *bytes, size_t length);
void output_log_deinit(struct output_log *log);

/* How many lines are kept, and one of them, counted from the oldest. */
size_t output_log_count(const struct output_log *log);
const char *output_log_line(const struct output_log *log, size_t index);
/* How many lines came before those. */
size_t output_log_forgotten(const struct output_log *log);
