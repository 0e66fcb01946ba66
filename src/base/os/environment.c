#include "base/os/environment.h"

#include "base/hash.h"

#include <sys/auxv.h>

/* As global as `environ`, and not changed once there are threads. */
static variable_list removed;

static bool is_in_environ(const char *variable)
{
    for (char **kept = environ; kept && *kept; kept++)
        if (*kept == variable)
            return true;
    return false;
}

/*
 * The C library removes only pointers. The kernel put the strings between the arguments and the
 * name of the program's file, where they still are. /proc/self/environ would show them, but is
 * closed to a process that has gained capabilities.
 */
struct error *environment_recall(const char *last_argument)
{
    if (!getauxval(AT_SECURE) || getuid() != geteuid() || getgid() != getegid())
        return NULL;
    const char *end = map_value_pointer(getauxval(AT_EXECFN));
    for (char *text = strchr(last_argument, '\0') + 1; text < end; text += strlen(text) + 1)
        if (strchr(text, '=') && !is_in_environ(text))
            TRY_ALLOC(vector_push(&removed, text));
    /* Of this one, some versions keep a part. It has had its effect by now. */
    unsetenv("GLIBC_TUNABLES");
    return NULL;
}

/* The first of VARIABLES with this NAME, which may go on with `=` and a value. */
static const char *find(char *const *variables, size_t count, const char *name)
{
    size_t length = strcspn(name, "=");
    for (size_t i = 0; i < count; i++)
        if (strncmp(variables[i], name, length) == 0 && variables[i][length] == '=')
            return variables[i];
    return NULL;
}

const char *command_variable(const char *name)
{
    const char *variable = find(removed.items, removed.count, name);
    return getenv(name) ?: variable ? strchr(variable, '=') + 1 : NULL;
}

struct error *command_environment(char *const *overrides, size_t count, variable_list *environment)
{
    for (size_t i = 0; i < count; i++)
        TRY_ALLOC(vector_push(environment, overrides[i]));
    for (char **variable = environ; variable && *variable; variable++)
        if (!find(overrides, count, *variable))
            TRY_ALLOC(vector_push(environment, *variable));
    size_t present = environment->count;
    vector_for_each (variable, &removed)
        if (!find(environment->items, present, *variable))
            TRY_ALLOC(vector_push(environment, *variable));
    TRY_ALLOC(vector_push(environment, NULL));
    return NULL;
}
