#include "symbol/jit/jit_clock.h"

#include "base/clock.h"
#include "base/os/file.h"
#include "base/os/proc.h"

#include <inttypes.h>

/* How late a process may map its jitdump after stamping it, and how coarse its start time is. */
#define SLACK (50 * MILLISECOND)
/* A header that is stamped less than this before the first record is on the same clock. */
#define HEADER_LEAD (3600 * SECOND)
#define LEAST_CALIBRATION (2 * MILLISECOND)

static uint64_t monotonic_offset(const char *process)
{
    char path[48];
    snprintf(path, sizeof(path), "/proc/%s/timens_offsets", process);
    cleanup_buffer struct buffer text = {0};
    error_destroy(read_file(path, 4096, &text));
    return proc_parse_monotonic_offset(buffer_string(&text));
}

void jit_clock_observe(struct jit_clock *clock, uint32_t pid)
{
    char process[16];
    uint64_t ticks;
    snprintf(process, sizeof(process), "%" PRIu32, pid);
    uint64_t shift = monotonic_offset("self") - monotonic_offset(process);
    if (!read_task_stat(pid, STAT_START_TICKS, &ticks))
        return;
    uint64_t age = clock_read(CLOCK_BOOTTIME) - ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    uint64_t now = clock_now();
    clock->process_start = now - MIN(age, now);
    clock->namespace_shift = shift;
}

static uint64_t read_counter(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    uint64_t count;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(count));
    return count;
#endif
}

/* Of a few tries, the one that was least disturbed. */
static struct counter_reading take_reading(void)
{
    struct counter_reading best = {0};
    uint64_t shortest = UINT64_MAX;
    for (int i = 0; i < 4; i++) {
        uint64_t before = clock_now(), count = read_counter(), spent = clock_now() - before;
        if (spent < shortest)
            best = (struct counter_reading){count, before + spent / 2};
        shortest = MIN(shortest, spent);
    }
    return best;
}

void jit_clock_calibrate(struct jit_clock *clock)
{
    if (clock->kind != JIT_CLOCK_COUNTER)
        return;
    if (!clock->first.time) {
        clock->first = take_reading();
        nanosleep(&(struct timespec){.tv_nsec = LEAST_CALIBRATION}, NULL);
    }
    clock->latest = take_reading();
}

static uint64_t time_of_count(const struct jit_clock *clock, uint64_t count)
{
    double period = (double)(clock->latest.time - clock->first.time) /
                    (double)MAX(clock->latest.count - clock->first.count, 1);
    double time =
        (double)clock->latest.time - (double)(int64_t)(clock->latest.count - count) * period;
    return (uint64_t)CLAMP(time, 0, 0x1p63);
}

struct jit_time jit_clock_convert(const struct jit_clock *clock, uint64_t timestamp)
{
    if (clock->kind == JIT_CLOCK_UNKNOWN)
        return JIT_TIME_UNKNOWN;
    uint64_t time = clock->kind == JIT_CLOCK_COUNTER ? time_of_count(clock, timestamp)
                                                     : timestamp + clock->shift;
    return (struct jit_time){time, time, clock->kind == JIT_CLOCK_ESTIMATED ? UINT64_MAX : time};
}

static bool fits_lifetime(const struct jit_clock *clock, uint64_t first)
{
    uint64_t time = jit_clock_convert(clock, first).likely;
    return time <= clock_now() + MILLISECOND && time + SLACK >= clock->process_start;
}

static void decide_live(struct jit_clock *clock, bool is_counter, uint64_t first)
{
    uint64_t now = clock_now();
    const uint64_t shifts[] = {clock->namespace_shift,
                               now - clock_read(CLOCK_MONOTONIC_RAW) + clock->namespace_shift,
                               now - clock_read(CLOCK_BOOTTIME), now - clock_read(CLOCK_REALTIME)};
    clock->kind = is_counter ? JIT_CLOCK_COUNTER : JIT_CLOCK_SHIFTED;
    jit_clock_calibrate(clock);
    for (size_t i = 0; i < ARRAY_SIZE(shifts); i++) {
        clock->shift = shifts[i];
        if (fits_lifetime(clock, first))
            return;
    }
    clock->kind = JIT_CLOCK_UNKNOWN;
}

/* A process maps its jitdump as it writes the header, and mostly writes a record straight away. */
static void decide_stored(struct jit_clock *clock, bool is_counter, uint64_t header, uint64_t first)
{
    uint64_t mapped = clock->mapped_time;
    bool has_header = header && first - header < HEADER_LEAD;
    clock->kind = is_counter ? JIT_CLOCK_UNKNOWN : JIT_CLOCK_SHIFTED;
    if (is_counter || !mapped ||
        (has_header ? DISTANCE(header, mapped) < SLACK : first + SLACK - mapped < SECOND))
        return;
    clock->kind = has_header ? JIT_CLOCK_SHIFTED : JIT_CLOCK_ESTIMATED;
    clock->shift = mapped - (has_header ? header : first);
}

void jit_clock_decide(struct jit_clock *clock, bool is_counter, uint64_t header, uint64_t first)
{
    clock->shift = 0;
    if (clock->live)
        decide_live(clock, is_counter, first);
    else
        decide_stored(clock, is_counter, header, first);
}
