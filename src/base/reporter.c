#include "base/reporter.h"

#include "base/buffer.h"

void reporter_notice(const struct reporter *reporter, const char *format, ...)
{
    if (!reporter || !reporter->notice)
        return;
    cleanup_buffer struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    reporter->notice(reporter->context, buffer_string(&message));
}

void reporter_progress(const struct reporter *reporter, const char *what, uint64_t done,
                       uint64_t total)
{
    if (reporter && reporter->progress)
        reporter->progress(reporter->context, what, done, total);
}
