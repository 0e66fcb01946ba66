#include "symbol/jit/jit_names.h"

#include "base/clock.h"
#include "base/os/file.h"
#include "base/os/proc.h"
#include "object/untrusted.h"
#include "symbol/jit/jitdump.h"
#include "unwind/rows/jit_rows.h"

#include <errno.h>
#include <fcntl.h>

#define PERF_MAP_MAX (UINT64_C(1) << 30)
#define JITDUMP_MAX (UINT64_C(16) << 30)
#define READ_INTERVAL (5 * MILLISECOND)
/* File times are coarse, and a process's start is known only to a clock tick. */
#define CLOCK_SLACK SECOND

/*
 * A generation is 0 for the first code at an address. Once other code is known there, it is the
 * code's number, with a flag if that may be the wrong one. While a jitdump lags behind the samples,
 * it is another flag and the time since the first sample, in ticks.
 */
#define GENERATION_IS_AMBIGUOUS 0x40000000U
#define GENERATION_IS_TIME 0x80000000U
#define GENERATION_TICK (50 * MILLISECOND)

enum { CHUNK = 1 << 20, FEW_LINES = 4 };

struct jit_file {
    char *path;
    bool given;   /* by the user, who vouches for it */
    bool refused; /* and the user has been told */
    bool is_dump;
    uint64_t position;
    ino_t inode;
    struct jitdump_state state;
};

struct jit_names {
    const struct symbol_options *options;
    const struct reporter *reporter;
    uint32_t pid, own_pid;
    bool live, ended, only_given;
    /* What /proc said while the process lived. */
    bool user_known;
    struct untrusted_options trust;
    uint64_t start_time; /* since 1970 */

    struct jit_file perf_map, dump;
    struct jit_clock clock;
    struct jit_map map;
    uint64_t read_time, first_time;
};

struct error *jit_names_create(uint32_t own_pid, uid_t owner, bool live,
                               const struct symbol_options *options,
                               const struct reporter *reporter, struct jit_names **result)
{
    TRY_ALLOC(*result = calloc(1, sizeof(**result)));
    **result = (struct jit_names){.options = options,
                                  .reporter = reporter,
                                  .own_pid = own_pid,
                                  .live = live,
                                  .trust = {.uid = owner, .no_link = true},
                                  .dump.is_dump = true,
                                  .clock.live = live};
    return NULL;
}

static void close_root(struct jit_names *names)
{
    if (names->trust.root_fd > 0)
        close(names->trust.root_fd);
    names->trust.root_fd = 0;
}

void jit_names_destroy(struct jit_names *names)
{
    if (!names)
        return;
    close_root(names);
    free(names->perf_map.path);
    free(names->dump.path);
    jit_map_deinit(&names->map);
    free(names);
}

static void learn_user(struct jit_names *names)
{
    struct task_status status;
    if (!names->live || names->ended || !read_task_status(names->pid, &status))
        return;
    names->user_known = true;
    names->trust.uid = status.file_uid;
    if (status.inner_pid)
        names->own_pid = status.inner_pid;
}

static void learn_start(struct jit_names *names)
{
    uint64_t ticks;
    if (read_task_stat(names->pid, STAT_START_TICKS, &ticks))
        names->start_time = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME) +
                            ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/*
 * A container's /tmp is held open, for it is unmounted with the last process, just after a map
 * that is written at exit.
 */
static void hold_temporary_folder(struct jit_names *names)
{
    char root[32], folder[48];
    snprintf(root, sizeof(root), "/proc/%u/root", names->pid);
    snprintf(folder, sizeof(folder), "%s/tmp", root);
    if (is_same_file(folder, "/tmp"))
        return;
    struct untrusted_options trust = {.root = root, .uid = names->trust.uid};
    int fd = untrusted_open_folder("/tmp", &trust);
    names->trust.root_fd = MAX(fd, 0);
}

struct error *jit_names_add_process(struct jit_names *names, uint32_t pid, const char *jitdump)
{
    if (!names->pid) {
        names->pid = pid;
        names->own_pid = names->own_pid ? names->own_pid : pid;
        learn_user(names);
        if (names->live) {
            learn_start(names);
            jit_clock_observe(&names->clock, pid);
            hold_temporary_folder(names);
        }
    }
    if (jitdump && !names->dump.path && !names->only_given)
        TRY_ALLOC(names->dump.path = strdup(jitdump));
    return NULL;
}

/*
 * A perf map has no times. New lines came between the last look and the file's last change. A few
 * are taken to be as old as that change, and many as old as that look.
 */
static struct jit_time time_of_lines(const struct jit_names *names, const struct stat *status,
                                     const char *text, size_t size)
{
    if (!names->live)
        return JIT_TIME_UNKNOWN;
    uint64_t now = clock_now(),
             age = clock_read(CLOCK_REALTIME) - timespec_nanoseconds(status->st_mtim);
    uint64_t looked = names->read_time, changed = age > now - looked ? looked : now - age;
    if (!names->map.codes.count)
        return (struct jit_time){.latest = changed};
    size_t lines = 0;
    for (size_t i = 0; i < size && lines <= FEW_LINES; i++)
        lines += text[i] == '\n';
    return (struct jit_time){.likely = lines > FEW_LINES ? looked : changed,
                             .earliest = lines > 1 ? looked : changed,
                             .latest = changed};
}

