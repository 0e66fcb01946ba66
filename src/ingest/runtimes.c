#include "ingest/runtimes.h"

#include "base/cause.h"
#include "base/clock.h"
#include "base/number.h"

/* Gaps are worth reading about from one stack in a hundred, and more than a few. */
enum { MOST_VERSIONS = 32, LEAST_GAPS = 5, LEAST_PERCENT = 1 };

#define REMINDER_INTERVAL (100 * MILLISECOND)

void runtimes_deinit(struct runtimes *runtimes)
{
    vector_deinit(&runtimes->tallies);
    vector_deinit(&runtimes->stack.frames);
    buffer_deinit(&runtimes->snapshot);
    free(runtimes->memory);
}

/* False unless the mapping is of a runtime's code. Its first page may begin with other bytes. */
static bool find_bias(const struct map_record *map, const struct mapped_file *file, uint64_t *bias)
{
    uint64_t address, middle = map->length / 2;
    if (!file || !file->runtime ||
        !object_offset_to_address(file->object, map->offset + middle, &address))
        return false;
    *bias = map->start + middle - address;
    return true;
}

static struct error *announce(const struct ingest_listener *listener,
                              const struct runtime_process *process, uint64_t time, bool replaces)
{
    const struct runtime_type *type = process->file->type;
    if (!listener->runtime || !process->file->supported || !type->describe)
        return NULL;
    cleanup_buffer struct buffer value = {0};
    type->describe(process, time, &value);
    TRY(buffer_check(&value));
    listener->runtime(listener->context,
                      &(struct runtime_notice){process->pid, type->map_name, value.data, replaces});
    return NULL;
}

struct error *runtimes_remind(const struct ingest_listener *listener, struct process *process,
                              uint64_t time)
{
    if (!process || !process->runtime || time < process->next_reminder)
        return NULL;
    process->next_reminder = time + REMINDER_INTERVAL;
    return announce(listener, process->runtime, time, false);
}

struct error *runtimes_fork(const struct ingest_listener *listener, struct process *child,
                            uint64_t time)
{
    bool will_exec = child && child->runtime && child->runtime->file->type->forks_only_to_exec;
    return will_exec ? NULL : runtimes_remind(listener, child, time);
}

struct error *runtimes_announce(const struct ingest_listener *listener, const struct record *record,
                                struct mapped_file *file)
{
    struct runtime_process process = {file ? file->runtime : NULL, record->pid};
    if (!find_bias(&record->map, file, &process.bias))
        return NULL;
    if (listener->idle_threads && process.file->supported && process.file->type->idle_threads)
        listener->idle_threads(listener->context, record->pid, process.file->type->idle_threads);
    return announce(listener, &process, record->time, true);
}

struct error *runtimes_map(struct task_set *tasks, struct process *process,
                           const struct record *record, struct mapped_file *file)
{
    uint64_t bias;
    if (!find_bias(&record->map, file, &bias) ||
        (process->runtime_file == file &&
         (process->runtime->bias == bias || file->runtime->type->maps_itself_again)))
        return NULL;
    /* A program that embeds a second runtime is still shown in its first. */
    if (process->runtime && process->runtime->file->type != file->runtime->type)
        return NULL;
    return process_set_runtime(tasks, process, file, bias);
}

struct error *runtimes_poll(struct runtimes *runtimes, const struct process *process,
                            struct record *record)
{
    struct sample_record *sample = &record->sample;
    struct runtime_process *runtime = process ? process->runtime : NULL;
    if (!runtime || !runtime->file->supported || !runtime->file->type->poll || !sample->stack_size)
        return NULL;
    if (!runtimes->memory)
        TRY_ALLOC(runtimes->memory = calloc(1, sizeof(*runtimes->memory)));
    memory_renew(runtimes->memory, record->tid);
    buffer_clear(&runtimes->snapshot);
    TRY(runtime->file->type->poll(runtime, runtimes->memory, record->time, sample->stack_address,
                                  &runtimes->snapshot));
    sample->snapshot.bytes = runtimes->snapshot.data;
    sample->snapshot.size = runtimes->snapshot.length;
    return buffer_check(&runtimes->snapshot);
}

