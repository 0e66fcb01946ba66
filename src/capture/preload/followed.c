#include "capture/preload/followed.h"

#include "base/cause.h"
#include "base/clock.h"

#define EXITED (UINT64_C(1) << 32)
#define LOADING_TIME SECOND

void followed_deinit(struct followed *followed)
{
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&followed->processes, &position));)
        free(map_value_pointer(slot->value));
    map_deinit(&followed->processes);
    map_deinit(&followed->threads);
    vector_deinit(&followed->exits);
    vector_deinit(&followed->older_exits);
}

static struct error *report_unseen(struct followed *followed, struct followed_process *process)
{
    if (process->has_library || process->is_reported)
        return NULL;
    process->is_reported = true;
    if (!followed->unseen_programs++)
        memcpy(followed->first_unseen, process->name, COMM_SIZE);
    cleanup_buffer struct buffer others = {0};
    if (followed->unseen_programs > 1)
        buffer_printf(&others, " and %s more", format_count(followed->unseen_programs - 1).text);
    return add_incident(followed->recording, "not preloaded", remedy_for(CAUSE_NO_BPF),
                        "%s%s ran without wick's library, so %s lacks what was allocated there. A "
                        "program that is static, privileged, sandboxed or built with a sanitizer "
                        "can't load it, nor can those that it starts",
                        followed->first_unseen, buffer_string(&others), followed->event);
}

static struct error *end_thread(struct followed *followed, uint32_t tid)
{
    uint64_t *owner = map_find(&followed->threads, tid);
    if (!owner || *owner & EXITED)
        return NULL;
    struct followed_process *process = map_get_pointer(&followed->processes, *owner);
    *owner |= EXITED;
    TRY_ALLOC(vector_push(&followed->exits, tid));
    if (!process || !process->threads || --process->threads)
        return NULL;
    process->last_tid = tid;
    return report_unseen(followed, process);
}

/* An exec ends the other threads, and the one that called it loses its tid without a record. */
static struct error *end_other_threads(struct followed *followed, uint32_t pid)
{
    size_t position = 0;
    for (struct map_slot *slot; (slot = map_next(&followed->threads, &position));) {
        if (slot->value != pid || slot->key == pid)
            continue;
        slot->value |= EXITED;
        TRY_ALLOC(vector_push(&followed->exits, (uint32_t)slot->key));
    }
    return NULL;
}

static struct error *begin_process(struct followed *followed, uint32_t pid,
                                   struct followed_process start)
{
    struct followed_process *process = map_get_pointer(&followed->processes, pid);
    const uint64_t *leader = map_find(&followed->threads, pid);
    if (process && process->threads > (leader && *leader == pid))
        TRY(end_other_threads(followed, pid));
    if (!process) {
        cleanup_free struct followed_process *created = malloc(sizeof(*created));
        TRY_ALLOC(created && map_set_pointer(&followed->processes, pid, created));
        process = TAKE(created);
    }
    *process = start;
    process->threads = 1;
    TRY_ALLOC(map_set(&followed->threads, pid, pid));
    return NULL;
}

static struct error *take_exec(struct followed *followed, const struct record *record)
{
    const struct followed_process *before = map_get_pointer(&followed->processes, record->pid);
    struct followed_process start = {.began = record->time,
                                     .had_library = before && before->has_library};
    snprintf(start.name, sizeof(start.name), "%s", record->name.text);
    return begin_process(followed, record->pid, start);
}

static struct error *take_fork(struct followed *followed, const struct record *record)
{
    struct followed_process *parent =
        map_get_pointer(&followed->processes, record->fork.parent_pid);
    if (!parent)
        return NULL;
    if (record->pid != record->tid) {
        parent->threads++;
        TRY_ALLOC(map_set(&followed->threads, record->tid, record->pid));
        return NULL;
    }
    struct followed_process start = *parent;
    start.is_forked = start.is_reported = true;
    start.had_library = false;
    start.began = record->time;
    start.polled_since = parent->polled_since ? record->time : 0;
    return begin_process(followed, record->pid, start);
}

static struct error *take_mapping(struct followed *followed, const struct record *record)
{
    struct followed_process *process = map_get_pointer(&followed->processes, record->pid);
    if (!process)
        return NULL;
    process->has_library |= host_is_library(followed->host, &record->map);
    if (!ingest_maps_polled_runtime(followed->recording->ingest))
        return NULL;
    process->polled_since = record->time;
    followed->host->channel->need_not_stand[record->pid % PROCESS_SLOTS] = 0;
    return NULL;
}

struct error *followed_observe(struct followed *followed, const struct record *record)
{
    if (record->type == RECORD_NAME && record->name.exec)
        return take_exec(followed, record);
    if (record->type == RECORD_FORK)
        return take_fork(followed, record);
    if (record->type == RECORD_EXIT)
        return end_thread(followed, record->tid);
    return record->type == RECORD_MAP ? take_mapping(followed, record) : NULL;
}

struct followed_process *followed_find(const struct followed *followed, uint32_t pid, uint32_t tid,
                                       bool *has_exited)
{
    const uint64_t *owner = map_find(&followed->threads, tid);
    struct followed_process *process =
        owner && (uint32_t)*owner == pid ? map_get_pointer(&followed->processes, pid) : NULL;
    *has_exited = process && (*owner & EXITED || !process->has_library);
    return process && (process->has_library || process->had_library) ? process : NULL;
}

static void forget_thread(struct followed *followed, uint32_t tid)
{
    const uint64_t *owner = map_find(&followed->threads, tid);
    if (!owner || !(*owner & EXITED))
        return;
    uint32_t pid = (uint32_t)*owner;
    map_remove(&followed->threads, tid);
    /* It may have been killed while it was writing. */
    for (size_t i = 0; i < LANES; i++) {
        struct lane *lane = &followed->host->channel->lanes[i];
        if (lane->owner == tid)
            lane->owner = 0;
    }
    /* The last of its threads to exit is the last to be forgotten. */
    struct followed_process *process = map_get_pointer(&followed->processes, pid);
    if (process && !process->threads && process->last_tid == tid) {
        map_remove(&followed->processes, pid);
        free(process);
    }
}

void followed_sweep(struct followed *followed)
{
    vector_for_each (tid, &followed->older_exits)
        forget_thread(followed, *tid);
    u32_vector emptied = followed->older_exits;
    emptied.count = 0;
    followed->older_exits = followed->exits;
    followed->exits = emptied;
}

struct error *followed_report(struct followed *followed)
{
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&followed->processes, &position));) {
        struct followed_process *process = map_value_pointer(slot->value);
        if (process->began + LOADING_TIME < followed->recording->time)
            TRY(report_unseen(followed, process));
    }
    return NULL;
}
