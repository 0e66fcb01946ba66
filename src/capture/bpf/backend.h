/* What the eBPF back end offers beyond a struct backend_type. */
#pragma once

#include "capture/backend.h"
#include "capture/bpf/programs.h"

/*
 * To report its own mappings, each new thread must inherit an event for each CPU. With more CPUs
 * than this that takes it too long, so whole CPUs report, and wick drops what is not the target's.
 */
enum { MOST_INHERITED_EVENTS = 4 };

/* BACKEND must be of the type bpf_backend. */
struct programs *programs_of(struct backend *backend);
