#include "capture/bpf/programs.h"

#include "capture/bpf/libbpf_log.h"
#include "capture/doctor/refusal.h"
#include "capture/perf/perf_open.h"
#include "capture/target/system.h"
#include "ingest/ingest.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/capability.h>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion"
#include "recorder.skel.h"
#pragma GCC diagnostic pop

enum { LOG_SIZE = 1 << 20, MOST_BLOCKS = 1 << 20 };

struct programs {
    struct recorder_bpf *skeleton;
    fd_vector links;
    /* Room for one from each possible CPU. */
    VECTOR(struct event_counts) counts;
    VECTOR(struct cpu_state) cpus;
    char *log;
};

static struct bpf_program *program_named(struct programs *programs, const char *name)
{
    return bpf_object__find_program_by_name(programs->skeleton->obj, name);
}

bool may_load_programs(void)
{
    return has_capability(CAP_SYS_ADMIN) ||
           (has_capability(CAP_BPF) && has_capability(CAP_PERFMON));
}

bool has_kernel_types(void)
{
    return access("/sys/kernel/btf/vmlinux", R_OK) == 0;
}

static struct error *check_kernel(const struct target *target)
{
    if (!may_load_programs() && kernel_is_locked_down())
        return lockdown_refusal("eBPF");
    if (!may_load_programs())
        return error_because(
            cause_of_refusal(has_capability(CAP_BPF) ? CAP_PERFMON : CAP_BPF, CAUSE_NOT_ROOT),
            error_create(ERROR_PERMISSION, "eBPF needs root, or CAP_BPF and CAP_PERFMON"));
    if (!has_kernel_types())
        return error_create(ERROR_UNSUPPORTED,
                            "eBPF needs the kernel's BTF, and /sys/kernel/btf/vmlinux is missing");
    if (target->kind == TARGET_CGROUP && !target->cgroup_v2)
        return error_create(ERROR_UNSUPPORTED, "eBPF can't filter by a cgroup of version 1");
    return NULL;
}

/* The verifier's reason stands just before its line of statistics. */
static struct error *load_failure(int number, char *log)
{
    bool recent = kernel_is_at_least(5, 19);
    const char *age = recent ? "" : ", which need Linux 5.19";
    /* Lockdown takes away the helpers that read the kernel's memory, as if they were too new. */
    if (kernel_is_locked_down() || (recent && (strstr(log, "unknown func bpf_probe_read") ||
                                               strstr(log, "cannot use helper bpf_probe_read"))))
        return lockdown_refusal("eBPF");
    char *statistics = strstr(log, "\nprocessed ");
    if (statistics) {
        *statistics = '\0';
        const char *line = strrchr(log, '\n');
        return error_create(ERROR_UNSUPPORTED, "the kernel refuses wick's eBPF programs%s (%.200s)",
                            age, line ? line + 1 : log);
    }
    if (number == EPERM || number == EACCES || number == ENOSYS)
        return error_create(ERROR_PERMISSION, "a seccomp filter or a security module refuses eBPF");
    return error_from_errno(number, "cannot load the eBPF programs%s", age);
}

static void choose(struct programs *programs, const struct target *target,
                   const struct program_plan *plan)
{
    struct recorder_bpf *skeleton = programs->skeleton;
    const struct settings *settings = &plan->settings;
    struct bpf_program *program;
    bpf_object__for_each_program (program, skeleton->obj)
        bpf_program__set_autoload(program, false);
    vector_for_each (name, &plan->names)
        bpf_program__set_autoload(program_named(programs, *name), true);
    bool tasks = target_is_tasks(target);
    bpf_program__set_autoload(skeleton->progs.on_exec, true);
    bpf_program__set_autoload(skeleton->progs.on_new_task, true);
    bpf_program__set_autoload(skeleton->progs.charge_at_switch, tasks);
    bpf_program__set_autoload(skeleton->progs.adopt_task,
                              tasks ? target->kind != TARGET_COMMAND
                                    : target->kind == TARGET_CGROUP && follows_waits(settings));
    memcpy((void *)&skeleton->rodata->settings, settings, sizeof(*settings));
    bpf_map__set_max_entries(skeleton->maps.ring, (uint32_t)settings->ring_size);
    if (bpf_program__autoload(skeleton->progs.adopt_task))
        bpf_map__set_max_entries(skeleton->maps.wanted, 1 << 16);
    if (settings->leaks)
        bpf_map__set_max_entries(skeleton->maps.blocks, MOST_BLOCKS);
}

