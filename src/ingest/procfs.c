#include "ingest/procfs.h"

#include "base/os/file.h"
#include "base/os/proc.h"
#include "model/event.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>

enum { MAPS_LIMIT = 256 << 20, SMALL_LIMIT = 1 << 20, ARGUMENTS_LIMIT = 32768 };

struct proc_path {
    char text[64];
};

static struct proc_path task_path(uint32_t pid, uint32_t tid, const char *name)
{
    struct proc_path path;
    snprintf(path.text, sizeof(path.text), "/proc/%" PRIu32 "/task/%" PRIu32 "/%s", pid, tid, name);
    return path;
}

static bool read_task_file(uint32_t pid, uint32_t tid, const char *name, size_t limit,
                           struct buffer *contents)
{
    buffer_clear(contents);
    struct error *error = read_file(task_path(pid, tid, name).text, limit, contents);
    bool failed = error != NULL;
    error_destroy(error);
    return !failed && contents->length;
}

/* The main thread comes first. */
static bool list_main_and_threads(uint32_t pid, u32_vector *tids)
{
    cleanup_vector u32_vector listed = {0};
    error_destroy(list_threads(pid, &listed));
    bool stored = vector_push(tids, pid);
    vector_for_each (tid, &listed)
        stored &= *tid == pid || vector_push(tids, *tid);
    return stored;
}

static struct error *read_arguments(struct record record, struct record_sink sink)
{
    cleanup_free char *text = malloc(ARGUMENTS_LIMIT);
    TRY_ALLOC(text);
    cleanup_close int fd =
        open(task_path(record.pid, record.pid, "cmdline").text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, ARGUMENTS_LIMIT);
    if (size <= 0)
        return NULL;
    record.type = RECORD_ARGUMENTS;
    record.tid = record.pid;
    record.arguments.text = text;
    record.arguments.size = (size_t)size;
    return sink.take(sink.context, &record);
}

struct error *procfs_read_tasks(uint32_t pid, uint64_t time, struct record_sink sink)
{
    cleanup_vector u32_vector tids = {0};
    cleanup_buffer struct buffer name = {0};
    struct record record = {.type = RECORD_NAME, .time = time, .pid = pid, .cpu = CPU_UNKNOWN};
    TRY_ALLOC(list_main_and_threads(pid, &tids));
    vector_for_each (tid, &tids) {
        if (!read_task_file(pid, *tid, "comm", SMALL_LIMIT, &name))
            continue;
        name.length--; /* the newline */
        record.tid = *tid;
        record.name.text = buffer_string(&name);
        TRY(sink.take(sink.context, &record));
    }
    return read_arguments(record, sink);
}

struct error *procfs_read_mappings(uint32_t pid, uint64_t time, struct record_sink sink)
{
    cleanup_buffer struct buffer maps = {0};
    cleanup_vector u32_vector tids = {0};
    /* A main thread that has exited before the others shows no mappings. */
    bool found = read_task_file(pid, pid, "maps", MAPS_LIMIT, &maps);
    TRY_ALLOC(found || list_main_and_threads(pid, &tids));
    if (tids.count > 1)
        found = read_task_file(pid, *vector_last(&tids), "maps", MAPS_LIMIT, &maps);
    if (!found)
        return NULL;
    cleanup_free char *text = buffer_take_string(&maps);
    TRY_ALLOC(text);
    struct record record = {
        .type = RECORD_MAP, .time = time, .pid = pid, .tid = pid, .cpu = CPU_UNKNOWN};
    struct proc_mapping mapping;
    for (char *rest = text; proc_next_mapping(&rest, &mapping);) {
        record.map = (struct map_record){.start = mapping.start,
                                         .length = mapping.length,
                                         .offset = mapping.offset,
                                         .device = mapping.device,
                                         .inode = mapping.inode,
                                         .path = mapping.path};
        TRY(sink.take(sink.context, &record));
    }
    return NULL;
}

uint32_t procfs_parent(uint32_t pid)
{
    struct task_status status;
    return read_task_status(pid, &status) ? status.parent : 0;
}

uint32_t procfs_inner_pid(uint32_t pid)
{
    struct task_status status;
    return read_task_status(pid, &status) && status.inner_pid ? status.inner_pid : pid;
}

bool procfs_task_exists(uint32_t tid)
{
    return tid <= INT32_MAX && (sched_getscheduler((pid_t)tid) >= 0 || errno != ESRCH);
}
