#include "capture/event/switches.h"

#include "base/os/file.h"
#include "capture/target/system.h"
#include "ingest/procfs.h"

#include <errno.h>

enum { PEEKS_PER_POLL = 64, PEEKED_STACK = 128 << 10 };
/* With many cgroups or threads the roll is called less often, to stay within a hundredth of a CPU.
 */
enum { ROLL_CALL_INTERVAL = 100 * MILLISECOND, ROLL_CALL_REST = 100 };
enum { STACK_POINTER = THIS_MACHINE == EM_X86_64 ? 7 : 31 }; /* by DWARF's numbering */

void switches_deinit(struct switches *switches)
{
    map_deinit(&switches->sleepers);
    map_deinit(&switches->members);
}

struct error *switches_open(struct capture *capture, struct source *source)
{
    struct perf_event_attr attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.exclude_kernel = attr.context_switch = 1;
    capture->poll_interval = PEEK_INTERVAL;
    return open_events(capture, (struct perf_request){attr, ON_TARGET, &capture->sample_rings},
                       source);
}

static struct error *begin_wait(struct switches *switches, struct capture *capture,
                                struct source *source, const struct record *record,
                                enum wait_reason reason)
{
    if (reason != WAIT_FOR_CPU) {
        uint64_t *began = map_insert(&switches->sleepers, pack_pair(record->pid, record->tid));
        TRY_ALLOC(began);
        *began = MAX(*began, record->time);
    }
    return source_push_note(capture, source, record, WAIT_BEGINS, reason);
}

struct error *switches_find_waiting(struct switches *switches, struct capture *capture,
                                    struct source *source)
{
    struct target *target = &capture->target;
    if (target->kind == TARGET_CGROUP) {
        TRY(target_list_cgroup_threads(target, &target->threads, &(bool){0}));
    } else if (target->kind == TARGET_SYSTEM) {
        TRY(target_list(target));
        vector_for_each (pid, &target->processes)
            TRY(list_threads(*pid, &target->threads));
    }
    vector_for_each (tid, &target->threads) {
        struct task_status status;
        if (!read_task_status(*tid, &status) || task_is_dead(&status))
            continue;
        /* Dated back, so that any switch since then comes later and corrects it. */
        struct record record = {
            .time = capture->time, .pid = status.pid, .tid = *tid, .cpu = CPU_UNKNOWN};
        if (status.state == 'R')
            TRY(source_push_note(capture, source, &record, WAIT_RUNNING, 0));
        else
            TRY(begin_wait(switches, capture, source, &record, WAIT_ASLEEP));
    }
    return NULL;
}

struct error *switches_observe(struct switches *switches, struct capture *capture,
                               struct source *source, const struct perf_record *decoded)
{
    const struct record *record = &decoded->record;
    /* Where a thread goes after it has left the chosen CPUs is not known. */
    bool leaves = decoded->kind == PERF_KIND_SWITCH && decoded->details.switch_out;
    if (!record->tid || record->tid > INT32_MAX)
        return NULL;
    if (leaves && capture->options->cpus.count)
        return source_push_note(capture, source, record, WAIT_TASK_ENDS, 0);
    if (leaves)
        return begin_wait(switches, capture, source, record,
                          decoded->details.preempted ? WAIT_FOR_CPU : WAIT_ASLEEP);
    if (decoded->kind == PERF_KIND_SWITCH) {
        uint64_t task = pack_pair(record->pid, record->tid);
        const uint64_t *began = map_find(&switches->sleepers, task);
        if (began && *began < record->time)
            map_remove(&switches->sleepers, task);
        return source_push_note(capture, source, record, WAIT_ENDS, 0);
    }
    if (decoded->kind != PERF_KIND_RECORD)
        return NULL;
    if (record->type == RECORD_NAME && record->name.exec) {
        TRY(source_push_note(capture, source, record, WAIT_REPLACED, 0));
        /* An exec is reported even of other threads' children, and on other CPUs. */
        bool followed =
            capture->target.follows_children && has_number(&capture->target.cpus, record->cpu);
        return followed ? source_push_note(capture, source, record, WAIT_RUNNING, 0) : NULL;
    }
    return record->type == RECORD_EXIT
               ? source_push_note(capture, source, record, WAIT_TASK_ENDS, 0)
               : NULL;
}

