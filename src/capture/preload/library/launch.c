#include "capture/preload/library/launch.h"

#include "capture/preload/loadable.h"

#include <sys/resource.h>
#include <sys/stat.h>

#pragma weak environ

#define SHELL "/bin/sh"

enum {
    LONGEST_STRING = 128 << 10,    /* that exec takes */
    LARGEST_ENVIRONMENT = 1 << 20, /* near the limit, two more variables could make exec fail */
    ROOM_ON_STACK = 3 << 10,
};

/* Memory that the child of a vfork could not release, because its exec succeeded. */
static PER_THREAD struct {
    void *memory;
    size_t size;
} leftover;

static const char *value_of(char *const *environment, const char *prefix)
{
    char **variable = find_variable(environment, prefix);
    return variable ? bare_after(*variable, prefix) : NULL;
}

static bool is_executable(const char *path)
{
    struct stat status;
    status.st_mode = 0;
    return !bare_call(SYS_newfstatat, AT_FDCWD, path, &status) && S_ISREG(status.st_mode) &&
           !bare_call(SYS_faccessat, AT_FDCWD, path, X_OK);
}

/* As execvp searches. */
static bool search_path(const char *name, char *path, size_t size)
{
    const char *folders = value_of(environ, "PATH=") ?: "/bin:/usr/bin";
    do {
        size_t length = 0;
        for (; *folders && *folders != ':' && length < size; folders++)
            path[length++] = *folders;
        if (length + bare_length(name) + 2 > size)
            return false;
        bare_append(bare_append(path + length, length ? "/" : ""), name);
        if (is_executable(path))
            return true;
    } while (*folders++);
    return false;
}

static bool program_is_loadable(struct program program)
{
    for (const char *letter = program.path; *letter; letter++)
        program.searched &= *letter != '/';
    struct inspection *room = bare_map(sizeof(*room), -1);
    bool loadable =
        room && (!program.searched || search_path(program.path, room->path, sizeof(room->path))) &&
        is_loadable(program.folder, program.searched ? room->path : program.path, room);
    bare_unmap(room, sizeof(*room));
    return loadable;
}

/* In another root, namespace or sandbox, or as another user, the keeper is out of reach. */
static bool process_can_load(void)
{
    struct stat status;
    struct rlimit limit = {0};
    status.st_dev = status.st_ino = 0;
    bare_call(SYS_newfstatat, AT_FDCWD, process.channel_path, &status);
    bare_call(SYS_prlimit64, 0, RLIMIT_AS, 0, &limit);
    /* faccessat leaves out the capabilities that exec will take away. */
    return status.st_dev == process.channel_device && status.st_ino == process.channel_inode &&
           limit.rlim_cur >= LEAST_ADDRESS_SPACE &&
           bare_call(SYS_getuid) == bare_call(SYS_geteuid) &&
           bare_call(SYS_getgid) == bare_call(SYS_getegid) &&
           !bare_call(SYS_faccessat, AT_FDCWD, process.library_path, R_OK);
}

static bool environment_can_load(char *const *environment)
{
    size_t size = 0;
    for (char *const *variable = environment; variable && *variable; variable++)
        size += bare_length(*variable) + sizeof(*variable);
    /* A second wick has its own library in there, and ldd would list this one. */
    if (size > LARGEST_ENVIRONMENT || find_variable(environment, CHANNEL_VARIABLE) ||
        find_variable(environment, "LD_TRACE_LOADED_OBJECTS="))
        return false;
    char **users = find_variable(environment, PRELOAD_VARIABLE);
    return !users || (bare_length(*users) < LONGEST_STRING / 8 &&
                      !names_sanitizer(*users, bare_length(*users)) &&
                      !find_variable(users + 1, PRELOAD_VARIABLE));
}

