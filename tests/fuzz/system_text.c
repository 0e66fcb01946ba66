/* The input is read as each file of /proc, as ld.so.cache, as an ACL, and as git's listings. */
#include "base/os/proc_text.h"
#include "bench/checkout/gitlinks.h"
#include "bench/checkout/repository.h"
#include "capture/probe/binaries.h"
#include "fuzz.h"
#include "ingest/label/container.h"
#include "object/permission.h"

static void read_task_files(const char *text)
{
    struct task_status status;
    if (proc_parse_status(text, &status))
        PROMISE(status.pid && !strchr(status.name, '\n'));
    uint64_t first, second;
    if (proc_parse_stat(text, STAT_START_TICKS, &first))
        PROMISE(proc_parse_stat(text, STAT_PARENT, &first));
    if (proc_parse_syscall(text, &first, &second))
        PROMISE(first);
    proc_parse_monotonic_offset(text);
    struct cgroup_owner owner;
    cgroup_owner_of(text, &owner);
    PROMISE(!*owner.container || !*owner.unit);
}

static void read_lists(const char *text)
{
    uint32_t number;
    uint64_t ticks;
    for (const char *rest = text; proc_next_pid(&rest, &number);)
        PROMISE(number);
    for (const char *rest = text, *before = text; proc_next_cpu(&rest, &number, &ticks);
         before = rest)
        PROMISE(rest > before);

    cleanup_free char *symbols = strdup(text);
    const char *name;
    for (char *rest = symbols; proc_next_function(&rest, &name);)
        PROMISE(!strpbrk(name, "\t\n"));
    cleanup_free char *maps = strdup(text);
    struct proc_mapping mapping;
    for (char *rest = maps; proc_next_mapping(&rest, &mapping);)
        PROMISE(!strchr(mapping.path, '\n'));
}

static void read_loader_cache(const uint8_t *data, size_t size)
{
    cleanup_buffer struct buffer cache = {0};
    buffer_append(&cache, data, size);
    for (const char *path = NULL; (path = loader_cache_next(&cache, "c", path));)
        PROMISE(path[0] == '/' && strchr(path_base(path), 'c'));
}

/* Each entry for a group costs a look at /etc/passwd, so the list is kept short. */
static void read_access_list(const uint8_t *data, size_t size)
{
    const struct stat closed = {.st_mode = 0700}, open = {.st_mode = 0740};
    struct cursor list = cursor_over(data, MIN(size, 60));
    access_list_allows(list, 1000, S_IROTH, &open);
    PROMISE(!access_list_allows(list, 1000, S_IROTH, &closed));
}

static void read_commits(const char *text)
{
    struct repository repository = {0};
    cleanup_vector revision_vector commits = {0};
    PROMISE(succeeded(repository_parse_list(&repository, text, &commits)));
    vector_for_each (commit, &commits)
        PROMISE(starts_with(commit->commit, commit->label) && !strchr(commit->subject, '\n'));
    arena_deinit(&repository.arena);
}

static void read_submodules(const char *text)
{
    struct gitlink link;
    if (gitlink_parse(text, &link))
        PROMISE(link.commit + link.commit_length + 1 == link.path);
    size_t length;
    const char *name = gitlink_name(text, "lib", &length);
    if (name)
        PROMISE(length && length < strlen(name) && !memmem(name, length, "..", 2));
}

void fuzz_system_text(const uint8_t *data, size_t size)
{
    cleanup_free char *text = copy_as_text(data, size);
    read_task_files(text);
    read_lists(text);
    read_loader_cache(data, size);
    read_access_list(data, size);
    read_commits(text);
    read_submodules(text);
}
