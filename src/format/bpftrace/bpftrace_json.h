/*
 * The output of `bpftrace -f json`: one object a line. A map's keys and a printf's text are what
 * the text form prints, as strings.
 *
 *     {"type": "map", "data": {"@": {"\n    read+16\n    main+8\n,bash": 12}}}
 */
#pragma once

#include "format/bpftrace/bpftrace_entry.h"
#include "format/bpftrace/bpftrace_printed.h"

bool bpftrace_is_json(struct span line);
must_check struct error *bpftrace_take_json(struct bpftrace_entry *entry,
                                            struct bpftrace_printed *printed, struct span line);
