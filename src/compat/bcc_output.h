/* The two output formats of bcc's profile. */
#pragma once

#include "base/os/output.h"
#include "model/profile.h"

struct bcc_style {
    bool folded;
    bool delimited; /* a mark between the user's frames and the kernel's */
    bool annotated; /* kernel frames end in _[k] */
};

/* Counts the first event's samples by task name, process and stack; the most frequent come last. */
must_check struct error *write_bcc_stacks(const struct profile *profile,
                                          const struct bcc_style *style, struct output *output);
