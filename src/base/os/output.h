/*
 * A file being written. Until output_commit, whatever stood at the path is untouched. Writers
 * append to `buffer` and call output_spill now and then; a failed write is remembered.
 */
#pragma once

#include "base/buffer.h"
#include "base/os/user.h"
#include "base/reporter.h"

struct output_options {
    bool private;  /* mode 0600, as every recording is */
    bool keep_old; /* what stood at the path becomes PATH.old */
    struct identity owner;
};

struct output {
    struct buffer buffer;
    const char *name; /* for messages */
    char *path, *temporary;
    int fd, directory;
    bool nameless; /* it gets the name `temporary` only on its way to the path */
    int failure;   /* errno of the first failed write */
    uint64_t written;
    struct output_options options;
    const struct reporter *reporter; /* may be set, to get progress */
};

/* PATH "-" or NULL is standard output. OPTIONS may be NULL. Call output_deinit in any case. */
must_check struct error *output_open(const char *path, const struct output_options *options,
                                     struct output *output);

/* Writes the buffer out if it has grown large. */
void output_spill(struct output *output);
/* Writes the buffer out, and gives the first failure so far. */
must_check struct error *output_flush(struct output *output);
/* Flushes, and puts the file at its path. More may be written afterwards. */
must_check struct error *output_commit(struct output *output);
/* Closes the file, and removes it if it was never committed. Accepts a zeroed output. */
void output_deinit(struct output *output);
/* Like output_deinit, but also removes a committed file, unless another has taken its path. */
void output_remove(struct output *output);
#define cleanup_output cleanup(output_deinit)