/* Gives the channel if the library is to be passed on. The keeper then stays until it is loaded. */
static struct channel *begin_launch(struct program program, char *const *environment)
{
    /* Not process_channel, which after a vfork would give the parent its child's pid. */
    struct channel *channel = process.channel;
    if (!channel || channel->closed || !program.path || !environment_can_load(environment) ||
        !program_is_loadable(program))
        return NULL;
    channel->launches++;
    if (!channel->closed && process_can_load())
        return channel;
    channel->launches--;
    return NULL;
}

/* VARIABLES has room for three more than the COUNT of ENVIRONMENT, and then for their text. */
static void extend_environment(char *const *environment, size_t count, char **variables)
{
    char *text = (char *)(variables + count + 3);
    for (size_t i = 0; i < count; i++)
        variables[i] = environment[i];
    variables[count] = NULL;
    char **slot = find_variable(variables, PRELOAD_VARIABLE);
    const char *users = slot ? *slot : NULL;
    *(slot ?: &variables[count]) = text;
    text = bare_append(bare_append(text, PRELOAD_VARIABLE), process.library_path);
    if (users) {
        text = bare_append(bare_append(text, ":"), bare_after(users, PRELOAD_VARIABLE));
        variables[count] = ++text;
        text = bare_append(bare_append(text, PUT_ASIDE), users);
    }
    variables[count + 1] = ++text;
    bare_append(bare_append(text, CHANNEL_VARIABLE), process.channel_path);
    variables[count + 2] = NULL;
}

static void release_leftover(void)
{
    bare_unmap(TAKE(leftover.memory), leftover.size);
}

int launch(struct program program, char *const *environment, launcher *start, const void *context)
{
    struct channel *channel = begin_launch(program, environment);
    if (!channel)
        return start(context, environment);
    size_t count = 0;
    while (environment && environment[count])
        count++;
    size_t size = (count + 3) * sizeof(char *) + 4 * (size_t)LONGEST_PATH +
                  2 * bare_length(value_of(environment, PRELOAD_VARIABLE) ?: "");
    release_leftover();
    leftover.size = size;
    char **variables =
        size <= ROOM_ON_STACK ? __builtin_alloca(size) : (leftover.memory = bare_map(size, -1));
    if (variables)
        extend_environment(environment, count, variables);
    int result = start(context, variables ?: environment);
    if (result || !variables)
        channel->launches--;
    release_leftover();
    return result;
}

/* For the inside of single quotes. It takes up to four times as much room. */
static char *append_quoted(char *end, const char *text)
{
    for (; *text; text++)
        end = *text == '\'' ? bare_append(end, "'\\''") : bare_append(end, (char[]){*text, '\0'});
    return end;
}

char *launch_shell_command(const char *command)
{
    const char *users = value_of(environ, PRELOAD_VARIABLE);
    size_t length = command ? bare_length(command) + 2 * bare_length(users ?: "") : SIZE_MAX;
    if (length > LONGEST_STRING / 5 || !begin_launch((struct program){AT_FDCWD, SHELL}, environ))
        return NULL;
    char *text = bare_map(LONGEST_STRING, -1);
    if (!text) {
        launch_free_command(NULL, false);
        return NULL;
    }
    char *end =
        append_quoted(bare_append(text, "export " CHANNEL_VARIABLE "'"), process.channel_path);
    end = append_quoted(bare_append(end, "' " PRELOAD_VARIABLE "'"), process.library_path);
    if (users) {
        end = append_quoted(bare_append(end, ":"), users);
        end = append_quoted(bare_append(end, "' " PUT_ASIDE PRELOAD_VARIABLE "'"), users);
    }
    end = bare_append(end, "'; exec");
    const char *words[] = {SHELL, "-c", "--", command, "sh"};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        end = bare_append(append_quoted(bare_append(end, " '"), words[i]), "'");
    return text;
}

void launch_free_command(char *command, bool started)
{
    struct channel *channel = process.channel;
    if (!started && channel)
        channel->launches--;
    bare_unmap(command, LONGEST_STRING);
}
