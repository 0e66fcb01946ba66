/*
 * The sinks that write a recording's files. Each .wick file is streamed by a sink of its own,
 * unless only a window is kept. One more sink writes all other files whole, when their interval is
 * over. If no .wick file is on a disk, that sink also streams a safety copy, which would outlast a
 * SIGKILL.
 */
#pragma once

#include "engine/session.h"
#include "engine/sink/delivery.h"
#include "engine/sink/record_file.h"

#include <pthread.h>

/* One of the options' outputs. While the sinks run, only one of them changes it. */
struct destination {
    struct record_files *files;
    const struct record_output *plan;
    bool streamed;
    struct folder folder;
    struct record_file file; /* stays open when it is complete, until the next is opened */
    bool complete;
    /* Once it has failed: the errno or -1, and all that it should have written since. */
    int failure;
    VECTOR(struct interval *) unwritten;
};

struct written_file {
    char *name;
    struct stat status; /* zeroed for a pipe or a device */
};

struct record_files {
    const struct record_options *options;
    VECTOR(struct destination) destinations;
    struct record_file safety_copy;
    const struct destination *safety_copy_beside; /* NULL if there is none, or it has failed */

    pthread_mutex_t lock; /* over these two, which the sinks share */
    u32_vector numbers;   /* in the names of the files, by an interval's serial */
    VECTOR(struct written_file) written;
};

/*
 * Makes sure that each can be written. What stands at their paths stays, for now. FILES must not
 * move. Call record_files_deinit whatever this gives.
 */
must_check struct error *record_files_open(struct record_files *files,
                                           const struct record_options *options);
must_check struct error *record_files_add_sinks(struct record_files *files,
                                                struct delivery *delivery);
/*
 * After the sinks have finished and the command has ended: restores the last files if need be, and
 * names in SUMMARY the complete ones that are there. The names live as long as FILES.
 */
must_check struct error *record_files_finish(struct record_files *files,
                                             struct record_summary *summary);
/* Accepts a zeroed struct. */
void record_files_deinit(struct record_files *files);
