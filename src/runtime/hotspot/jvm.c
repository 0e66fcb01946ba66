#include "runtime/hotspot/jvm.h"

#include "base/clock.h"
#include "base/os/proc.h"

#define RETRY_INTERVAL (20 * MILLISECOND)
/* Up to JDK 17 a thread of its own frees code, after two passes over all stacks. */
#define SWEPT_SPAN (50 * MILLISECOND)
/* Shenandoah does not count its concurrent collections. */
#define COLLECTED_SPAN SECOND
#define SPAN_AFTER_EXIT (2 * SECOND)
#define YOUTH (2 * SECOND)
#define REUSE_MEMORY (10 * SECOND)

enum { REUSE_MARGIN = 4 };

static uint64_t now_of(const struct jvm *jvm)
{
    return clock_now() - jvm->common.clock_offset;
}

/* Whether it began so shortly before the sample that its collections are likely to be later. */
static bool is_young(const struct jvm *jvm)
{
    uint64_t ticks, since_sample = jvm->read_time - jvm->time;
    return read_task_stat(jvm->common.pid, STAT_START_TICKS, &ticks) &&
           clock_read(CLOCK_BOOTTIME) - ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK)) <
               since_sample + YOUTH;
}

/* The count of full collections, which unload classes at once, follows that of all. */
static void count_collections(struct jvm *jvm)
{
    uint32_t counts[2];
    bool is_first = !jvm->java_heap;
    if (is_first && !(jvm->java_heap = read_word(jvm->memory, jvm->layout.java_heap)))
        return;
    jvm->is_gone = !jvm->memory->fetch(jvm->memory, jvm->java_heap + jvm->layout.collections,
                                       counts, sizeof(counts));
    if (jvm->is_gone || (counts[0] == jvm->collections && counts[1] == jvm->full_collections))
        return;
    jvm->collection_time = now_of(jvm);
    if (counts[1] != jvm->full_collections && (!is_first || is_young(jvm)))
        jvm->unsettled_until = jvm->collection_time;
    jvm->collections = counts[0];
    jvm->full_collections = counts[1];
}

bool jvm_begin(struct jvm *jvm, uint64_t time)
{
    jvm->time = time;
    if (likely(jvm->has_layout && time <= jvm->read_time))
        return true;
    if (!jvm->memory && (jvm->memory = malloc(sizeof(*jvm->memory))))
        memory_open(jvm->memory, jvm->common.pid);
    if (!jvm->memory || time < jvm->next_try)
        return false;
    jvm->file = (const struct hotspot_file *)jvm->common.file;
    jvm->read_time = MAX(now_of(jvm), time);
    memory_forget(jvm->memory);
    if (!jvm->has_layout)
        jvm->has_layout =
            hotspot_read_layout(jvm->file, jvm->common.bias, jvm->memory, &jvm->layout);
    if (jvm->has_layout)
        count_collections(jvm);
    else
        jvm->next_try = jvm->read_time + RETRY_INTERVAL;
    return jvm->has_layout;
}

/* A time so short that nothing is likely to be freed and replaced in it, by what has been seen. */
static uint64_t safe_span(const struct jvm *jvm)
{
    bool reuses = jvm->reuse_time && jvm->read_time - jvm->reuse_time < REUSE_MEMORY;
    return reuses ? jvm->quickest_reuse / REUSE_MARGIN : UINT64_MAX;
}

void jvm_note_reuse(struct jvm *jvm, uint64_t used)
{
    uint64_t interval = jvm->read_time - MIN(used, jvm->read_time);
    if (interval < SECOND)
        jvm->unsettled_until = MAX(jvm->unsettled_until, jvm->read_time);
    if (interval / REUSE_MARGIN / 2 <= safe_span(jvm)) {
        jvm->quickest_reuse =
            safe_span(jvm) == UINT64_MAX ? interval : MIN(interval, jvm->quickest_reuse);
        jvm->reuse_time = jvm->read_time;
    }
}

struct lifetime lifetime_start(struct jvm *jvm, bool outlasts_collections)
{
    count_collections(jvm);
    uint64_t since = jvm->read_time - MIN(safe_span(jvm), jvm->read_time);
    since = MAX(since, jvm->unsettled_until);
    if (outlasts_collections)
        since = MIN(since, jvm->collection_time);
    return (struct lifetime){since, jvm->time, jvm->time, jvm->read_time, outlasts_collections};
}

bool lifetime_covers(const struct jvm *jvm, struct lifetime *lifetime)
{
    if (jvm->time > lifetime->read) {
        /* What was in use after a collection began is not freed by that one. */
        uint64_t span = jvm->is_gone                                 ? SPAN_AFTER_EXIT
                        : lifetime->used_then < jvm->collection_time ? 0
                        : lifetime->outlasts_collections             ? COLLECTED_SPAN
                                                                     : SWEPT_SPAN;
        if (jvm->time - lifetime->read > MIN(span, safe_span(jvm)))
            return false;
    }
    lifetime->used = jvm->time;
    return true;
}

void lifetime_extend(const struct jvm *jvm, struct lifetime *lifetime)
{
    lifetime->used = lifetime->used_then = jvm->time;
    lifetime->read = jvm->read_time;
}

void *jvm_allocate(struct jvm *jvm, size_t size)
{
    if (size > MOST_JVM_BYTES || jvm->bytes + size > (size_t)2 * MOST_JVM_BYTES)
        return NULL;
    jvm->bytes += size;
    return malloc(size);
}

uint32_t jvm_intern(const struct jvm *jvm, const char *module, const struct frame *frames,
                    size_t count)
{
    struct profile *profile = jvm->common.profile;
    const struct module row = {profile_intern_string(profile, module), FRAME_JIT};
    return profile_intern_named(profile, profile_intern_module(profile, &row), frames, count);
}

uint32_t jvm_location(const struct jvm *jvm, const char *module, const char *name, uint8_t flags)
{
    const struct frame frame = {profile_intern_string(jvm->common.profile, name), .kind = FRAME_JIT,
                                .flags = flags};
    return jvm_intern(jvm, module, &frame, 1);
}
