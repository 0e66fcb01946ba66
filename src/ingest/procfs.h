/* What /proc says of a running process. A process that has gone is no error: it gives nothing. */
#pragma once

#include "base/error.h"
#include "ingest/record.h"

struct record_sink {
    struct error *(*take)(void *context, const struct record *record);
    void *context;
};

/* A RECORD_NAME for each thread, the main one first, and RECORD_ARGUMENTS. */
must_check struct error *procfs_read_tasks(uint32_t pid, uint64_t time, struct record_sink sink);
/* A RECORD_MAP for each executable mapping. */
must_check struct error *procfs_read_mappings(uint32_t pid, uint64_t time, struct record_sink sink);

/* 0 if it is not known. */
uint32_t procfs_parent(uint32_t pid);
/* The pid by which a process knows itself, in its own namespace. */
uint32_t procfs_inner_pid(uint32_t pid);
bool procfs_task_exists(uint32_t tid);