static void read_new_part(struct jit_names *names, struct jit_file *file, int fd,
                          const struct stat *status)
{
    uint64_t size = (uint64_t)status->st_size;
    if (file->inode != status->st_ino || (!file->is_dump && size < file->position)) {
        file->inode = status->st_ino;
        file->position = 0;
        file->state = (struct jitdump_state){0};
    }
    bool complete = names->ended || !names->live;
    cleanup_free char *chunk = file->position < size ? malloc(CHUNK + 1) : NULL;
    while (chunk && file->position < size && !file->state.damaged && !names->map.full) {
        ssize_t count = pread(fd, chunk, MIN(size - file->position, CHUNK), (off_t)file->position);
        if (count <= 0)
            break;
        size_t length = (size_t)count;
        uint64_t taken;
        if (file->is_dump) {
            taken = jitdump_read(&file->state, &names->clock, chunk, length, &names->map);
        } else {
            if (complete && file->position + length == size)
                chunk[length++] = '\n';
            struct jit_time time = time_of_lines(names, status, chunk, length);
            taken = jit_map_add_lines(&names->map, chunk, length, time);
            taken = MIN(taken, (size_t)count);
            file->state.damaged = !taken && count == CHUNK;
        }
        if (!taken)
            break;
        file->position += taken;
    }
}

static struct error *check_file(struct jit_names *names, const struct jit_file *file,
                                const struct stat *status)
{
    uint64_t limit = file->is_dump ? JITDUMP_MAX : PERF_MAP_MAX;
    if ((uint64_t)status->st_size > limit)
        return error_create(ERROR_INPUT, "%s is larger than %s", file->path,
                            format_bytes((double)limit).text);
    if (file->given)
        return NULL;
    if (status->st_nlink > 1)
        return error_create(ERROR_INPUT, "%s is a hard link", file->path);
    /* Anybody can put a file in /tmp. The process may have changed its user since it was seen. */
    if (names->user_known && status->st_uid && status->st_uid != names->trust.uid)
        learn_user(names);
    if (names->user_known && status->st_uid && status->st_uid != names->trust.uid)
        return error_create(ERROR_PERMISSION, "%s belongs to user %u, and the process to user %u",
                            file->path, (unsigned)status->st_uid, (unsigned)names->trust.uid);
    return NULL;
}

static struct error *open_file(struct jit_names *names, const struct jit_file *file, int *fd,
                               struct stat *status)
{
    if (file->given)
        return untrusted_open(file->path, NULL, fd, status);
    struct untrusted_options trust = names->trust;
    if (trust.root_fd > 0 && starts_with(file->path, "/tmp/"))
        return untrusted_open(file->path + strlen("/tmp"), &trust, fd, status);
    trust.root_fd = 0;
    if (file->is_dump && names->live) {
        char root[32];
        snprintf(root, sizeof(root), "/proc/%u/root", names->pid);
        struct untrusted_options inside = trust;
        inside.root = root;
        struct error *error = untrusted_open(file->path, &inside, fd, status);
        if (!error)
            return NULL;
        error_destroy(error);
    }
    return untrusted_open(file->path, &trust, fd, status);
}

static struct error *follow(struct jit_names *names, struct jit_file *file)
{
    cleanup_close int fd = -1;
    struct stat status = {0};
    TRY(open_file(names, file, &fd, &status));
    TRY(check_file(names, file, &status));
    /* An earlier process with this pid left it. */
    if (!file->given && timespec_nanoseconds(status.st_mtim) + CLOCK_SLACK < names->start_time)
        return NULL;
    if (file->given && !file->position) {
        uint32_t magic = 0;
        file->is_dump = pread(fd, &magic, sizeof(magic), 0) > 0 &&
                        (!memcmp(&magic, "DTiJ", 4) || !memcmp(&magic, "JiTD", 4));
    }
    read_new_part(names, file, fd, &status);
    if (names->map.full)
        return error_create(ERROR_INPUT, "%s lists too much code", file->path);
    return file->state.damaged ? error_create(ERROR_INPUT, "%s is damaged", file->path) : NULL;
}

/* Points FILE at a copy among the user's own places, if there is one. */
static void look_for_copy(const struct jit_names *names, struct jit_file *file, const char *path)
{
    const struct symbol_options *options = names->options;
    for (size_t i = 0; i <= options->directory_count && !file->given; i++) {
        cleanup_free char *copy =
            i < options->directory_count
                ? string_printf("%s/%s", options->directories[i], path_base(path))
            : options->sysroot ? string_printf("%s%s", options->sysroot, path)
                               : NULL;
        if (copy && !strstr(path, "/../") && access(copy, F_OK) == 0) {
            free(file->path);
            file->path = TAKE(copy);
            file->given = true;
        }
    }
}

