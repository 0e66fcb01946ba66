/* The labels of a call that does I/O: the name of its file, and what it did there. */
#pragma once

#include "capture/files/file_table.h"
#include "capture/files/heavy_files.h"
#include "capture/message.h"
#include "model/profile.h"

struct file_labels {
    struct profile *profile;
    struct file_table files;
    struct heavy_files heavy;
    struct map sets; /* a cache, by a hash of all that a call's labels depend on */
    uint64_t epoch;  /* the profile's, when those were made */
    struct buffer name;
};

/* LABELS is zeroed. */
void file_labels_init(struct file_labels *labels, struct profile *profile);
void file_labels_deinit(struct file_labels *labels);

/* Gives the set of labels for a call that THREAD made. Calls come in order of TIME. */
must_check struct error *file_labels_of(struct file_labels *labels,
                                        const struct transfer_message *call, uint32_t thread,
                                        uint64_t time, uint32_t *set);
