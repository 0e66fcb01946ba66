#include "capture/perf/switches.h"

#include "base/os/file.h"
#include "capture/doctor/refusal.h"
#include "ingest/procfs.h"

#include <errno.h>

enum { PEEKS_PER_POLL = 64, PEEKED_STACK = 128 << 10 };
/* With many cgroups or threads the census is rarer, to stay within a hundredth of a CPU. */
enum { CENSUS_INTERVAL = 100 * MILLISECOND, REST_AFTER_CENSUS = 100 };
enum { STACK_POINTER = THIS_MACHINE == EM_X86_64 ? 7 : 31 }; /* by DWARF's numbering */

struct switching_thread {
    uint32_t pid;
    /* An event on a whole CPU also reports the last switches of a thread that has exited. */
    uint64_t exited_at, revived_at;
    uint64_t absent_at; /* the time of the last census, if that did not find it */
};

void switches_deinit(struct switches *switches)
{
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&switches->threads, &position));)
        free(map_value_pointer(slot->value));
    map_deinit(&switches->threads);
    map_deinit(&switches->sleepers);
    buffer_deinit(&switches->stack);
}

/* NULL when memory runs out. */
static struct switching_thread *thread_of(struct switches *switches, const struct record *record)
{
    struct switching_thread *known = map_get_pointer(&switches->threads, record->tid);
    cleanup_free struct switching_thread *added = known ? NULL : calloc(1, sizeof(*added));
    if (added && map_set_pointer(&switches->threads, record->tid, added))
        known = TAKE(added);
    if (known)
        known->pid = record->pid;
    return known;
}

static struct error *send_note(struct switches *switches, const struct record *about,
                               enum message_type type)
{
    return dispatch_note(switches->dispatch, about,
                         (struct message){(uint8_t)type, switches->collector->index});
}

static struct error *begin_wait(struct switches *switches, const struct record *record,
                                enum wait_reason reason)
{
    if (reason != WAIT_FOR_CPU) {
        uint64_t *began = map_insert(&switches->sleepers, pack_pair(record->pid, record->tid));
        TRY_ALLOC(began);
        *began = MAX(*began, record->time);
    }
    return dispatch_note(switches->dispatch, record,
                         (struct message){MESSAGE_WAIT_BEGINS, switches->collector->index,
                                          .wait_begins = {reason, .stack_is_sampled = true}});
}

struct error *switches_start(struct switches *switches)
{
    struct recording *recording = switches->dispatch->recording;
    switches->tells_preemption = kernel_is_at_least(4, 17);
    cleanup_vector u32_vector tids = {0};
    if (target_has_waiting_threads(&recording->target))
        TRY(target_list_threads(&recording->target, &tids, &(bool){0}));
    vector_for_each (tid, &tids) {
        struct task_status status;
        if (!read_task_status(*tid, &status) || task_is_dead(&status))
            continue;
        /* Dated back, so that any switch since then comes later and corrects it. */
        struct record record = {
            .time = recording->time, .pid = status.pid, .tid = *tid, .cpu = CPU_UNKNOWN};
        TRY_ALLOC(thread_of(switches, &record));
        TRY(status.state == 'R' ? send_note(switches, &record, MESSAGE_RUNNING)
                                : begin_wait(switches, &record, WAIT_ASLEEP));
    }
    return NULL;
}

static struct error *end_thread(struct switches *switches, const struct map_slot *slot,
                                uint64_t time)
{
    struct switching_thread *thread = map_value_pointer(slot->value);
    struct record about = {
        .time = time, .pid = thread->pid, .tid = (uint32_t)slot->key, .cpu = CPU_UNKNOWN};
    if (thread->exited_at > thread->revived_at)
        return NULL;
    thread->exited_at = time;
    return send_note(switches, &about, MESSAGE_THREAD_ENDS);
}

/* A thread that calls exec takes the id of the main thread, and no record ends its own. */
static struct error *end_other_threads(struct switches *switches, const struct record *exec)
{
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&switches->threads, &position));) {
        const struct switching_thread *thread = map_value_pointer(slot->value);
        if (thread->pid == exec->pid && slot->key != exec->tid)
            TRY(end_thread(switches, slot, exec->time));
    }
    return NULL;
}

