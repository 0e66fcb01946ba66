/* The labels that the user gives every series, checked against what the servers accept. */
#pragma once

#include "agent/protocol/part.h"

/* A zeroed one is empty. */
struct user_labels {
    const char *service, *host; /* in place of what wick would say; or NULL */
    VECTOR(struct series_label) others;
    struct string_table keys;
};

/* TEXT is KEY=VALUE, and must outlive LABELS. */
must_check struct error *user_labels_add(struct user_labels *labels, const char *text);
void user_labels_deinit(struct user_labels *labels);
