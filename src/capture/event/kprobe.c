/* kprobe:FUNCTION counts the calls of a function of the kernel. */
#include "base/os/file.h"
#include "base/os/proc_text.h"
#include "capture/backend.h"
#include "capture/event/registry.h"
#include "capture/probe/nearest.h"
#include "capture/probe/tracefs.h"

#include <errno.h>
#include <limits.h>

#define PREFIX "kprobe:"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."

static bool matches(const char *name)
{
    return starts_with(name, PREFIX);
}

static struct error *add(struct collector *collector, const char *name)
{
    if (!name[strlen(PREFIX)])
        return error_create(ERROR_USAGE, "kprobe: needs a function, as in kprobe:vfs_read");
    collector->cost = COST_OF_A_KERNEL_PROBE;
    collector_settings(collector)->counts_idle = true;
    return collector_use_hits(collector, "on_probe");
}

static struct error *check_function(const char *wanted)
{
    cleanup_buffer struct buffer text = {0};
    TRY(read_file("/proc/kallsyms", INT_MAX, &text));
    cleanup(nearest_deinit) struct nearest nearest = {.wanted = wanted};
    cleanup_free char *lines = buffer_take_string(&text);
    TRY_ALLOC(lines);
    const char *name;
    for (char *rest = lines; proc_next_function(&rest, &name);) {
        if (string_equal(name, wanted))
            return NULL;
        if (!starts_with(name, "__pfx_") && !strstr(name, ".cold"))
            nearest_offer(&nearest, name);
    }
    return nearest_suggest(&nearest,
                           error_create(ERROR_USAGE, "this kernel has no function %s", wanted));
}

static struct error *explain(struct error *refusal, const char *function)
{
    struct error *misspelling = refusal->code == ERROR_SYSTEM ? check_function(function) : NULL;
    if (misspelling)
        return error_first(misspelling, refusal);
    if (refusal->number == EADDRNOTAVAIL)
        refusal = error_add_remedy(refusal, "several functions have that name: try a caller");
    else if (refusal->number == EINVAL)
        refusal = error_add_remedy(refusal, "some functions are unsafe to probe: try a caller");
    return error_wrap(refusal, "cannot probe %s", function);
}

static struct error *open_kprobe(struct collector *collector)
{
    const char *function = collector->name + strlen(PREFIX);
    TRY(tracefs_open(collector->name, &collector->recording->tracefs));
    /* Anything else would be read by the kernel as an address, an offset or another command. */
    if (function[strspn(function, NAME_CHARACTERS)] || strchr("0123456789", function[0]))
        return check_function(function) ?: error_create(ERROR_USAGE, "cannot probe %s", function);
    struct probe probe = {0};
    struct error *error =
        tracefs_add_location(collector->recording->tracefs, PROBE_KERNEL, function, &probe);
    if (error)
        return explain(error, function);
    return collector->backend->type->open_probe(collector->backend, collector, probe.id, -1,
                                                "on_probe");
}

const struct event_type kprobe_events = {.matches = matches, .add = add, .open = open_kprobe};
