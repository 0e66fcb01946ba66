/* perf's software and hardware events, by name. */
#pragma once

#include "base/buffer.h"

/* The names of those that this machine has, with commas between them. */
void append_available_counters(struct buffer *text);
bool has_hardware_counters(void);
const char *nearest_counter(const char *name);
