#include "model/event.h"

#include "base/search/sorted.h"

#include <math.h>

bool is_memory_event(const char *name)
{
    static const char *const names[] = {"alloc", "leaks", "heap"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (starts_with(name, names[i]))
            return !name[strlen(names[i])] || string_equal(name + strlen(names[i]), "-count");
    return false;
}

size_t event_search(const struct event *event, uint64_t time)
{
    return count_leading(event->count, i, event->times[i] < time);
}

void event_clear(struct event *event)
{
    event->count = 0;
    event->total = 0;
    event->unsorted = false;
    event->barrier = 0;
    event->revision++;
}

void event_forget_times(struct event *event)
{
    event->flags &= ~(unsigned)EVENT_TIMED;
    for (size_t i = 0; i < event->count; i++)
        event->times[i] = 0;
}

/* Applies the macro STATEMENT to each column. */
#define FOR_EACH_COLUMN(event, STATEMENT)                                                          \
    do {                                                                                           \
        STATEMENT((event)->times);                                                                 \
        STATEMENT((event)->weights);                                                               \
        STATEMENT((event)->stacks);                                                                \
        STATEMENT((event)->threads);                                                               \
        STATEMENT((event)->cpus);                                                                  \
        if ((event)->labels)                                                                       \
            STATEMENT((event)->labels);                                                            \
        if ((event)->wakers)                                                                       \
            STATEMENT((event)->wakers);                                                            \
    } while (0)

void event_drop_front(struct event *event, size_t count)
{
    if (!count)
        return;
    for (size_t i = 0; i < count; i++)
        event->total -= event->weights[i];
    event->count -= count;
    event->expired += count;
    event->barrier -= MIN(count, event->barrier);
#define SHIFT(column) memmove(column, (column) + count, event->count * sizeof(*(column)))
    FOR_EACH_COLUMN(event, SHIFT);
}

bool event_reserve(struct event *event, size_t count)
{
    if (count <= event->capacity)
        return true;
    size_t capacity = 0;
    bool grown = true;
#define GROW(column)                                                                               \
    (capacity = event->capacity,                                                                   \
     grown = grown && array_grow(&(column), &capacity, count, sizeof(*(column))))
    FOR_EACH_COLUMN(event, GROW);
    if (grown)
        event->capacity = capacity;
    return grown;
}

bool event_add_column(struct event *event, uint32_t **column)
{
    *column = calloc(MAX(event->capacity, 1), sizeof(**column));
    return *column != NULL;
}

struct event event_without_samples(const struct event *event)
{
    struct event copy = *event;
    copy.count = copy.capacity = copy.barrier = copy.total = 0;
    copy.unsorted = false;
#define FORGET(column) (column) = NULL
    FOR_EACH_COLUMN(&copy, FORGET);
    return copy;
}

struct sort_key {
    uint64_t time;
    size_t index;
};

static int compare_keys(const void *a, const void *b)
{
    const struct sort_key *left = a, *right = b;
    return left->time != right->time ? COMPARE(left->time, right->time)
                                     : COMPARE(left->index, right->index);
}

static void reorder(void *column, size_t size, const struct sort_key *keys, size_t count,
                    char *scratch)
{
    for (size_t i = 0; i < count; i++)
        memcpy(scratch + i * size, (char *)column + keys[i].index * size, size);
    memcpy(column, scratch, count * size);
}

/* Where the disorder starts: in a live profile only the last few samples need to move. */
static size_t sorted_prefix(const struct event *event)
{
    size_t run = 1;
    while (run < event->count && event->times[run - 1] <= event->times[run])
        run++;
    uint64_t earliest = UINT64_MAX;
    for (size_t i = run; i < event->count; i++)
        earliest = MIN(earliest, event->times[i]);
    while (run && event->times[run - 1] > earliest)
        run--;
    return run;
}

bool event_sort(struct event *event)
{
    size_t first = event->unsorted && event->count ? sorted_prefix(event) : event->count;
    bool held_back = first < event->barrier && event->barrier < event->count;
    if (held_back)
        first = event->barrier;
    size_t count = event->count - first;
    if (count) {
        cleanup_free struct sort_key *keys = calloc(count, sizeof(*keys));
        cleanup_free void *scratch = calloc(count, sizeof(uint64_t));
        if (!keys || !scratch)
            return false;
        for (size_t i = 0; i < count; i++)
            keys[i] = (struct sort_key){event->times[first + i], i};
        sort_array(keys, count, sizeof(*keys), compare_keys);
#define REORDER(column) reorder((column) + first, sizeof(*(column)), keys, count, scratch)
        FOR_EACH_COLUMN(event, REORDER);
    }
    event->unsorted = held_back;
    return true;
}

void event_deinit(struct event *event)
{
    FOR_EACH_COLUMN(event, free);
}

uint64_t nanoseconds_in(const char *unit)
{
    static const char *const times[] = {UNIT_NANOSECONDS, "microseconds", "milliseconds",
                                        "seconds"};
    for (unsigned i = 0; i < ARRAY_SIZE(times); i++)
        if (string_equal(unit, times[i]))
            return power_of_ten(3 * i);
    return 0;
}

struct short_text format_weight(double weight, const char *unit, unsigned scale)
{
    double value = weight / (double)power_of_ten(scale);
    if (nanoseconds_in(unit))
        return format_duration(value * (double)nanoseconds_in(unit));
    if (string_equal(unit, UNIT_BYTES))
        return format_bytes(value);

    struct short_text result;
    double size = fabs(value);
    bool singular =
        size == 1 && (string_equal(unit, UNIT_SAMPLES) || string_equal(unit, UNIT_BLOCKS) ||
                      string_equal(unit, UNIT_EVENTS));
    /* pprof's "count" is no word to put after a number. */
    int unit_length = string_equal(unit, "count") ? 0 : (int)MIN(strlen(unit), 30) - singular;
    const char *space = unit_length ? " " : "";
    if (size < 0x1p64 && (size >= 1000 || size == floor(size)))
        snprintf(result.text, sizeof(result.text), "%s%s%s%.*s", value < 0 ? "-" : "",
                 format_count((uint64_t)round(size)).text, space, unit_length, unit);
    else
        snprintf(result.text, sizeof(result.text), "%.6g%s%.*s", value, space, unit_length, unit);
    return result;
}
