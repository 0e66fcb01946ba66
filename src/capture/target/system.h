/* What /proc and /sys say of this machine, this process and others. */
#pragma once

#include "base/buffer.h"
#include "base/number.h"
#include "base/os/proc.h"
#include "ingest/record.h"

#include <elf.h>

#ifdef __x86_64__
#define THIS_MACHINE EM_X86_64
#else
#define THIS_MACHINE EM_AARCH64
#endif

must_check struct error *list_online_cpus(u32_vector *cpus);
bool has_number(const u32_vector *numbers, uint32_t number);

/* A main thread may be dead while others run on. */
static inline bool task_is_dead(const struct task_status *status)
{
    return status->state == 'Z' || status->state == 'X';
}

static inline bool process_has_exited(const struct task_status *status)
{
    return task_is_dead(status) && status->threads <= 1;
}

/* /proc/TID/NAME */
struct short_text task_path(uint32_t tid, const char *name);
/* Whether this process is refused a look at another's mappings. */
bool mappings_are_hidden(uint32_t pid);
/* Whether a process runs a program that the kernel shields from its user, such as a set-user-ID
 * one. */
bool runs_with_privileges(uint32_t pid);
/* Fills SAMPLE's stack from the memory of a thread that is asleep, by way of ROOM. */
void fetch_stack(uint32_t tid, uint64_t address, size_t size, struct buffer *room,
                 struct sample_record *sample);
/* The number after the first "KEY" that starts a line of a small file. */
bool read_keyed_number(const char *path, const char *key, int base, uint64_t *value);
/* /proc/sys/kernel/NAME, or OTHERWISE. */
long long kernel_setting(const char *name, long long otherwise);

bool kernel_is_at_least(unsigned major, unsigned minor);

/* Whether this process has a CAP_ constant in effect, in the first user namespace. */
bool has_capability(int capability);
/* The inode number of this process's pid namespace, or 0 if it is the first. */
uint32_t inner_pid_namespace(void);
bool in_user_namespace(void);
/* Whether /proc is mounted, and numbers processes as this one's pid namespace does. */
bool proc_is_ours(void);
/* How far a time namespace has moved this process's monotonic clock from the kernel's. */
uint64_t monotonic_offset(void);

/* Raises the soft limit on descriptors to the hard one. False if it is there already. */
bool raise_descriptor_limit(void);
/* Sees to it that COUNT more descriptors can be opened, raising the soft limit if need be. */
must_check struct error *reserve_descriptors(size_t count);
/* The path of the running program, quoted for a shell. */
void append_own_path(struct buffer *text);
