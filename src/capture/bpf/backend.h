/* For the event types that have eBPF programs of their own. */
#pragma once

#include "capture/backend.h"
#include "capture/bpf/programs.h"

/* BACKEND must be of the type bpf_backend. */
struct programs *programs_of(struct backend *backend);
