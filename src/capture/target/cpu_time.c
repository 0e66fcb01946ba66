#include "capture/target/cpu_time.h"

#include "base/clock.h"
#include "base/os/file.h"
#include "capture/target/system.h"

#include <limits.h>

static uint64_t tick_length(void)
{
    return SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
}

/* Idle time is measured, while the other columns of /proc/stat are themselves sampled. */
static uint64_t busy_time_of_cpus(const struct target *target)
{
    cleanup_buffer struct buffer contents = {0};
    error_destroy(read_file("/proc/stat", INT_MAX, &contents));
    uint64_t busy = 0, now = clock_now(), idle;
    uint32_t cpu;
    for (const char *rest = buffer_string(&contents); proc_next_cpu(&rest, &cpu, &idle);)
        if (has_number(&target->cpus, cpu))
            busy += now - idle * tick_length();
    return busy;
}

void cpu_time_start(struct cpu_time *self, const struct target *target)
{
    if (target->kind == TARGET_SYSTEM)
        self->busy_before = busy_time_of_cpus(target);
}

void cpu_time_deinit(struct cpu_time *self)
{
    vector_deinit(&self->processes);
}

/* A child's time moves to its parent's account when it is waited for, so nothing counts twice. */
static uint64_t accounted_time(struct cpu_time *self, const struct target *target)
{
    enum stat_field last =
        target->follows_children ? STAT_CHILDREN_SYSTEM_TICKS : STAT_SYSTEM_TICKS;
    uint64_t sum = 0, ticks;
    size_t kept = 0;
    vector_for_each (pid, &self->processes) {
        cleanup_buffer struct buffer text = {0};
        error_destroy(read_file(task_path(*pid, "stat").text, INT_MAX, &text));
        for (enum stat_field field = STAT_USER_TICKS; field <= last; field++)
            sum += proc_parse_stat(buffer_string(&text), field, &ticks) ? ticks : 0;
        if (text.length)
            self->processes.items[kept++] = *pid;
    }
    self->processes.count = kept;
    return sum * tick_length();
}

struct error *cpu_time_watch_processes(struct cpu_time *self, const struct target *target)
{
    if (target->kind != TARGET_RUNNING || target->options->tids.count ||
        target->options->cpus.count)
        return NULL;
    vector_for_each (pid, &target->processes)
        TRY_ALLOC(vector_push(&self->processes, *pid));
    self->accounted_before = accounted_time(self, target);
    return NULL;
}

void cpu_time_compare(struct cpu_time *self, const struct target *target, uint64_t counted)
{
    enum { ROUNDING_TICKS = 4 };
    uint64_t accounted = accounted_time(self, target);
    uint64_t explained = self->accounted_before + counted + ROUNDING_TICKS * tick_length();
    if (accounted > explained + self->uncounted)
        self->uncounted = accounted - explained;
}

uint64_t cpu_time_used(const struct cpu_time *self, const struct target *target, uint64_t counted)
{
    if (target->kind == TARGET_COMMAND)
        return MAX(counted, target->child.cpu_time);
    if (target->kind != TARGET_SYSTEM)
        return counted + self->uncounted;
    uint64_t busy = busy_time_of_cpus(target) - self->busy_before;
    return busy > INT64_MAX ? 0 : busy;
}
