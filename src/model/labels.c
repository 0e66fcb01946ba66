#include "model/labels.h"

#include "base/input_limits.h"

/* By text rather than by id, so that a set keeps its order in every profile. */
static int compare_labels(const void *first, const void *second, void *profile)
{
    const struct label *a = first, *b = second;
    return strcmp(profile_string(profile, a->key), profile_string(profile, b->key))
               ?: strcmp(profile_string(profile, a->text), profile_string(profile, b->text))
               ?: strcmp(profile_string(profile, a->unit), profile_string(profile, b->unit))
               ?: COMPARE(a->number, b->number);
}

uint32_t labels_intern(struct profile *profile, struct label *labels, size_t count)
{
    if (count > 1)
        qsort_r(labels, count, sizeof(*labels), compare_labels, profile);
    uint32_t set = 0;
    for (size_t i = 0; i < count; i++) {
        labels[i].parent = set;
        set = labels_intern_row(profile, labels[i]);
    }
    return set;
}

uint32_t labels_intern_row(struct profile *profile, struct label label)
{
    _Static_assert(sizeof(label) == 4 * sizeof(uint32_t) + sizeof(int64_t), "no padding");
    uint64_t hash = hash_bytes(&label, sizeof(label));
    id_index_for_each (id, &profile->label_index, hash)
        if (!memcmp(&profile->labels.items[id], &label, sizeof(label)))
            return id;
    size_t count = 1, id = profile->labels.count;
    labels_for_each (other, profile, label.parent)
        count++;
    if (count > LIMIT_LABELS) {
        profile->failure = "a sample has more labels than the limit of 256";
        return 0;
    }
    if (id < UINT32_MAX && vector_push(&profile->labels, label) &&
        id_index_add(&profile->label_index, hash, (uint32_t)id))
        return (uint32_t)id;
    profile->out_of_memory = true;
    return 0;
}

const struct label *labels_find(const struct profile *profile, uint32_t set, const char *key)
{
    labels_for_each (label, profile, set)
        if (string_equal(profile_string(profile, label->key), key))
            return label;
    return NULL;
}

static enum belonging belonging_of(const struct profile *profile, const struct label *label)
{
    const char *key = label->text ? profile_string(profile, label->key) : "";
    return string_equal(key, LABEL_CONTAINER)      ? IN_CONTAINER
           : string_equal(key, LABEL_SYSTEMD_UNIT) ? IN_UNIT
           : string_equal(key, LABEL_CGROUP)       ? IN_CGROUP
                                                   : BELONGING_UNKNOWN;
}

uint32_t labels_find_owner(const struct profile *profile, uint32_t set)
{
    const struct label *best = profile->labels.items;
    labels_for_each (label, profile, set)
        best = belonging_of(profile, label) > belonging_of(profile, best) ? label : best;
    return (uint32_t)(best - profile->labels.items);
}

enum belonging labels_belonging(const struct profile *profile, uint32_t set)
{
    return belonging_of(profile, &profile->labels.items[labels_find_owner(profile, set)]);
}
