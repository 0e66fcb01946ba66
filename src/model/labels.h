/*
 * A label is a key with a value, such as a container's name or an allocation's size. A sample and a
 * thread each have a set of them, named by one id. Sets are stored as stacks are: a row is one
 * label and the set of those before it. Equal sets have equal ids, and set 0 is empty.
 */
#pragma once

#include "model/profile.h"

/* What a recording says of each thread. */
#define LABEL_CGROUP "cgroup" /* its path; a thread without this is in an unknown container */
#define LABEL_CONTAINER "container"
#define LABEL_POD "pod_uid"
#define LABEL_SYSTEMD_UNIT "systemd_unit"

/* What it says of single samples. */
#define LABEL_FILE "file"           /* a path, a pipe, or a socket's protocol and peer */
#define LABEL_OPERATION "operation" /* what was done to the file: "read", "write", "sync", … */
#define LABEL_LOCK "lock"           /* its symbol, or else its address */
/* How many waits for a lock a sample sums, if several. None of them is that lock's longest. */
#define LABEL_WAITS "waits"

/* The set of these labels, in whatever order. It sorts LABELS, and ignores their `parent`. */
uint32_t labels_intern(struct profile *profile, struct label *labels, size_t count);
/* One row of a set that labels_intern once made, as when it is copied. */
uint32_t labels_intern_row(struct profile *profile, struct label label);

/* The label of SET that has this key, or NULL. Valid until the next set is added. */
const struct label *labels_find(const struct profile *profile, uint32_t set, const char *key);

/* How much labels say of where a task belongs. */
enum belonging { BELONGING_UNKNOWN, IN_CGROUP, IN_UNIT, IN_CONTAINER };

/* The row of SET that says most of that, or 0. */
uint32_t labels_find_owner(const struct profile *profile, uint32_t set);
enum belonging labels_belonging(const struct profile *profile, uint32_t set);

/* LABEL points at each label of SET in turn. */
#define labels_for_each(label_, profile, set)                                                      \
    for (const struct label *(label_) = &(profile)->labels.items[set];                             \
         (label_) != (profile)->labels.items;                                                      \
         (label_) = &(profile)->labels.items[(label_)->parent])
