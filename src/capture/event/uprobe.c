/*
 * uprobe:BINARY:SYMBOL counts the calls of a function of a program or a library. It finds the file,
 * then each function of that name, then the instructions that run once for each call.
 */
#include "capture/backend.h"
#include "capture/event/registry.h"
#include "capture/probe/call_points.h"
#include "capture/probe/nearest.h"
#include "capture/probe/user_probes.h"
#include "symbol/demangle.h"

#include <errno.h>

#define PREFIX "uprobe:"

struct lookup {
    struct user_probes *probes;
    const struct binary *binary;
    const char *function;
    struct buffer name, first_path;
    bool suggests; /* the second pass, after nothing was found */
    bool indirect; /* the function is only a chooser among others */
    struct nearest nearest;
    struct probe probe;
};

static void lookup_deinit(struct lookup *lookup)
{
    buffer_deinit(&lookup->name);
    buffer_deinit(&lookup->first_path);
    nearest_deinit(&lookup->nearest);
}

static bool matches(const char *name)
{
    return starts_with(name, PREFIX);
}

static struct error *add(struct collector *collector, const char *name)
{
    const char *binary = name + strlen(PREFIX), *colon = strchr(binary, ':');
    if (!colon || colon == binary || !colon[1] || colon[1] == ':')
        return error_create(ERROR_USAGE,
                            "%s needs a binary and a function, as in uprobe:libc:malloc or "
                            "uprobe:./server:handle_request",
                            name);
    struct user_probes *probes = collector->state = calloc(1, sizeof(*probes));
    TRY_ALLOC(probes);
    probes->recording = collector->recording;
    collector->cost = COST_OF_A_USER_PROBE;
    collector->plan->settings.user_probes = true;
    return collector_use_hits(collector, "on_probe");
}

static struct error *probe_function(struct lookup *lookup, uint64_t address)
{
    cleanup_vector u64_vector points = {0};
    TRY(find_call_points(lookup->binary, &lookup->probes->recording->options->symbols, address,
                         &points));
    if (!points.count)
        return error_create(ERROR_UNSUPPORTED,
                            "cannot count the calls of %s in %s: it has no instruction that can "
                            "be probed and runs once in each call; probe a caller",
                            lookup->function, lookup->binary->path);
    vector_for_each (point, &points)
        TRY(user_probe_add(lookup->probes, PROBE_USER, lookup->binary, *point, &lookup->probe));
    return NULL;
}

static struct error *consider_function(void *context, const struct elf_function *function)
{
    struct lookup *lookup = context;
    const char *symbol = function->name;
    bool exact = string_equal(symbol, lookup->function);
    /* A piece that the compiler split off is reached from the function, and would count twice. */
    if (!exact && (strstr(symbol, ".cold") || strstr(symbol, ".part.")))
        return NULL;
    /* A copy that it specialised is called in the function's place. */
    size_t length = strlen(symbol);
    static const char *const copies[] = {".constprop.", ".isra.", ".lto_priv.", ".llvm."};
    for (size_t i = 0; i < ARRAY_SIZE(copies); i++) {
        const char *mark = strstr(symbol, copies[i]);
        length = mark ? MIN(length, (size_t)(mark - symbol)) : length;
    }
    buffer_clear(&lookup->name);
    demangle_append(&lookup->name, symbol, length);
    const char *name = buffer_string(&lookup->name);
    if (lookup->suggests && !function->indirect)
        nearest_offer(&lookup->nearest, name);
    if (lookup->suggests || !(exact || string_equal(name, lookup->nearest.wanted)))
        return NULL;
    lookup->indirect |= function->indirect;
    return function->indirect ? NULL : probe_function(lookup, function->address);
}

static struct error *search_binary(void *context, const struct binary *binary)
{
    struct lookup *lookup = context;
    lookup->binary = binary;
    if (!lookup->first_path.length)
        buffer_append_string(&lookup->first_path, binary->path);
    return binary_for_each_function(binary, &lookup->probes->recording->options->symbols,
                                    consider_function, lookup);
}

static struct error *no_such_binary(const char *name)
{
    if (!strchr(name, '/'))
        return error_create(ERROR_USAGE,
                            "no program or library is called %s, in the target, among the "
                            "system's libraries or in PATH; give its path",
                            name);
    if (access(name, R_OK) != 0)
        return error_create(ERROR_USAGE, "cannot probe %s: %s", name, strerror(errno));
    return error_create(ERROR_USAGE,
                        "cannot probe %s: it is not a 64-bit ELF file for this machine", name);
}

/* The target's own file of that name comes first: it may be a container's, or a private copy. */
static struct error *look_up(struct lookup *lookup, const char *name)
{
    cleanup(binary_search_deinit) struct binary_search search = {search_binary, lookup, name};
    TRY(search_target(&search, &lookup->probes->recording->target));
    if (search.found)
        return NULL;
    /* A name such as python3 or curl is both a library's and a program's. */
    cleanup_free char *program = NULL;
    error_destroy(find_program(name, &program));
    TRY(search_file(&search, program ?: name));
    TRY(search_libraries(&search, name));
    return search.found ? NULL : no_such_binary(name);
}

static struct error *no_such_function(struct lookup *lookup, const char *binary)
{
    lookup->suggests = true;
    TRY(look_up(lookup, binary));
    const char *path = buffer_string(&lookup->first_path);
    if (lookup->indirect)
        return nearest_suggest(&lookup->nearest,
                               error_create(ERROR_USAGE,
                                            "%s in %s only picks a version for this CPU, once; "
                                            "probe that version, as a CPU profile names it",
                                            lookup->function, path));
    return nearest_suggest(&lookup->nearest,
                           error_create(ERROR_USAGE,
                                        "%s has no function %s (one that was inlined everywhere, "
                                        "or stripped, can't be probed)",
                                        path, lookup->function));
}

static struct error *open_uprobe(struct collector *collector)
{
    const char *rest = collector->name + strlen(PREFIX), *function = strchr(rest, ':') + 1;
    cleanup_free char *binary = strndup(rest, (size_t)(function - 1 - rest));
    TRY_ALLOC(binary);
    TRY(tracefs_open(collector->name, &collector->recording->tracefs));
    /* As frames are named: a list of parameters is left out, so every overload is probed. */
    cleanup_buffer struct buffer wanted = {0};
    if (starts_with(function, "_Z") || starts_with(function, "_R"))
        buffer_append_string(&wanted, function);
    else
        demangle_append(&wanted, function, strlen(function));
    cleanup(lookup_deinit) struct lookup lookup = {.probes = collector->state,
                                                   .function = function,
                                                   .nearest = {.wanted = buffer_string(&wanted)}};
    TRY(look_up(&lookup, binary));
    /* An old version of the symbol may be a plain function, which nothing calls. */
    if (!lookup.probe.id || lookup.indirect)
        return no_such_function(&lookup, binary);
    int fd;
    TRY(user_probes_open(collector->state, &lookup.probe, &fd));
    struct backend *backend = collector->backend;
    return fd < 0 ? NULL
                  : backend->type->open_probe(backend, collector, lookup.probe.id, fd, "on_probe");
}

static struct error *observe(struct collector *collector, const struct record *record)
{
    return user_probes_observe(collector->state, record);
}

static struct error *update(struct collector *collector, bool present)
{
    (void)present;
    return user_probes_update(collector->state);
}

static void destroy(struct collector *collector)
{
    user_probes_deinit(collector->state);
    free(collector->state);
}

const struct event_type uprobe_events = {
    .matches = matches,
    .add = add,
    .open = open_uprobe,
    .observe = observe,
    .update = update,
    .destroy = destroy,
};
