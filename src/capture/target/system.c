#include "capture/target/system.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/os/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/utsname.h>

enum { SMALL_FILE = 1 << 20 };
/* The kernel's fixed inode numbers. */
#define FIRST_PID_NAMESPACE 0xeffffffcU
#define FIRST_USER_NAMESPACE 0xeffffffdU

static bool read_small_file(const char *path, struct buffer *contents)
{
    cleanup(error_destroy_pointer) struct error *error = read_file(path, SMALL_FILE, contents);
    return !error;
}

struct error *list_online_cpus(u32_vector *cpus)
{
    cleanup_buffer struct buffer list = {0};
    if (read_small_file("/sys/devices/system/cpu/online", &list) && list.length > 1) {
        list.length--;
        return parse_id_list(buffer_string(&list), true, cpus);
    }
    for (long cpu = 0, count = sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++)
        TRY_ALLOC(vector_push(cpus, (uint32_t)cpu));
    return NULL;
}

bool has_number(const u32_vector *numbers, uint32_t number)
{
    vector_for_each (item, numbers)
        if (*item == number)
            return true;
    return false;
}

struct short_text task_path(uint32_t tid, const char *name)
{
    struct short_text path;
    snprintf(path.text, sizeof(path.text), "/proc/%u/%s", tid, name);
    return path;
}

bool mappings_are_hidden(uint32_t pid)
{
    cleanup_close int fd = open(task_path(pid, "maps").text, O_RDONLY | O_CLOEXEC);
    return fd < 0 && (errno == EACCES || errno == EPERM);
}

bool runs_with_privileges(uint32_t pid)
{
    enum { EXITING = 4 }; /* the kernel's PF_EXITING */
    uint64_t flags;
    cleanup_buffer struct buffer auxiliary = {0};
    if (!read_task_stat(pid, STAT_FLAGS, &flags) || flags & EXITING || !proc_is_ours())
        return false;
    if (!read_small_file(task_path(pid, "auxv").text, &auxiliary))
        return mappings_are_hidden(pid);
    const Elf64_auxv_t secure = {AT_SECURE, {1}};
    if (auxiliary.length && memmem(auxiliary.data, auxiliary.length, &secure, sizeof(secure)))
        return true;
    /* A program that its user can't read is shielded too: root then owns its files in /proc. */
    struct task_status task;
    struct stat program, files;
    return stat(task_path(pid, "exe").text, &program) == 0 && !(program.st_mode & S_IROTH) &&
           stat(task_path(pid, "stat").text, &files) == 0 && !files.st_uid &&
           read_task_status(pid, &task) && task.uid;
}

void fetch_stack(uint32_t tid, uint64_t address, size_t size, struct buffer *room,
                 struct sample_record *sample)
{
    buffer_clear(room);
    if (!buffer_reserve(room, size))
        return;
    struct iovec local = {room->data, size}, remote = {map_value_pointer(address), size};
    ssize_t got = process_vm_readv((pid_t)tid, &local, 1, &remote, 1, 0);
    sample->stack = (const uint8_t *)room->data;
    sample->stack_size = (size_t)MAX(got, 0);
    sample->stack_address = address;
}

bool read_keyed_number(const char *path, const char *key, int base, uint64_t *value)
{
    cleanup_buffer struct buffer contents = {0};
    if (!read_small_file(path, &contents))
        return false;
    const char *text = proc_value_of(buffer_string(&contents), key);
    char *end;
    *value = strtoull(text, &end, base);
    return end != text;
}

long long kernel_setting(const char *name, long long otherwise)
{
    char path[128];
    snprintf(path, sizeof(path), "/proc/sys/kernel/%s", name);
    long long value;
    return read_integer_file(path, &value) ? value : otherwise;
}

bool kernel_is_at_least(unsigned major, unsigned minor)
{
    struct utsname system = {0};
    uname(&system);
    char *dot;
    unsigned long first = strtoul(system.release, &dot, 10);
    return first != major ? first > major : *dot && strtoul(dot + 1, NULL, 10) >= minor;
}

bool has_capability(int capability)
{
    uint64_t effective;
    if (!read_keyed_number("/proc/self/status", "CapEff:", 16, &effective))
        return geteuid() == 0;
    return (effective >> capability & 1) && !in_user_namespace();
}

uint32_t inner_pid_namespace(void)
{
    struct stat status;
    if (stat("/proc/self/ns/pid", &status) != 0 || status.st_ino == FIRST_PID_NAMESPACE)
        return 0;
    return (uint32_t)status.st_ino;
}

bool in_user_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/user", &status) == 0 && status.st_ino != FIRST_USER_NAMESPACE;
}

bool proc_is_ours(void)
{
    char number[16] = "";
    return readlink("/proc/self", number, sizeof(number) - 1) > 0 &&
           strtol(number, NULL, 10) == getpid();
}

uint64_t monotonic_offset(void)
{
    cleanup_buffer struct buffer contents = {0};
    if (!read_small_file("/proc/self/timens_offsets", &contents))
        return 0;
    return proc_parse_monotonic_offset(buffer_string(&contents));
}

bool raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max)
        return false;
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

struct error *reserve_descriptors(size_t count)
{
    do {
        struct rlimit limit = {0};
        getrlimit(RLIMIT_NOFILE, &limit);
        for (rlim_t fd = MIN(limit.rlim_cur, INT_MAX), unused = 0; fd--;)
            if (fcntl((int)fd, F_GETFD) < 0 && ++unused == count)
                return NULL;
    } while (raise_descriptor_limit());
    return error_from_errno(EMFILE, "cannot record");
}

void append_own_path(struct buffer *text)
{
    char path[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", path, sizeof(path) - 1);
    path[MAX(length, 0)] = '\0';
    text_append_shell(text, length > 0 ? path : "wick");
}
