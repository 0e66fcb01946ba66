/* Why the kernel has refused something, so that the remedy given is one that works. */
#pragma once

#include "base/cause.h"

#include <linux/capability.h>

/* Whether root, or a file's capabilities, could have this CAP_ constant here. */
bool can_be_granted(int capability);
/*
 * For the refusal of something that CAPABILITY allows. It is FOR_USER only where becoming root
 * would help: root itself lacks a capability because of its container.
 */
enum cause cause_of_refusal(int capability, enum cause for_user);

/* Whether lockdown keeps even root from the kernel's memory, and so from eBPF and tracefs. */
bool kernel_is_locked_down(void);
/* "the kernel is in lockdown…, which forbids WHAT" */
makes_error struct error *lockdown_refusal(const char *what);

/* Why /proc refused a sleeping thread's registers with this errno; NULL if it has just exited. */
const char *describe_ptrace_refusal(uint32_t tid, int number);
