#include "capture/files/file_labels.h"

#include "capture/bpf/kernel/shared.h"
#include "model/labels.h"

enum { MOST_CACHED_SETS = 1 << 16 };

static const char *const operations[TRANSFER_COUNT] = {
    [TRANSFER_READ] = "read",
    [TRANSFER_RECEIVE] = "read",
    [TRANSFER_RECEIVE_FROM] = "read",
    [TRANSFER_RECEIVE_MESSAGE] = "read",
    [TRANSFER_RECEIVE_MESSAGES] = "read",
    [TRANSFER_WRITE] = "write",
    [TRANSFER_SEND_TO] = "write",
    [TRANSFER_SEND_MESSAGE] = "write",
    [TRANSFER_SEND_MESSAGES] = "write",
    [TRANSFER_SENDFILE] = "copy",
    [TRANSFER_SPLICE] = "copy",
    [TRANSFER_SYNC] = "sync",
    [TRANSFER_SYNC_MAPPING] = "sync",
    [TRANSFER_SYNC_ALL] = "sync",
    [TRANSFER_SYNC_FILE_SYSTEM] = "syncfs",
};

void file_labels_init(struct file_labels *labels, struct profile *profile)
{
    labels->profile = profile;
    file_table_init(&labels->files);
}

void file_labels_deinit(struct file_labels *labels)
{
    file_table_deinit(&labels->files);
    heavy_files_deinit(&labels->heavy);
    map_deinit(&labels->sets);
    buffer_deinit(&labels->name);
}

/* Each container has its own /tmp and its own localhost. False if the name is not known. */
static bool append_name(struct file_labels *labels, uint64_t key, uint32_t thread_labels)
{
    const struct named_file *file = file_table_find(&labels->files, key);
    buffer_append_string(&labels->name, file ? file->name : key ? "[unknown file]" : "[no file]");
    const struct label *container =
        file && file->is_foreign ? labels_find(labels->profile, thread_labels, LABEL_CONTAINER)
                                 : NULL;
    if (container)
        buffer_printf(&labels->name, " (in %s)", profile_string(labels->profile, container->text));
    return file || !key;
}

static bool name_call(struct file_labels *labels, const struct transfer_message *call,
                      uint32_t thread_labels)
{
    buffer_clear(&labels->name);
    if (call->kind == TRANSFER_SYNC_ALL || call->kind == TRANSFER_RING) {
        buffer_append_string(&labels->name,
                             call->kind == TRANSFER_RING ? "[io_uring]" : "[all files]");
        return true;
    }
    bool is_known = append_name(labels, call->files[0], thread_labels);
    if (call->kind != TRANSFER_SENDFILE && call->kind != TRANSFER_SPLICE)
        return is_known;
    buffer_append_string(&labels->name, " -> ");
    return append_name(labels, call->files[1], thread_labels) && is_known;
}

static uint32_t intern_set(struct profile *profile, const char *name, const char *operation)
{
    struct label set[2] = {{.key = profile_intern_string(profile, LABEL_FILE),
                            .text = profile_intern_string(profile, name)},
                           {.key = profile_intern_string(profile, LABEL_OPERATION),
                            .text = profile_intern_string(profile, operation)}};
    return labels_intern(profile, set, operation ? 2 : 1);
}

struct error *file_labels_of(struct file_labels *labels, const struct transfer_message *call,
                             uint32_t thread, uint64_t time, uint32_t *set)
{
    struct profile *profile = labels->profile;
    if (labels->epoch != profile->epoch || labels->sets.count >= MOST_CACHED_SETS)
        map_deinit(&labels->sets);
    labels->epoch = profile->epoch;
    file_table_advance(&labels->files, time);
    double score = heavy_files_count(&labels->heavy, time, call);
    uint32_t thread_labels = profile->threads.items[thread].labels;
    uint64_t key =
        hash_pair(hash_pair(call->files[0], call->files[1]), pack_pair(call->kind, thread_labels));
    const uint64_t *cached = map_find(&labels->sets, key);
    if (cached) {
        *set = (uint32_t)*cached;
        return NULL;
    }
    bool is_known = name_call(labels, call, thread_labels), is_named = true;
    TRY(buffer_check(&labels->name));
    const char *name = buffer_string(&labels->name);
    if (call->files[0] || call->files[1])
        TRY(heavy_files_choose(&labels->heavy, hash_bytes(name, labels->name.length), score,
                               &is_named));
    *set = intern_set(profile, is_named ? name : "[other files]", operations[call->kind]);
    TRY_ALLOC(!is_known || !is_named || map_set(&labels->sets, key, *set));
    return NULL;
}
