/* How a user gets what the kernel withholds. Each fills the fix and the command of a finding. */
#pragma once

#include "capture/doctor/diagnosis.h"

#define CAPABILITY(number) (UINT64_C(1) << (number))

/* Sets kernel.NAME. */
void remedy_by_setting(struct finding *finding, const char *name, long long value);
/* WANTED has a bit for each capability. They come from sudo, setcap, or a container's options. */
void remedy_by_capabilities(struct finding *finding, uint64_t wanted);
/* Raises RLIMIT_MEMLOCK or RLIMIT_NOFILE for the calling shell. */
void remedy_by_limit(struct finding *finding, int resource, uint64_t wanted);
/* For a system call that fails although capabilities and settings allow it. */
void remedy_for_policy(struct finding *finding);
