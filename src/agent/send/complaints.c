#include "agent/send/complaints.h"

#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>

#define QUIET_TIME (SECOND * 5 * 60)

enum { MOST_WORDS_BYTES = 600 };

bool complaint_is_due(struct complaint *complaint, uint64_t hash)
{
    uint64_t now = clock_now();
    if (!complaint->count || now - complaint->since > QUIET_TIME)
        *complaint = (struct complaint){.since = now};
    for (size_t i = 0; i < complaint->count; i++)
        if (complaint->said[i] == hash)
            return false;
    if (complaint->count == COMPLAINTS_AT_ONCE)
        return false;
    complaint->said[complaint->count++] = hash;
    return true;
}

/* Messages that differ only in a time or a size tell of the same trouble. */
static uint64_t hash_without_digits(const char *text, uint64_t hash)
{
    for (; *text; text++)
        hash = isdigit((unsigned char)*text) ? hash : hash_pair(hash, (unsigned char)*text);
    return hash;
}

/* On one line, safe for a terminal, and without credentials. */
static void append_words(const struct complaints *complaints, struct buffer *words,
                         struct buffer *line)
{
    cleanup_buffer struct buffer redacted = {0};
    size_t length = 0;
    for (size_t i = 0; i < words->length && length < 2 * MOST_WORDS_BYTES; i++) {
        bool blank = isspace((unsigned char)words->data[i]) || !words->data[i];
        if (!blank || (length && words->data[length - 1] != ' '))
            words->data[length++] = (char)(blank ? ' ' : words->data[i]);
    }
    words->length = length - (length && words->data[length - 1] == ' ');
    headers_redact(complaints->headers, buffer_string(words), &redacted);
    redacted.length = MIN(redacted.length, MOST_WORDS_BYTES);
    buffer_append_string(line, line->length && redacted.length ? ": " : "");
    text_append_printable(line, buffer_string(&redacted));
}

void complain_of_reply(struct complaints *complaints, struct reply *reply)
{
    if (reply->verdict == VERDICT_ACCEPTED)
        return;
    cleanup_buffer struct buffer line = {0};
    if (reply->status)
        buffer_printf(&line, "HTTP %u", reply->status);
    append_words(complaints, &reply->words, &line);
    const char *words = buffer_string(&line);
    bool refused = reply->verdict == VERDICT_REFUSED;
    if (!complaint_is_due(refused ? &complaints->refusals : &complaints->failures,
                          hash_without_digits(words, reply->status)))
        return;
    complaints->end_untold |= !refused;
    reporter_notice(complaints->reporter,
                    refused ? "%s refused a profile, which is dropped: %s"
                            : "cannot send to %s, so profiles wait in the spool: %s",
                    complaints->url, words);
}

void complain_of_error(struct complaints *complaints, struct error *error)
{
    if (error && complaint_is_due(&complaints->errors, hash_without_digits(error->message, 0)))
        reporter_notice(complaints->reporter, "%s", error->message);
    error_destroy(error);
}

void complain_no_more(struct complaints *complaints)
{
    if (complaints->end_untold)
        reporter_notice(complaints->reporter, "%s takes profiles again, and none is left waiting",
                        complaints->url);
    complaints->end_untold = false;
}
