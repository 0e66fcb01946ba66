/*
 * The bytes of a file or a pipe, as importers see them: gzip, zstd and xz are undone, and text in
 * UTF-16, or with a byte-order mark, arrives as plain UTF-8. Files are read, never mapped, so one
 * that shrinks merely ends early.
 */
#pragma once

#include "base/buffer.h"
#include "base/os/user.h"
#include "base/reporter.h"

struct input_options {
    const struct reporter *reporter; /* gets progress */
    /* Called before each wait for a pipe, and every 100 ms of it. An error ends the read. */
    struct error *(*waiting)(void *context);
    void *context;
};

struct input;

/* PATH "-" is standard input. It may be a directory, which has no bytes. OPTIONS may be NULL. */
must_check struct error *input_open(const char *path, const struct input_options *options,
                                    struct input **result);
/* BYTES must outlive the input. */
must_check struct error *input_from_memory(const void *bytes, size_t size, const char *name,
                                           struct input **result);
void input_destroy(struct input *input);
DEFINE_DESTROY_POINTER(input)

const char *input_name(const struct input *input); /* its path, or "standard input" */
uid_t input_owner(const struct input *input);      /* 0 for one in memory */
bool input_is_directory(const struct input *input);
bool input_is_pipe(const struct input *input);
/* Whether a read may call the options' `waiting`. */
bool input_calls_waiting(const struct input *input);
/* A descriptor for pread, if the input is a regular file whose bytes need no decoding; else -1. */
int input_plain_fd(const struct input *input);

/*
 * Gives the bytes that are not yet consumed: at least WANTED of them, unless the input ends first,
 * and often more. Waits only while fewer than WANTED are there. They stay until the next peek.
 */
must_check struct error *input_peek(struct input *input, size_t wanted, const char **bytes,
                                    size_t *size);
void input_consume(struct input *input, size_t count);
/*
 * Consumes up to MOST bytes onto the end of BUFFER, which saves a copy. Waits only while there are
 * none, and appends none only at the end.
 */
must_check struct error *input_read(struct input *input, size_t most, struct buffer *buffer);
/* How many bytes were consumed. */
uint64_t input_offset(const struct input *input);
/* Whether a compressed stream broke off or was damaged; what came before it was delivered. */
bool input_was_cut(const struct input *input);

/* Peeks at all that is left, up to LIMIT_DOCUMENT_BYTES. */
must_check struct error *input_peek_all(struct input *input, const char **bytes, size_t *size);