static struct error *count(struct runtimes *runtimes, const struct runtime_file *file, bool polled)
{
    struct runtime_tally *tally = NULL;
    vector_for_each (known, &runtimes->tallies)
        if (string_equal(known->version, file->version))
            tally = known;
    if (!tally && runtimes->tallies.count == MOST_VERSIONS)
        return NULL;
    if (!tally) {
        TRY_ALLOC(vector_push(&runtimes->tallies,
                              (struct runtime_tally){"", file->supported, file->type->gap_remedy}));
        tally = vector_last(&runtimes->tallies);
        memcpy(tally->version, file->version, sizeof(tally->version));
    }
    tally->now.samples++;
    tally->now.gaps += runtimes->stack.has_gap || !runtimes->stack.frames.count;
    tally->now.polled += polled;
    return NULL;
}

struct error *runtimes_find_frames(struct runtimes *runtimes, const struct process *process,
                                   const struct record *record,
                                   const struct unwind_request *request,
                                   const struct unwind_result *native)
{
    struct script_stack *stack = &runtimes->stack;
    stack->frames.count = 0;
    stack->in_runtime = stack->has_gap = false;
    if (!process->runtime)
        return NULL;
    const struct runtime_file *file = process->runtime->file;
    const struct runtime_sample sample = {record->time, native, record->sample.snapshot,
                                          record->tid, request};
    TRY(file->type->find_frames(process->runtime, &sample, stack));
    if (stack->in_runtime && file->supported && file->type->idle_threads)
        runtimes->last_late_read = record->time;
    return stack->in_runtime ? count(runtimes, file, file->type->poll && sample.snapshot.is_late)
                             : NULL;
}

/* Appends what is wrong, and gives the remedy; or NULL if all is well. */
static const char *explain(const struct runtime_tally *tally, struct buffer *what)
{
    const struct runtime_counts *counts = &tally->now;
    if (!counts->samples)
        return NULL;
    if (!tally->supported) {
        buffer_printf(what, "wick can't read %s, so %s of the samples show only its native frames",
                      tally->version, format_count(counts->samples).text);
        return "run a version that docs/runtimes.md lists, or use a newer wick";
    }
    if (counts->polled)
        buffer_printf(what,
                      "the functions of %s were read by polling, a moment after each sample, so "
                      "their shares and lines are approximate",
                      tally->version);
    if (counts->gaps >= LEAST_GAPS && counts->gaps * 100 >= counts->samples * LEAST_PERCENT)
        buffer_printf(what, "%s%s of the stacks in %s lack some or all of the program's functions",
                      counts->polled ? "; " : "",
                      format_share((double)counts->gaps, (double)counts->samples).text,
                      tally->version);
    if (counts->polled)
        return remedy_for(CAUSE_NO_BPF);
    if (what->length && tally->gap_remedy)
        return tally->gap_remedy;
    return what->length ? "record longer runs, on a less busy machine, since a process's first "
                          "moments and memory that is swapped out can't be read; nor can the "
                          "outer frames of a recursion that is thousands deep"
                        : NULL;
}

struct error *runtimes_report(const struct runtimes *runtimes, struct profile *profile)
{
    cleanup_buffer struct buffer what = {0}, versions = {0};
    vector_for_each (tally, &runtimes->tallies) {
        char key[sizeof(tally->version) + 16];
        snprintf(key, sizeof(key), "runtime:%s", tally->version);
        buffer_clear(&what);
        const char *fix = explain(tally, &what);
        profile_set_problem(profile, key, fix ? buffer_string(&what) : NULL, fix);
        buffer_printf(&versions, "%s%s", versions.length ? ", " : "", tally->version);
    }
    if (versions.length)
        profile_set_attribute(profile, ATTRIBUTE_RUNTIMES, buffer_string(&versions));
    TRY(buffer_check(&versions));
    return buffer_check(&what);
}

static void move_counts(struct runtime_counts *to, struct runtime_counts *from)
{
    to->samples += from->samples;
    to->gaps += from->gaps;
    to->polled += from->polled;
    *from = (struct runtime_counts){0};
}

void runtimes_begin_interval(struct runtimes *runtimes)
{
    vector_for_each (tally, &runtimes->tallies)
        move_counts(&tally->earlier, &tally->now);
}

void runtimes_join_intervals(struct runtimes *runtimes)
{
    vector_for_each (tally, &runtimes->tallies)
        move_counts(&tally->now, &tally->earlier);
}
