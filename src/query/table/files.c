#include "query/table/files.h"

#include "model/labels.h"
#include "query/groups.h"

const char *const file_operations[FILE_OPERATION_COUNT] = {"read", "write", "copy", "sync"};

static int compare_rows(const void *first, const void *second)
{
    const struct file_row *a = first, *b = second;
    return COMPARE(b->total, a->total) ?: strcmp(a->name, b->name);
}

/* POSITIONS is by a name's string: one more than the index of its row. */
static struct error *add_set(const struct profile *profile, uint32_t set, uint64_t weight,
                             struct map *positions, file_rows *rows)
{
    const struct label *file = labels_find(profile, set, LABEL_FILE);
    const struct label *operation = labels_find(profile, set, LABEL_OPERATION);
    uint32_t name = file ? file->text : 0;
    uint64_t *position = map_insert(positions, name);
    TRY_ALLOC(position);
    if (!*position) {
        struct file_row row = {name ? profile_string(profile, name) : NO_FILE_NAME};
        TRY_ALLOC(vector_push(rows, row));
        *position = rows->count;
    }
    struct file_row *row = &rows->items[*position - 1];
    row->total += weight;
    /* A prefix will do, so that syncfs is a sync. */
    for (size_t i = 0; operation && i < FILE_OPERATION_COUNT; i++)
        if (starts_with(profile_string(profile, operation->text), file_operations[i]))
            row->by_operation[i] += weight;
    return NULL;
}

struct error *view_file_rows(const struct view *view, file_rows *rows)
{
    const struct profile *profile = view->profile;
    cleanup_free uint64_t *by_set = calloc(profile->labels.count, sizeof(*by_set));
    cleanup(map_deinit) struct map positions = {0};
    TRY_ALLOC(by_set);
    uint64_t weight;
    for (size_t i = view->slice.begin; i < view->slice.end; i++)
        if (view_weighs(view, i, &weight))
            by_set[event_labels(view->event, i)] += weight;
    for (uint32_t set = 0; set < profile->labels.count; set++)
        if (by_set[set])
            TRY(add_set(profile, set, by_set[set], &positions, rows));
    if (rows->count)
        qsort(rows->items, rows->count, sizeof(*rows->items), compare_rows);
    return NULL;
}