static struct error *attach_tracepoints(struct programs *programs)
{
    struct bpf_program *program;
    bpf_object__for_each_program (program, programs->skeleton->obj) {
        const char *section = bpf_program__section_name(program), *point = path_base(section);
        bool typed = starts_with(section, "tp_btf/");
        if (!bpf_program__autoload(program) || !(typed || starts_with(section, "raw_tp/")))
            continue;
        int link = bpf_raw_tracepoint_open(typed ? NULL : point, bpf_program__fd(program));
        if (link < 0)
            return error_from_errno(errno, "cannot attach to the tracepoint %s", point);
        TRY(keep_fd(&programs->links, link));
    }
    return NULL;
}

static struct error *load(struct programs *programs, const struct target *target,
                          const struct program_plan *plan)
{
    int cpus = libbpf_num_possible_cpus();
    if (cpus < 0)
        return error_from_errno(-cpus, "cannot read /sys/devices/system/cpu/possible");
    TRY_ALLOC(vector_resize(&programs->counts, (size_t)cpus) &&
              vector_resize(&programs->cpus, (size_t)cpus));
    TRY_ALLOC(programs->log = calloc(1, LOG_SIZE));
    struct bpf_object_open_opts options = {
        .sz = sizeof(options), .kernel_log_buf = programs->log, .kernel_log_size = LOG_SIZE};
    programs->skeleton = recorder_bpf__open_opts(&options);
    if (!programs->skeleton)
        return error_from_errno(errno, "cannot open the eBPF programs");
    choose(programs, target, plan);
    int result = recorder_bpf__load(programs->skeleton);
    if (result)
        return load_failure(-result, programs->log);
    uint32_t first = 0;
    if (target->kind == TARGET_CGROUP &&
        bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.cgroup), &first, &target->cgroup,
                            BPF_ANY))
        return error_from_errno(errno, "cannot filter by the cgroup %s", target->cgroup_path);
    return attach_tracepoints(programs);
}

struct error *programs_create(const struct target *target, const struct program_plan *plan,
                              struct programs **result)
{
    TRY(check_kernel(target));
    struct programs *programs = calloc(1, sizeof(*programs));
    TRY_ALLOC(programs);
    libbpf_print_fn_t printer = libbpf_log_mute();
    struct error *error = load(programs, target, plan);
    libbpf_log_restore(printer);
    if (error)
        programs_destroy(programs);
    else
        *result = programs;
    return error;
}

void programs_destroy(struct programs *programs)
{
    if (!programs)
        return;
    close_all(&programs->links);
    recorder_bpf__destroy(programs->skeleton);
    vector_deinit(&programs->counts);
    vector_deinit(&programs->cpus);
    free(programs->log);
    free(programs);
}

struct error *programs_attach(struct programs *programs, const char *name, int fd, uint64_t cookie)
{
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
    int program = bpf_program__fd(program_named(programs, name)), link;
    do
        link = bpf_link_create(program, fd, BPF_PERF_EVENT, &options);
    while (link == -EMFILE && raise_descriptor_limit());
    if (link < 0)
        return error_from_errno(-link, "cannot attach an eBPF program to an event");
    return keep_fd(&programs->links, link);
}

struct error *programs_iterate(struct programs *programs, const char *name)
{
    int program = bpf_program__fd(program_named(programs, name));
    cleanup_close int link = bpf_link_create(program, 0, BPF_TRACE_ITER, NULL);
    cleanup_close int iterator = link < 0 ? -1 : bpf_iter_create(link);
    char nothing;
    ssize_t result = -1;
    while (iterator >= 0 && (result = read(iterator, &nothing, 1)) < 0 && errno == EAGAIN)
        continue;
    return result < 0 ? error_from_errno(errno, "cannot go through the running tasks") : NULL;
}

