/* The walk of walk.h as wick itself runs it: on a process's memory, or on its program's file. */
#pragma once

#include "runtime/python/codes.h"

/* See `poll` in runtime/runtime.h. */
must_check struct error *python_poll(struct python_codes *codes,
                                     const struct runtime_process *process, struct memory *memory,
                                     uint64_t time, uint64_t sp, struct buffer *snapshot);

/*
 * Takes a struct python_code from eBPF. That can't read a page which the process has not touched,
 * as happens with the names of the modules that are built in: those come from the file.
 */
must_check struct error *python_learn(struct python_codes *codes,
                                      const struct runtime_process *process, uint64_t time,
                                      const void *bytes, size_t size);

struct python_target python_target_of(const struct runtime_process *process, uint64_t salt);
