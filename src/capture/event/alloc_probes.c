/* The feeder that puts user probes on the allocator, and samples the calls in eBPF. */
#include "base/os/file.h"
#include "capture/bpf/backend.h"
#include "capture/event/alloc_feeder.h"
#include "capture/probe/allocator_probes.h"

#include <sys/sysinfo.h>

enum {
    DEFAULT_INTERVAL = 1024,
    /* By default a small program is not sampled at all. */
    UNTHINNED_ALLOCATIONS = 20000,
};

/* The most that the kernel will promise at once, by vm.overcommit_memory. */
static uint64_t largest_block(void)
{
    enum { ALWAYS = 1, STRICT = 2 };
    long long policy = 0;
    uint64_t kilobytes;
    struct sysinfo system;
    read_integer_file("/proc/sys/vm/overcommit_memory", &policy);
    if (policy == STRICT && read_keyed_number("/proc/meminfo", "CommitLimit:", 10, &kilobytes))
        return kilobytes * 1024;
    if (policy == ALWAYS || sysinfo(&system) != 0)
        return UINT64_MAX;
    return (system.totalram + system.totalswap) * system.mem_unit;
}

static struct error *plan(void *state, struct collector *collector, const struct alloc_needs *needs)
{
    (void)state;
    struct settings *settings = &collector->plan->settings;
    settings->leaks = needs->frees;
    settings->heap = needs->inherited_frees;
    if (settings->alloc_collector)
        return NULL;
    collector->cost = COST_OF_A_USER_PROBE;
    settings->user_probes = true;
    settings->alloc_collector = collector->index + 1U;
    settings->unthinned_allocations = needs->interval ? 0 : UNTHINNED_ALLOCATIONS;
    settings->largest_block = largest_block();
    settings->page_size = (unsigned)getpagesize();
    TRY(collector_use_program(collector, "on_resident_memory"));
    TRY(collector_use_program(collector, "on_allocated"));
    return collector_use_program(collector, "on_allocate");
}

static struct error *open_probes(void *state, struct collector *collector)
{
    collector->accounts[0].counted_in_kernel = collector_event(collector, 0) != NULL;
    return allocator_probes_open(state, collector);
}

static struct programs *programs_for(const struct allocator_probes *probes)
{
    return programs_of(probes->collector->backend);
}

static void set_interval(void *state, uint64_t interval)
{
    programs_controls(programs_for(state))->alloc_interval = interval;
}

static struct error *observe(void *state, const struct record *record)
{
    return allocator_probes_observe(state, record);
}

static void forget_block(void *state, uint32_t pid, uint64_t address)
{
    programs_forget_block(programs_for(state), pid, address);
}

static struct error *update(void *state)
{
    struct allocator_probes *probes = state;
    struct collector *collector = probes->collector;
    uint64_t oversized = programs_losses(programs_for(probes)).oversized_requests;
    if (oversized)
        set_problem(collector->recording, "oversized", collector->name,
                    "record leaks too, which sees each call's result",
                    "%s of the requests asked for over %s, which is more than the kernel backs "
                    "here, and those are not counted",
                    format_count(oversized).text,
                    format_bytes((double)collector->plan->settings.largest_block).text);
    return user_probes_update(&probes->probes);
}

static void deinit(void *state)
{
    allocator_probes_deinit(state);
}

const struct alloc_feeder probe_feeder = {
    .size = sizeof(struct allocator_probes),
    .default_interval = DEFAULT_INTERVAL,
    .plan = plan,
    .open = open_probes,
    .set_interval = set_interval,
    .observe = observe,
    .forget_block = forget_block,
    .update = update,
    .deinit = deinit,
};
