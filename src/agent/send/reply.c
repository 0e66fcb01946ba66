#include "agent/send/reply.h"

#include "base/clock.h"
#include "format/pprof/protobuf.h"
#include "format/stream/span.h"

#include <jansson.h>

enum { LONGEST_WAIT_SECONDS = 3600, STATUS_MESSAGE_FIELD = 2 };

static enum verdict verdict_of(unsigned status)
{
    switch (status) {
    case 0:
    case 408:
    case 425:
    case 429:
    case 502:
    case 503:
    case 504:
        return VERDICT_UNAVAILABLE;
    /* A new token or a mended route makes these succeed. */
    case 401:
    case 403:
    case 404:
    case 407:
        return VERDICT_UNCLEAR;
    default:
        return status / 100 == 2   ? VERDICT_ACCEPTED
               : status / 100 == 4 ? VERDICT_REFUSED
                                   : VERDICT_UNCLEAR;
    }
}

/* Seconds, or a date. */
static uint64_t read_retry_after(struct span value)
{
    char text[40];
    struct tm date = {0};
    uint64_t seconds = 0;
    snprintf(text, sizeof(text), "%.*s", (int)span_length(value), value.start);
    if (strptime(text, "%a, %d %b %Y %H:%M:%S GMT", &date))
        seconds = (uint64_t)MAX(timegm(&date) - time(NULL), 0);
    else if (!span_decimal(value, &seconds))
        return 0;
    return MIN(seconds, LONGEST_WAIT_SECONDS) * SECOND;
}

static bool take_header(struct span *line, const char *name)
{
    size_t length = strlen(name);
    if (span_length(*line) < length || strncasecmp(line->start, name, length) != 0)
        return false;
    *line = span_trim((struct span){line->start + length, line->end});
    return true;
}

/* OTLP explains in a google.rpc.Status, Pyroscope in JSON, and a proxy in plain text or HTML. */
static void read_words(struct span type, struct span body, struct buffer *words)
{
    size_t before = words->length;
    if (span_search(type, "proto")) {
        struct cursor status = cursor_over(body.start, span_length(body));
        for (struct protobuf_field field; protobuf_next(&status, &field);)
            if (field.number == STATUS_MESSAGE_FIELD)
                buffer_append(words, field.bytes.data, field.bytes.size);
    } else if (span_search(type, "json")) {
        json_t *root = json_loadb(body.start, span_length(body), 0, NULL);
        buffer_append_string(words, json_string_value(json_object_get(root, "message")) ?: "");
        json_decref(root);
    }
    if (words->length == before)
        buffer_append(words, body.start, span_length(body));
}

void reply_read(struct reply *reply, const struct protocol *protocol, const char *text, size_t size)
{
    struct span rest = span_over(text, size), type = span_of(""), location = type;
    while (reply->status < 200 && span_starts(rest, "HTTP/")) {
        struct span line = span_take_line(&rest);
        uint64_t status;
        span_take_word(&line);
        if (span_decimal(span_take_word(&line), &status) && status < 1000)
            reply->status = (unsigned)status;
        while (!span_empty(rest) && !span_empty(line = span_take_line(&rest))) {
            if (take_header(&line, "retry-after:"))
                reply->retry_after = read_retry_after(line);
            else if (take_header(&line, "content-type:"))
                type = line;
            else if (take_header(&line, "location:"))
                location = line;
        }
    }
    reply->status = reply->status < 200 ? 0 : reply->status;
    reply->verdict = verdict_of(reply->status);
    if (reply->verdict == VERDICT_ACCEPTED) {
        struct cursor body = cursor_over(rest.start, span_length(rest));
        if (protocol->was_rejected && protocol->was_rejected(body, &reply->words))
            reply->verdict = VERDICT_REFUSED;
    } else if (reply->status / 100 == 3) {
        buffer_printf(&reply->words, "it redirects to %.*s, and wick follows no redirect",
                      (int)span_length(location), location.start);
    } else if (reply->status) {
        read_words(type, rest, &reply->words);
    }
}