struct error *switches_take_task_record(struct switches *switches, const struct record *record)
{
    const struct target *target = &switches->dispatch->recording->target;
    bool exec = record->type == RECORD_NAME && record->name.exec;
    /* The exec of a set-user-ID program is reported as an exit too. Its mappings then follow. */
    struct switching_thread *mapping =
        record->type == RECORD_MAP ? map_get_pointer(&switches->threads, record->tid) : NULL;
    if (mapping && mapping->exited_at > mapping->revived_at) {
        mapping->revived_at = record->time;
        return has_number(&target->cpus, record->cpu) ? send_note(switches, record, MESSAGE_RUNNING)
                                                      : NULL;
    }
    if (!record->tid || (!exec && record->type != RECORD_FORK && record->type != RECORD_EXIT))
        return NULL;
    struct switching_thread *thread = thread_of(switches, record);
    TRY_ALLOC(thread);
    if (record->type == RECORD_EXIT) {
        thread->exited_at = record->time;
        return send_note(switches, record, MESSAGE_THREAD_ENDS);
    }
    if (exec && thread->exited_at > thread->revived_at)
        TRY(end_other_threads(switches, record));
    thread->revived_at = record->time;
    /* An exec is reported even of other threads' children, and on other CPUs. */
    bool followed = target->follows_threads &&
                    (record->cpu == CPU_UNKNOWN || has_number(&target->cpus, record->cpu));
    return exec && followed ? send_note(switches, record, MESSAGE_RUNNING) : NULL;
}

struct error *switches_take_switch(struct switches *switches, const struct perf_record *decoded)
{
    const struct record *record = &decoded->record;
    if (!record->tid || record->tid > INT32_MAX)
        return NULL;
    const struct switching_thread *thread = thread_of(switches, record);
    TRY_ALLOC(thread);
    if (thread->exited_at && record->time >= thread->exited_at &&
        (thread->revived_at < thread->exited_at || record->time < thread->revived_at))
        return NULL;
    /* Where a thread goes after it has left the chosen CPUs is not known. */
    if (decoded->details.switch_out && switches->dispatch->recording->options->cpus.count)
        return send_note(switches, record, MESSAGE_THREAD_ENDS);
    if (decoded->details.switch_out)
        return begin_wait(switches, record,
                          !switches->tells_preemption  ? WAIT_UNKNOWN
                          : decoded->details.preempted ? WAIT_FOR_CPU
                                                       : WAIT_ASLEEP);
    uint64_t task = pack_pair(record->pid, record->tid);
    const uint64_t *began = map_find(&switches->sleepers, task);
    if (began && *began < record->time)
        map_remove(&switches->sleepers, task);
    return send_note(switches, record, MESSAGE_WAIT_ENDS);
}

struct error *switches_note_gap(struct switches *switches, uint64_t from, uint64_t to,
                                bool loses_switches)
{
    struct message message = {MESSAGE_GAP_BEGINS, switches->collector->index,
                              .gap = {loses_switches}};
    TRY(dispatch_note(switches->dispatch, &(struct record){.time = MIN(from, to)}, message));
    message.type = MESSAGE_GAP_ENDS;
    return dispatch_note(switches->dispatch, &(struct record){.time = to}, message);
}

static bool read_registers(struct switches *switches, uint32_t tid,
                           struct user_registers *registers)
{
    cleanup_buffer struct buffer text = {0};
    cleanup(error_destroy_pointer) struct error *error =
        read_file(task_path(tid, "syscall").text, 4096, &text);
    if (error && (error->number == EPERM || error->number == EACCES) && !switches->refusal)
        switches->refusal = describe_ptrace_refusal(tid, error->number);
    *registers = (struct user_registers){.valid = 1U << STACK_POINTER};
    return proc_parse_syscall(buffer_string(&text), &registers->values[STACK_POINTER],
                              &registers->pc);
}

