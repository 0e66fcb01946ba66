/* Reading what /proc says of tasks. One that has gone is no error: it gives false, or nothing. */
#pragma once

#include "base/error.h"
#include "base/os/proc_text.h"
#include "base/vector.h"

/* Appends the entries of a folder that are numbers. */
must_check struct error *list_numbers(const char *folder, u32_vector *numbers);
must_check struct error *list_threads(uint32_t pid, u32_vector *tids);

bool read_task_status(uint32_t tid, struct task_status *status);
bool read_task_stat(uint32_t tid, enum stat_field field, uint64_t *value);