static bool read_registers(struct switches *switches, uint32_t tid,
                           struct user_registers *registers)
{
    cleanup_buffer struct buffer text = {0};
    cleanup(error_destroy_pointer) struct error *error =
        read_file(task_path(tid, "syscall").text, 4096, &text);
    switches->refused |= error && (error->number == EPERM || error->number == EACCES);
    *registers = (struct user_registers){.valid = 1U << STACK_POINTER};
    return proc_parse_syscall(buffer_string(&text), &registers->values[STACK_POINTER],
                              &registers->pc);
}

static struct error *peek(struct switches *switches, struct capture *capture, struct source *source,
                          uint64_t task, uint64_t began)
{
    struct user_registers registers;
    struct record record = {
        .type = RECORD_SAMPLE,
        .pid = (uint32_t)(task >> 32),
        .tid = (uint32_t)task,
        .cpu = CPU_UNKNOWN,
        .sample = {.registers = &registers,
                   .role = (uint32_t)source->index + 1,
                   .detail = {WAIT_PEEKED, began}},
    };
    if (!read_registers(switches, record.tid, &registers))
        return NULL;
    fetch_stack(capture, record.tid, registers.values[STACK_POINTER], PEEKED_STACK, &record.sample);
    record.sample.stack_cut = record.sample.stack_size == PEEKED_STACK;
    /* It counts only if the same sleep is still going on at this time. */
    record.time = capture_now(capture);
    return ingest_push(capture->ingest, &record);
}

struct error *switches_peek(struct switches *switches, struct capture *capture,
                            struct source *source)
{
    struct map_slot chosen[PEEKS_PER_POLL];
    size_t count = 0, position = 0;
    for (const struct map_slot *slot;
         count < PEEKS_PER_POLL && (slot = map_next(&switches->sleepers, &position));)
        chosen[count++] = *slot;
    for (size_t i = 0; i < count; i++) {
        map_remove(&switches->sleepers, chosen[i].key);
        TRY(peek(switches, capture, source, chosen[i].key, chosen[i].value));
    }
    return NULL;
}

struct error *switches_call_roll(struct switches *switches, struct capture *capture, size_t count,
                                 uint64_t *time)
{
    *time = 0;
    if (capture->time < switches->next_roll_call)
        return NULL;
    uint64_t began = capture_now(capture), used = clock_read(CLOCK_THREAD_CPUTIME_ID);
    cleanup_vector u32_vector tids = {0};
    bool whole = true;
    if (capture->target.kind == TARGET_CGROUP)
        TRY(target_list_cgroup_threads(&capture->target, &tids, &whole));
    map_deinit(&switches->members);
    vector_for_each (tid, &tids)
        TRY_ALLOC(map_set(&switches->members, *tid, 0));
    used = clock_read(CLOCK_THREAD_CPUTIME_ID) - used + count * MICROSECOND;
    switches->next_roll_call = began + MAX((uint64_t)ROLL_CALL_INTERVAL, used * ROLL_CALL_REST);
    *time = whole ? began : 0;
    return NULL;
}

bool switches_is_present(const struct switches *switches, const struct capture *capture,
                         uint32_t tid)
{
    return capture->target.kind == TARGET_CGROUP ? map_find(&switches->members, tid) != NULL
                                                 : procfs_task_exists(tid);
}

void switches_explain(const struct switches *switches, struct capture *capture,
                      struct source *source)
{
    set_problem(capture, source, "approximate", "use sudo, or see `wick doctor`",
                "without eBPF, %s is approximate: the times are measured, but %s; wakers are "
                "unknown, and the wait for a CPU after a wake-up counts as sleep",
                source->name,
                switches->refused ? "wick may not read the stacks of sleeping threads "
                                    "(kernel.yama.ptrace_scope)"
                                  : "the stacks of brief sleeps and of preemptions are sampled");
}