static struct error *want(struct programs *programs, const uint32_t *ids, size_t count,
                          uint64_t kind)
{
    for (const uint32_t *id = ids; count--; id++) {
        uint64_t key = kind | *id;
        if (bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.wanted), &key, "", BPF_ANY))
            return error_from_errno(errno, "cannot follow task %u", *id);
    }
    return NULL;
}

struct error *programs_adopt(struct programs *programs, const struct target *target)
{
    if (target->kind == TARGET_COMMAND) {
        uint32_t pid = (uint32_t)target->child.pid;
        __atomic_fetch_or(&programs->skeleton->bss->followed_pids[pid % MOST_PIDS / 64],
                          1ULL << pid % 64, __ATOMIC_RELAXED);
        /* on_exec notes its ids, in the kernel's own way. */
        struct task_state state = {.following = FOLLOW_AFTER_EXEC};
        if (bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.tasks), &target->child.pidfd,
                                &state, BPF_ANY))
            return error_from_errno(errno, "cannot follow %s", target->child.name);
        return NULL;
    }
    if (!bpf_program__autoload(programs->skeleton->progs.adopt_task))
        return NULL;
    const u32_vector *threads =
        target->kind == TARGET_SELF ? &target->threads : &target->options->tids;
    TRY(want(programs, target->processes.items, target->whole_processes, 0));
    TRY(want(programs, threads->items, threads->count, WANTED_THREAD));
    /* Twice, for a thread that was started behind the first pass by one still ahead of it. */
    TRY(programs_iterate(programs, "adopt_task"));
    return programs_iterate(programs, "adopt_task");
}

volatile struct controls *programs_controls(struct programs *programs)
{
    return &programs->skeleton->bss->controls;
}

int programs_ring(const struct programs *programs)
{
    return bpf_map__fd(programs->skeleton->maps.ring);
}

void programs_set_stack_top(struct programs *programs, uint32_t tid, uint64_t top)
{
    bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.tops), &tid, &top, BPF_ANY);
}

void programs_set_large_frames(struct programs *programs, uint32_t tid,
                               const struct frame_insides *frames)
{
    bpf_map_update_elem(bpf_map__fd(programs->skeleton->maps.large_frames), &tid, frames, BPF_ANY);
}

void programs_watch_runtime(struct programs *programs, const struct runtime_notice *notice)
{
    bpf_map_update_elem(bpf_object__find_map_fd_by_name(programs->skeleton->obj, notice->map_name),
                        &notice->pid, notice->value, notice->replaces ? BPF_ANY : BPF_NOEXIST);
}

void programs_forget_block(struct programs *programs, uint32_t pid, uint64_t address)
{
    bpf_map_delete_elem(bpf_map__fd(programs->skeleton->maps.blocks),
                        &(struct block_key){pid, address});
}

const volatile __u64 *programs_followed_pids(const struct programs *programs)
{
    return programs->skeleton->bss->followed_pids;
}

struct event_counts programs_count(struct programs *programs, size_t collector, size_t which)
{
    struct event_counts sum = {0};
    uint32_t key = (uint32_t)(collector * EVENTS_PER_COLLECTOR + which);
    if (bpf_map_lookup_elem(bpf_map__fd(programs->skeleton->maps.counts_by_event), &key,
                            programs->counts.items))
        return sum;
    vector_for_each (counts, &programs->counts) {
        sum.offered += counts->offered;
        sum.lost += counts->lost;
        sum.lost_weight += counts->lost_weight;
        sum.traps += counts->traps;
        sum.thinned += counts->thinned;
    }
    return sum;
}

uint64_t programs_cpu_time(struct programs *programs)
{
    uint64_t sum = 0;
    if (!bpf_map_lookup_elem(bpf_map__fd(programs->skeleton->maps.cpu_states), &(uint32_t){0},
                             programs->cpus.items))
        vector_for_each (cpu, &programs->cpus)
            sum += cpu->cpu_time;
    return sum;
}

struct losses programs_losses(const struct programs *programs)
{
    return *(const volatile struct losses *)&programs->skeleton->bss->losses;
}