static void choose_files(struct jit_names *names)
{
    char path[48];
    snprintf(path, sizeof(path), "/tmp/perf-%u.map", names->own_pid);
    if (!names->live) {
        look_for_copy(names, &names->perf_map, path);
        char usual[48];
        snprintf(usual, sizeof(usual), "/tmp/jit-%u.dump", names->own_pid);
        look_for_copy(names, &names->dump, names->dump.path ? names->dump.path : usual);
    }
    if (!names->perf_map.path && names->pid)
        names->perf_map.path = strdup(path);
}

void jit_names_read(struct jit_names *names)
{
    if (names->read_time == UINT64_MAX)
        return;
    uint64_t now = clock_now();
    if (!names->perf_map.path && !names->only_given)
        choose_files(names);
    struct jit_file *files[] = {&names->dump, &names->perf_map};
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        struct jit_file *file = files[i];
        /* A jitdump has the same names as a map, and their times. */
        if (!file->path || file->refused || (file == &names->perf_map && names->dump.position))
            continue;
        cleanup(error_destroy_pointer) struct error *error = follow(names, file);
        if (error && error->number != ENOENT && error->number != EMFILE) {
            file->refused = true;
            reporter_notice(names->reporter, "JIT names are left out: %s", error->message);
        }
    }
    names->read_time = names->ended || !names->live ? UINT64_MAX : now;
}

struct error *jit_names_use_file(struct jit_names *names, const char *path)
{
    names->only_given = names->perf_map.given = true;
    TRY_ALLOC(names->perf_map.path = strdup(path));
    struct error *error = follow(names, &names->perf_map);
    /* In a recording, the command may be about to write it. */
    if (error && names->live && error->number == ENOENT)
        error_destroy(TAKE(error));
    return error;
}

void jit_names_end(struct jit_names *names)
{
    names->ended = true;
    jit_names_read(names);
    close_root(names);
}

size_t jit_names_count(const struct jit_names *names)
{
    return names->map.codes.count;
}

void jit_names_set_mapped_time(struct jit_names *names, uint64_t time)
{
    if (!names->clock.mapped_time)
        names->clock.mapped_time = time;
}

static void read_up_to(struct jit_names *names, uint64_t time)
{
    if (!names->read_time ||
        (time > names->read_time && clock_now() - names->read_time > READ_INTERVAL))
        jit_names_read(names);
}

bool jit_names_has_dump(struct jit_names *names)
{
    read_up_to(names, 0); /* a copy among the user's own files is found at the first reading */
    return names->dump.path || names->perf_map.is_dump;
}

bool jit_names_frame_data(struct jit_names *names, uint64_t address, uint64_t time,
                          struct jit_frame_data *data)
{
    read_up_to(names, time);
    if (!names->map.unwinding.length)
        return false;
    struct jit_match match = jit_map_find(&names->map, address, time);
    const struct jit_code *code = match.code;
    if (!code || match.is_ambiguous || !code->unwinding.size)
        return false;
    const uint8_t *bytes = (const uint8_t *)names->map.unwinding.data + code->unwinding.position;
    *data = (struct jit_frame_data){bytes, code->unwinding.size, code->start, code->size};
    return true;
}

uint32_t jit_names_generation(struct jit_names *names, uint64_t address, uint64_t time)
{
    read_up_to(names, time);
    names->first_time = names->first_time ? names->first_time : time;
    struct jit_match match = jit_map_find(&names->map, address, time);
    if (match.contested)
        return ((uint32_t)(match.code - names->map.codes.items) + 1) |
               (match.is_ambiguous ? GENERATION_IS_AMBIGUOUS : 0);
    if (match.code || !names->live || !names->dump.path || names->dump.refused || names->ended)
        return 0;
    uint64_t ticks = (time - MIN(time, names->first_time)) / GENERATION_TICK;
    return GENERATION_IS_TIME | (uint32_t)ticks;
}

const char *jit_names_find(const struct jit_names *names, uint64_t address, uint32_t generation)
{
    const struct jit_map *map = &names->map;
    const struct jit_code *code = NULL;
    uint32_t number = generation & ~GENERATION_IS_AMBIGUOUS;
    if (generation & GENERATION_IS_TIME) {
        uint64_t ticks = (generation & ~GENERATION_IS_TIME) + UINT64_C(1);
        code = jit_map_find(map, address, names->first_time + ticks * GENERATION_TICK).code;
    } else if (number && number <= map->codes.count) {
        code = &map->codes.items[number - 1];
    }
    if (!code || address - code->start >= code->size)
        code = jit_map_find(map, address, 0).code;
    return code ? jit_code_name(map, code) : NULL;
}

bool jit_names_is_ambiguous(const struct jit_names *names, uint64_t address, uint32_t generation)
{
    if (!generation)
        return jit_map_find(&names->map, address, 0).is_ambiguous;
    return !(generation & GENERATION_IS_TIME) && (generation & GENERATION_IS_AMBIGUOUS);
}
