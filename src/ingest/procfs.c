#include "ingest/procfs.h"

#include "base/file.h"
#include "base/vector.h"
#include "model/event.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/sysmacros.h>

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
static bool list_threads(uint32_t pid, u32_vector *tids)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task", pid);
    DIR *directory = opendir(path);
    if (!directory)
        return true;
    bool stored = vector_push(tids, pid);
    for (struct dirent *entry; stored && (entry = readdir(directory));) {
        uint32_t tid = (uint32_t)strtoul(entry->d_name, NULL, 10);
        stored = !tid || tid == pid || vector_push(tids, tid);
    }
    closedir(directory);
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
    TRY_ALLOC(list_threads(pid, &tids));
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

/* "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". False unless it is executable. */
static bool parse_mapping(char *line, struct map_record *map)
{
    char *rest;
    *map = (struct map_record){.start = strtoull(line, &rest, 16)};
    if (*rest != '-')
        return false;
    map->length = strtoull(rest + 1, &rest, 16) - map->start;
    if (strnlen(rest, 6) < 6 || rest[3] != 'x')
        return false;
    map->offset = strtoull(rest + 6, &rest, 16);
    unsigned major_number = (unsigned)strtoul(rest, &rest, 16);
    if (*rest != ':')
        return false;
    map->device = makedev(major_number, (unsigned)strtoul(rest + 1, &rest, 16));
    map->inode = strtoull(rest, &rest, 10);
    map->path = rest + strspn(rest, " ");
    return true;
}

struct error *procfs_read_mappings(uint32_t pid, uint64_t time, struct record_sink sink)
{
    cleanup_buffer struct buffer maps = {0};
    cleanup_vector u32_vector tids = {0};
    /* A main thread that has exited before the others shows no mappings. */
    bool found = read_task_file(pid, pid, "maps", MAPS_LIMIT, &maps);
    TRY_ALLOC(found || list_threads(pid, &tids));
    if (tids.count > 1)
        found = read_task_file(pid, *vector_last(&tids), "maps", MAPS_LIMIT, &maps);
    if (!found)
        return NULL;
    cleanup_free char *text = buffer_take_string(&maps);
    TRY_ALLOC(text);
    struct record record = {
        .type = RECORD_MAP, .time = time, .pid = pid, .tid = pid, .cpu = CPU_UNKNOWN};
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (parse_mapping(line, &record.map))
            TRY(sink.take(sink.context, &record));
    return NULL;
}

/* The last number on the line of the process's status that starts with KEY, or 0. */
static uint32_t status_number(uint32_t pid, const char *key)
{
    cleanup_buffer struct buffer status = {0};
    if (!read_task_file(pid, pid, "status", SMALL_LIMIT, &status))
        return 0;
    const char *line = strstr(buffer_string(&status), key);
    const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;
    return tab ? (uint32_t)strtoul(tab, NULL, 10) : 0;
}

uint32_t procfs_parent(uint32_t pid)
{
    return status_number(pid, "\nPPid:");
}

uint32_t procfs_inner_pid(uint32_t pid)
{
    uint32_t inner = status_number(pid, "\nNStgid:");
    return inner ? inner : pid;
}

bool procfs_task_exists(uint32_t tid)
{
    return tid <= INT32_MAX && (sched_getscheduler((pid_t)tid) >= 0 || errno != ESRCH);
}
