/*
 * Since Linux 6.11 on x86-64, a function whose return is probed returns through a system call,
 * uretprobe. At first the target's seccomp filter judged that call, and one that did not know it
 * killed the target. Linux 6.14 lets it pass. Both changes have been carried into older kernels, so
 * this asks the kernel instead of reading its version.
 */
#pragma once

#include <stdbool.h>

/* False also if that can't be found out. It forks a short process. */
bool return_probes_are_safe(void);
