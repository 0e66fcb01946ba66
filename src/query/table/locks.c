#include "query/table/locks.h"

#include "model/labels.h"
#include "runtime/runtime.h"

/* A thread's last row. */
struct last_wait {
    uint32_t lock;
    uint64_t end, length;
};

struct tally {
    const struct view *view;
    lock_rows *rows;
    struct map rows_by_name;      /* one more than an index */
    struct map releasers;         /* by a waker's stack: a function's name */
    struct map released;          /* by row and function: nanoseconds */
    struct last_wait *last_waits; /* by thread */
};

static void tally_deinit(struct tally *tally)
{
    map_deinit(&tally->rows_by_name);
    map_deinit(&tally->releasers);
    map_deinit(&tally->released);
    free(tally->last_waits);
}

bool view_has_locks(const struct view *view)
{
    return string_equal(view->event->name, "lock") &&
           (view->event->labels || event_holds_waits(view->event)) &&
           string_equal(view->event->unit, UNIT_NANOSECONDS) && !view->event->scale;
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !starts_with(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

/* Whether a function is part of how locks work, rather than one that uses them. */
static bool implements_locks(const char *module, const char *name)
{
    static const char *const modules[] = {"libc.so",   "libc-2.", "libpthread", "ld-musl",
                                          "libstdc++", "libc++",  "libstd-",    NULL};
    static const char *const names[] = {"pthread_",
                                        "lll_",
                                        "futex",
                                        "syscall",
                                        "GI_",
                                        "gthread_",
                                        "glibcxx_rwlock_",
                                        "libcpp_",
                                        "std::",
                                        "core::",
                                        "parking_lot",
                                        "lock_api::",
                                        "java.util.concurrent.locks.",
                                        "jdk.internal.misc.Unsafe.",
                                        "java.lang.System$",
                                        "mtx_unlock",
                                        "cnd_",
                                        "uv_cond_",
                                        NULL};
    static const char *const in_musl[] = {"__wake", "__unlock", "__unlockfile", "unlock_requeue"};
    for (size_t i = 0; i < ARRAY_SIZE(in_musl); i++)
        if (string_equal(name, in_musl[i]))
            return true;
    /* A library's own wrapper, such as uv_mutex_unlock. */
    if (strcasestr(name, "unlock") && (strcasestr(name, "mutex") || strcasestr(name, "rwlock")))
        return true;
    return starts_with_any(module, modules) || starts_with_any(name + strspn(name, "_<&"), names);
}

/* The JVM implements Java's locks, and is itself the user of its own mutexes. */
static bool implements_jvm_lock(const char *module, const char *name, bool is_of_java)
{
    return string_equal(module, "libjvm.so") &&
           (is_of_java || strstr(name, "Mutex") || strstr(name, "Monitor"));
}

/* The name of the function nearest the leaf that uses the lock, or 0. */
static uint32_t find_releaser(const struct profile *profile, uint32_t leaf, bool is_of_java)
{
    for (uint32_t stack = leaf; stack; stack = profile->stacks.items[stack].parent) {
        const struct location *location =
            &profile->locations.items[profile->stacks.items[stack].location];
        const char *module = profile_module_name(profile, location->module);
        const struct frame *frames = &profile->frames.items[location->first_frame];
        /* Without names, a static program's own functions can't be told from its C library's. */
        if (stack == leaf && location->frame_count && frames[0].flags & FRAME_UNNAMED &&
            !implements_locks(module, ""))
            return 0;
        /* What was inlined into a C library's function is that library's too, whatever its name. */
        if (location->frame_count && frames[0].kind != FRAME_JIT &&
            strstr(profile_string(profile, frames[0].name), "pthread_"))
            continue;
        for (size_t i = location->frame_count; i--;) {
            const char *name = profile_string(profile, frames[i].name);
            if (frame_kind_is_code(frames[i].kind) && !implements_locks(module, name) &&
                !implements_jvm_lock(module, name, is_of_java) &&
                !runtime_is_dispatch(module, name, &frames[i]))
                return frames[i].name;
        }
    }
    return 0;
}

static struct error *add_release(struct tally *tally, size_t index, const struct sample *sample)
{
    const struct profile *profile = tally->view->profile;
    struct lock_row *row = &tally->rows->items[index];
    bool is_of_java = strncasecmp(row->name, "[java", strlen("[java")) == 0;
    uint64_t *name = map_insert(&tally->releasers, pack_pair(is_of_java, sample->waker));
    TRY_ALLOC(name);
    *name = *name ?: find_releaser(profile, sample->waker, is_of_java);
    if (!*name)
        return NULL;
    uint64_t *released = map_insert(&tally->released, pack_pair((uint32_t)index, (uint32_t)*name));
    TRY_ALLOC(released);
    *released += sample->weight;
    if (*released > row->released) {
        row->released = *released;
        row->releaser = profile_string(profile, (uint32_t)*name);
    }
    return NULL;
}

/* A row that starts where its thread's last one ended is more of the same wait. */
static void count_wait(struct tally *tally, uint32_t index, const struct sample *sample)
{
    struct lock_row *row = &tally->rows->items[index];
    const struct label *sum = labels_find(tally->view->profile, sample->labels, LABEL_WAITS);
    if (sum) {
        row->count += (uint64_t)CLAMP(sum->number, 1, INT32_MAX);
        return;
    }
    struct last_wait *last = &tally->last_waits[sample->thread];
    bool goes_on =
        last->length && last->lock == index && last->end == sample->time - sample->weight;
    *last = (struct last_wait){index, sample->time, sample->weight + (goes_on ? last->length : 0)};
    row->count += !goes_on;
    row->longest = MAX(row->longest, last->length);
}

static struct error *add_sample(struct tally *tally, const struct sample *sample)
{
    const struct view *view = tally->view;
    const struct label *lock = labels_find(view->profile, sample->labels, LABEL_LOCK);
    if (!lock || !lock->text)
        return NULL;
    uint64_t *number = map_insert(&tally->rows_by_name, lock->text);
    TRY_ALLOC(number);
    if (!*number) {
        TRY_ALLOC(
            vector_push(tally->rows, (struct lock_row){profile_string(view->profile, lock->text)}));
        *number = tally->rows->count;
    }
    uint32_t index = (uint32_t)*number - 1;
    tally->rows->items[index].total += sample->weight;
    if ((view->event->flags & (EVENT_TIMED | EVENT_AGGREGATED)) == EVENT_TIMED)
        count_wait(tally, index, sample);
    return sample->waker ? add_release(tally, index, sample) : NULL;
}

static int compare_rows(const void *first, const void *second)
{
    const struct lock_row *a = first, *b = second;
    return COMPARE(b->total, a->total) ?: strcmp(a->name, b->name);
}

struct error *view_lock_rows(const struct view *view, lock_rows *rows)
{
    cleanup(tally_deinit) struct tally tally = {view, rows};
    TRY_ALLOC(tally.last_waits = calloc(view->profile->threads.count, sizeof(*tally.last_waits)));
    for (size_t i = view->slice.begin; i < view->slice.end; i++) {
        struct sample sample;
        if (view->sample_nodes[i] != VIEW_DROPPED && slice_sample(&view->slice, i, &sample) &&
            sample.weight)
            TRY(add_sample(&tally, &sample));
    }
    vector_sort(rows, compare_rows);
    return NULL;
}
