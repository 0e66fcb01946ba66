/* What the writers of both protocols share. OTLP's profiles descend from pprof's. */
#pragma once

#include "agent/protocol/part.h"
#include "format/pprof/protobuf.h"

/* Messages being built, from the outermost in. Appending one to another leaves it empty. */
struct messages {
    struct part *part;
    struct buffer document, section, row, item;
};

void messages_deinit(struct messages *messages);

void append_text(struct buffer *message, unsigned field, const char *text);
/* A ValueType is the ids of two strings. This and append_lines use `item`. */
void append_value_type(struct messages *messages, struct buffer *message, unsigned field,
                       const char *type, const char *unit);
/* The lines of a location, innermost first, each as FIELD of `row`. */
void append_lines(struct messages *messages, unsigned field, const struct location *location);
/* Every string of the part, so call it last. */
void append_strings(const struct part *part, struct buffer *message, unsigned field);

/* Appends PLAIN, compressed. Gives the failure of either buffer. */
must_check struct error *append_gzip(const struct buffer *plain, struct buffer *compressed);
