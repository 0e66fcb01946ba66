#include "base/os/proc_text.h"

#include "base/clock.h"

#include <sys/sysmacros.h>

const char *proc_value_of(const char *text, const char *key)
{
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += !!*line)
        if (starts_with(line, key))
            return line + strlen(key) + strspn(line + strlen(key), " \t");
    return "";
}

static uint32_t first_number(const char *values)
{
    return (uint32_t)strtoul(values, NULL, 10);
}

static uint32_t last_number(const char *values)
{
    const char *tab = memrchr(values, '\t', strcspn(values, "\n"));
    return first_number(tab ? tab : values);
}

bool proc_parse_status(const char *text, struct task_status *status)
{
    const char *name = proc_value_of(text, "Name:"), *uids = proc_value_of(text, "Uid:");
    *status = (struct task_status){
        .state = *proc_value_of(text, "State:"),
        .pid = first_number(proc_value_of(text, "Tgid:")),
        .parent = first_number(proc_value_of(text, "PPid:")),
        .inner_pid = last_number(proc_value_of(text, "NStgid:")),
        .uid = first_number(uids),
        .file_uid = last_number(uids),
        .threads = first_number(proc_value_of(text, "Threads:")),
    };
    snprintf(status->name, sizeof(status->name), "%.*s", (int)strcspn(name, "\n"), name);
    return status->pid && *uids;
}

bool proc_parse_stat(const char *text, enum stat_field field, uint64_t *value)
{
    /* "PID (NAME) STATE …", where the name may hold anything. */
    const char *at = strrchr(text, ')');
    for (unsigned place = 2; at && place < field; place++)
        at = strchr(at + 1, ' ');
    if (at)
        *value = strtoull(at, NULL, 10);
    return at != NULL;
}

bool proc_parse_syscall(const char *text, uint64_t *stack_pointer, uint64_t *program_counter)
{
    *stack_pointer = *program_counter = 0;
    for (const char *word = text; (word = strstr(word, " 0x")); word++) {
        *stack_pointer = *program_counter;
        *program_counter = strtoull(word, NULL, 16);
    }
    return *stack_pointer != 0;
}

uint64_t proc_parse_monotonic_offset(const char *text)
{
    char *rest;
    long long seconds = strtoll(proc_value_of(text, "monotonic"), &rest, 10);
    return (uint64_t)seconds * SECOND + strtoull(rest, NULL, 10);
}

bool proc_next_pid(const char **rest, uint32_t *pid)
{
    for (char *end;;) {
        *pid = (uint32_t)strtoul(*rest, &end, 10);
        if (end == *rest)
            return false;
        *rest = end;
        if (*pid)
            return true;
    }
}

bool proc_next_cpu(const char **rest, uint32_t *cpu, uint64_t *idle_ticks)
{
    enum { IDLE = 3, IO_WAIT = 4, STOLEN = 7 };
    /* The first line is the sum of them all. */
    char *at = strstr(*rest, "\ncpu");
    if (!at)
        return false;
    *cpu = (uint32_t)strtoul(at + strlen("\ncpu"), &at, 10);
    *idle_ticks = 0;
    for (int column = 0; column <= STOLEN; column++) {
        uint64_t ticks = strtoull(at, &at, 10);
        if (column == IDLE || column == IO_WAIT || column == STOLEN)
            *idle_ticks += ticks;
    }
    *rest = at;
    return true;
}

/* Lines are "ADDRESS TYPE NAME", and perhaps a tab and the module. */
bool proc_next_function(char **rest, const char **name)
{
    for (char *line; (line = strsep(rest, "\n"));) {
        char *type = strchr(line, ' ');
        if (!type || !type[1] || !strchr("tTW", type[1]) || !type[2])
            continue;
        char *start = type + 3;
        *name = strsep(&start, "\t");
        return true;
    }
    return false;
}

/* "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". False unless it is executable. */
static bool parse_mapping(char *line, struct proc_mapping *mapping)
{
    char *rest;
    mapping->start = strtoull(line, &rest, 16);
    if (*rest != '-')
        return false;
    mapping->length = strtoull(rest + 1, &rest, 16) - mapping->start;
    if (strnlen(rest, 6) < 6 || rest[3] != 'x')
        return false;
    mapping->offset = strtoull(rest + 6, &rest, 16);
    unsigned major_number = (unsigned)strtoul(rest, &rest, 16);
    if (*rest != ':')
        return false;
    mapping->device = makedev(major_number, (unsigned)strtoul(rest + 1, &rest, 16));
    mapping->inode = strtoull(rest, &rest, 10);
    mapping->path = rest + strspn(rest, " ");
    return true;
}

bool proc_next_mapping(char **rest, struct proc_mapping *mapping)
{
    for (char *line; (line = strsep(rest, "\n"));)
        if (parse_mapping(line, mapping))
            return true;
    return false;
}
