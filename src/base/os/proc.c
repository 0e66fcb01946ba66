#include "base/os/proc.h"

#include "base/os/file.h"

#include <dirent.h>
#include <errno.h>

enum { TASK_FILE_LIMIT = 1 << 20 };

struct error *list_numbers(const char *folder, u32_vector *numbers)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return errno == ENOENT || errno == ESRCH
                   ? NULL
                   : error_from_errno(errno, "cannot list %s", folder);
    bool stored = true;
    for (struct dirent *entry; stored && (entry = readdir(entries));) {
        char *end;
        unsigned long number = strtoul(entry->d_name, &end, 10);
        if (!*end)
            stored = vector_push(numbers, (uint32_t)number);
    }
    closedir(entries);
    TRY_ALLOC(stored);
    return NULL;
}

struct error *list_threads(uint32_t pid, u32_vector *tids)
{
    char folder[64];
    snprintf(folder, sizeof(folder), "/proc/%u/task", pid);
    return list_numbers(folder, tids);
}

static bool read_task_file(uint32_t tid, const char *name, struct buffer *text)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%u/%s", tid, name);
    cleanup(error_destroy_pointer) struct error *error = read_file(path, TASK_FILE_LIMIT, text);
    return !error;
}

bool read_task_status(uint32_t tid, struct task_status *status)
{
    cleanup_buffer struct buffer text = {0};
    return read_task_file(tid, "status", &text) && proc_parse_status(buffer_string(&text), status);
}

bool read_task_stat(uint32_t tid, enum stat_field field, uint64_t *value)
{
    cleanup_buffer struct buffer text = {0};
    return read_task_file(tid, "stat", &text) &&
           proc_parse_stat(buffer_string(&text), field, value);
}