static struct error *peek(struct switches *switches, uint64_t task, uint64_t began)
{
    struct user_registers registers;
    struct record record = {.type = RECORD_SAMPLE,
                            .pid = (uint32_t)(task >> 32),
                            .tid = (uint32_t)task,
                            .cpu = CPU_UNKNOWN,
                            .sample = {.registers = &registers}};
    if (!read_registers(switches, record.tid, &registers))
        return NULL;
    fetch_stack(record.tid, registers.values[STACK_POINTER], PEEKED_STACK, &switches->stack,
                &record.sample);
    record.sample.stack_cut = record.sample.stack_size == PEEKED_STACK;
    record.time = recording_now(switches->dispatch->recording);
    TRY(ingest_poll_runtime(switches->dispatch->recording->ingest, &record));
    /* It counts only if the same sleep is still going on at this time. */
    record.time = recording_now(switches->dispatch->recording);
    struct message seen = {MESSAGE_WAIT_SEEN, switches->collector->index, .wait_seen = {began}};
    return dispatch_message(switches->dispatch, &record, &seen, false);
}

/* One census may miss a thread as it moves within a cgroup, so it takes two to end it. */
static struct error *end_absent_threads(struct switches *switches, const struct map *members,
                                        uint64_t now)
{
    cleanup_vector u32_vector gone = {0};
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&switches->threads, &position));) {
        struct switching_thread *thread = map_value_pointer(slot->value);
        bool absent =
            members ? !map_find(members, slot->key) : !procfs_task_exists((uint32_t)slot->key);
        if (absent && thread->absent_at) {
            TRY(end_thread(switches, slot, thread->absent_at));
            TRY_ALLOC(vector_push(&gone, (uint32_t)slot->key));
        }
        thread->absent_at = absent ? now : 0;
    }
    vector_for_each (tid, &gone) {
        free(map_get_pointer(&switches->threads, *tid));
        map_remove(&switches->threads, *tid);
    }
    return NULL;
}

/* No record tells that a thread has left a cgroup, and that of an exit may be lost. */
static struct error *take_census(struct switches *switches)
{
    struct recording *recording = switches->dispatch->recording;
    uint64_t now = recording_now(recording), used = clock_read(CLOCK_THREAD_CPUTIME_ID);
    bool by_cgroup = recording->target.kind == TARGET_CGROUP, whole = true;
    cleanup_vector u32_vector tids = {0};
    cleanup(map_deinit) struct map members = {0};
    if (by_cgroup)
        TRY(target_list_threads(&recording->target, &tids, &whole));
    vector_for_each (tid, &tids)
        TRY_ALLOC(map_set(&members, *tid, 0));
    if (whole)
        TRY(end_absent_threads(switches, by_cgroup ? &members : NULL, now));
    used = clock_read(CLOCK_THREAD_CPUTIME_ID) - used;
    /* One that happened to be slow, as the first is, must not put the next off. */
    uint64_t rest = MIN(used, switches->census_cost) * REST_AFTER_CENSUS;
    switches->census_cost = used;
    switches->next_census = now + MAX((uint64_t)CENSUS_INTERVAL, rest);
    return NULL;
}

struct error *switches_poll(struct switches *switches)
{
    struct map_slot chosen[PEEKS_PER_POLL];
    size_t count = 0, position = 0;
    for (const struct map_slot *slot;
         count < PEEKS_PER_POLL && (slot = map_next(&switches->sleepers, &position));)
        chosen[count++] = *slot;
    for (size_t i = 0; i < count; i++) {
        map_remove(&switches->sleepers, chosen[i].key);
        TRY(peek(switches, chosen[i].key, chosen[i].value));
    }
    return switches->dispatch->recording->time < switches->next_census ? NULL
                                                                       : take_census(switches);
}

void switches_explain(const struct switches *switches)
{
    const char *name = switches->collector->name;
    set_problem(switches->dispatch->recording, "approximate", name, remedy_for(CAUSE_NO_BPF),
                "without eBPF, %s is approximate: the times are measured, but %s%s%s; wakers are "
                "unknown, and the wait for a CPU after a wake-up counts as sleep",
                name,
                switches->refusal ? "wick may not read the stacks of sleeping threads ("
                                  : "the stacks of brief sleeps and of preemptions are sampled",
                switches->refusal ?: "", switches->refusal ? ")" : "");
}
