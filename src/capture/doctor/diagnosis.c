#include "capture/doctor/diagnosis.h"

#include "capture/bpf/backend.h"
#include "capture/doctor/refusal.h"
#include "capture/event/counters.h"
#include "capture/perf/perf_open.h"
#include "capture/perf/rings.h"
#include "capture/probe/tracefs.h"
#include "capture/target/system.h"
#include "symbol/kernel/kallsyms.h"

#include <errno.h>
#include <sys/resource.h>

/* What makes wick without root as good as with it, for its user's own programs. */
#define PROFILING (CAPABILITY(CAP_BPF) | CAPABILITY(CAP_PERFMON) | CAPABILITY(CAP_SYSLOG))

/* What the checks share. Each may rely on those before it. */
struct examination {
    u32_vector cpus;
    long long paranoid;
    bool samples, loads_programs;
};

static void conclude(struct finding *finding, bool ok, const char *format, ...) printf_like(3, 4);
static void conclude(struct finding *finding, bool ok, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&finding->what, format, arguments);
    va_end(arguments);
    finding->ok = ok;
}

/* 0, or why a timer can't be opened. */
static int try_timer(int pid, int cpu)
{
    struct perf_event_attr attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    attr.exclude_kernel = 1;
    attr.sample_period = 1000000;
    return perf_try(&attr, pid, cpu);
}

/* For something that perf_event_paranoid allows at LEVEL and below, and that was refused. */
static void blame_paranoia(const struct examination *examination, struct finding *finding,
                           long long level)
{
    if (!paranoia_forbids(level)) {
        buffer_append_string(&finding->what, ": perf_event_open is refused");
        finding->need.kind = NEED_POLICY;
        return;
    }
    buffer_printf(&finding->what, ": kernel.perf_event_paranoid is %lld, and this needs %lld%s",
                  examination->paranoid, level, level < 2 ? ", or CAP_PERFMON at 2" : "");
    /* CAP_PERFMON opens less to other users than a lower level does, but not past level 2. */
    if (examination->paranoid <= 2)
        finding->need = (struct need){NEED_CAPABILITIES, PROFILING};
    else
        finding->need = (struct need){NEED_SETTING, (uint64_t)level, "perf_event_paranoid"};
}

static struct error *check_sampling(struct examination *examination, struct finding *finding)
{
    int number = try_timer(0, -1);
    examination->samples = !number;
    conclude(finding, !number, "your own programs %s be sampled", number ? "can't" : "can");
    if (number == EACCES || number == EPERM) {
        blame_paranoia(examination, finding, 2);
    } else if (number) {
        buffer_printf(&finding->what, ": perf_event_open: %s", strerror(number));
        buffer_append_string(&finding->fix,
                             "run on a kernel built with CONFIG_PERF_EVENTS, outside "
                             "any sandbox or emulator that hides it");
    }
    return NULL;
}

static struct error *try_programs(void)
{
    cleanup(profile_destroy_pointer) struct profile *profile = NULL;
    TRY(profile_create(&profile));
    const struct capture_options options = {.self = true, .backend = BACKEND_BPF};
    cleanup(capture_destroy_pointer) struct capture *capture = NULL;
    return capture_create(&options, profile, &capture);
}

static struct error *check_ebpf(struct examination *examination, struct finding *finding)
{
    cleanup(error_destroy_pointer) struct error *refusal = try_programs();
    examination->loads_programs = !refusal;
    if (!refusal) {
        conclude(finding, true, "the eBPF programs load");
        return NULL;
    }
    conclude(finding, false,
             "%s; without it, very deep stacks are cut, very short processes are missed, and "
             "lock, alloc, leaks and io can't be recorded",
             refusal->message);
    if (refusal->cause == CAUSE_LOCKDOWN)
        buffer_append_string(&finding->fix, remedy_for(CAUSE_LOCKDOWN));
    else if (!has_kernel_types())
        buffer_append_string(&finding->fix, "run on a kernel built with CONFIG_DEBUG_INFO_BTF, as "
                                            "distributions' are, with /sys mounted");
    else if (!may_load_programs())
        finding->need = (struct need){NEED_CAPABILITIES, PROFILING};
    else if (paranoia_forbids(0))
        finding->need = (struct need){NEED_SETTING, 2, "perf_event_paranoid"};
    else if (refusal->code == ERROR_PERMISSION)
        finding->need.kind = NEED_POLICY;
    else
        buffer_append_string(&finding->fix, kernel_is_at_least(5, 19)
                                                ? remedy_for(CAUSE_BPF_CHOSEN)
                                                : "run on Linux 5.19 or later");
    return NULL;
}

static struct error *check_kernel_frames(struct examination *examination, struct finding *finding)
{
    bool ok = may_sample_kernel();
    conclude(finding, ok, "time in the kernel %s be sampled", ok ? "can" : "can't");
    if (!ok)
        blame_paranoia(examination, finding, 1);
    return NULL;
}

static struct error *check_kernel_names(struct examination *examination, struct finding *finding)
{
    (void)examination;
    cleanup(kallsyms_deinit) struct kallsyms table = {0};
    cleanup(error_destroy_pointer) struct error *error = kallsyms_read(&table, "/proc/kallsyms");
    long long restriction = kernel_setting("kptr_restrict", 0);
    if (table.symbols.count) {
        conclude(finding, true, "kernel frames can be named");
    } else if (error || !table.hidden) {
        conclude(finding, false, "kernel frames can't be named: %s",
                 error ? error->message : "/proc/kallsyms is empty");
        buffer_append_string(&finding->fix, remedy_for(CAUSE_NO_KALLSYMS));
    } else if (restriction >= 2) {
        conclude(finding, false,
                 "kernel frames can't be named: kernel.kptr_restrict is %lld, which hides their "
                 "addresses from everyone; at 1, CAP_SYSLOG shows them",
                 restriction);
        finding->need = (struct need){NEED_SETTING, 1, "kptr_restrict"};
    } else {
        conclude(finding, false,
                 "kernel frames can't be named: /proc/kallsyms shows addresses only with "
                 "CAP_SYSLOG (kernel.kptr_restrict is %lld)",
                 restriction);
        finding->need = (struct need){NEED_CAPABILITIES, PROFILING};
    }
    return NULL;
}

static struct error *check_whole_system(struct examination *examination, struct finding *finding)
{
    bool ok = !try_timer(-1, (int)examination->cpus.items[0]);
    conclude(finding, ok, "whole CPUs and cgroups %s be sampled", ok ? "can" : "can't");
    if (!ok)
        blame_paranoia(examination, finding, 0);
    return NULL;
}

static struct error *check_other_users(struct examination *examination, struct finding *finding)
{
    (void)examination;
    if (has_capability(CAP_SYS_PTRACE)) {
        conclude(finding, true, "the mappings of other users' running processes can be read");
        return NULL;
    }
    conclude(finding, false,
             "other users' running processes may have cut or unnamed stacks: reading their "
             "mappings needs CAP_SYS_PTRACE");
    finding->need = (struct need){NEED_CAPABILITIES, PROFILING | CAPABILITY(CAP_SYS_PTRACE)};
    return NULL;
}

static struct error *check_private_files(struct examination *examination, struct finding *finding)
{
    (void)examination;
    if (has_capability(CAP_DAC_READ_SEARCH) || has_capability(CAP_DAC_OVERRIDE)) {
        conclude(finding, true, "other users' programs can be read, whatever their mode");
        return NULL;
    }
    conclude(finding, false,
             "other users' programs and libraries can be read only where their mode allows: one of "
             "mode 0700 gets cut and unnamed stacks without CAP_DAC_READ_SEARCH");
    finding->need = (struct need){NEED_CAPABILITIES, CAPABILITY(CAP_DAC_READ_SEARCH)};
    return NULL;
}

static struct error *check_probes(struct examination *examination, struct finding *finding)
{
    (void)examination;
    struct tracefs *tracefs = NULL;
    cleanup(error_destroy_pointer) struct error *error = tracefs_open("probes", &tracefs);
    cleanup_buffer struct buffer list = {0};
    if (!error)
        error = tracefs_read(tracefs, "dynamic_events", &list);
    tracefs_destroy(tracefs);
    if (!error) {
        conclude(finding, true, "tracepoints and user probes can be set%s",
                 access("/sys/bus/event_source/devices/kprobe", F_OK) == 0
                     ? ", and kernel probes"
                     : "; this kernel has no kprobes");
        return NULL;
    }
    if (error->cause == CAUSE_LOCKDOWN) {
        conclude(finding, false, "%s", error->message);
        buffer_append_string(&finding->fix, remedy_for(CAUSE_LOCKDOWN));
        return NULL;
    }
    conclude(finding, false, "tracepoints, probes, alloc and leaks need the kernel's tracefs");
    if (error->code == ERROR_UNSUPPORTED || error->number == ENOENT)
        buffer_append_string(&finding->fix, "run on a kernel built with CONFIG_UPROBE_EVENTS");
    else if (has_capability(CAP_SYS_ADMIN))
        finding->need.kind = NEED_POLICY;
    else
        finding->need = (struct need){NEED_CAPABILITIES, CAPABILITY(CAP_SYS_ADMIN)};
    return NULL;
}

static struct error *check_locked_memory(struct examination *examination, struct finding *finding)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (!examination->samples) {
        conclude(finding, false, "buffers can't be tried until sampling is allowed");
        return NULL;
    }
    cleanup(ring_set_deinit) struct ring_set tasks = {0}, samples = {0};
    cleanup(error_destroy_pointer) struct error *error =
        open_largest_rings(&examination->cpus, TASK_FREQUENCY, &tasks, &samples);
    if (error)
        conclude(finding, false, "no buffer for samples can be had");
    else
        conclude(finding, samples.stack_copy == LARGEST_STACK_COPY || examination->loads_programs,
                 "the perf_event back end can copy %u KB of each stack", samples.stack_copy / 1024);
    if (finding->ok)
        return NULL;
    buffer_printf(&finding->what, ": the limit on locked memory is %s",
                  format_bytes((double)limit.rlim_cur).text);
    /* The ample one serves higher rates too; the other may need no root. */
    uint64_t ample = MAX(2 * limit.rlim_cur, examination->cpus.count * (UINT64_C(5) << 20));
    bool within_reach = limit.rlim_max > MAX(limit.rlim_cur, ample / 4);
    finding->need =
        (struct need){NEED_LOCKED_MEMORY, within_reach ? MIN(ample, limit.rlim_max) : ample};
    return NULL;
}

static struct error *check_descriptors(struct examination *examination, struct finding *finding)
{
    enum { SPARE = 64, ENOUGH_THREADS = 100 };
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    /* Mappings on each CPU; without eBPF also two timers there, and a clock. A probe takes one. */
    uint64_t cpus = examination->cpus.count;
    uint64_t each = !examination->loads_programs   ? 3 * cpus + 1
                    : cpus > MOST_INHERITED_EVENTS ? 1
                                                   : cpus + 1;
    uint64_t threads = (limit.rlim_max - MIN(limit.rlim_max, SPARE)) / each;
    conclude(finding, threads >= ENOUGH_THREADS,
             "the limit of %s open files lets wick attach to about %s threads",
             format_count(limit.rlim_max).text, format_count(threads).text);
    if (!finding->ok)
        finding->need = (struct need){NEED_DESCRIPTORS, MAX(each * 1000, 16384)};
    return NULL;
}

static struct error *check_sample_rate(struct examination *examination, struct finding *finding)
{
    (void)examination;
    long long most = kernel_setting("perf_event_max_sample_rate", HIGHEST_FREQUENCY);
    conclude(finding, most >= TASK_FREQUENCY, "the kernel allows %s samples a second",
             format_count((uint64_t)most).text);
    if (!finding->ok)
        finding->need =
            (struct need){NEED_SETTING, HIGHEST_FREQUENCY, "perf_event_max_sample_rate"};
    return NULL;
}

static struct error *check_counters(struct examination *examination, struct finding *finding)
{
    if (!examination->samples) {
        conclude(finding, false, "hardware counters can't be tried until sampling is allowed");
    } else if (has_hardware_counters()) {
        conclude(finding, true, "hardware events, such as cycles, can be sampled");
    } else {
        conclude(finding, false,
                 "there are no hardware counters; only events like cycles need them");
        buffer_append_string(&finding->fix, "in a virtual machine, have the host pass its PMU on");
    }
    return NULL;
}

static struct error *check_pid_namespace(struct examination *examination, struct finding *finding)
{
    (void)examination;
    if (!inner_pid_namespace()) {
        conclude(finding, true, "all of the machine's processes are visible");
        return NULL;
    }
    conclude(finding, false,
             "this is a container's pid namespace: processes outside it get no user stacks");
    finding->need.kind = NEED_HOST_PIDS;
    return NULL;
}

static const struct check {
    const char *name;
    struct error *(*run)(struct examination *examination, struct finding *finding);
} checks[] = {
    {"sampling", check_sampling},           {"ebpf", check_ebpf},
    {"kernel-frames", check_kernel_frames}, {"kernel-names", check_kernel_names},
    {"whole-system", check_whole_system},   {"other-users", check_other_users},
    {"private-files", check_private_files}, {"probes", check_probes},
    {"locked-memory", check_locked_memory}, {"open-files", check_descriptors},
    {"sample-rate", check_sample_rate},     {"counters", check_counters},
    {"pid-namespace", check_pid_namespace},
};

struct error *diagnose(struct diagnosis *diagnosis)
{
    cleanup_vector u32_vector cpus = {0};
    TRY(list_online_cpus(&cpus));
    struct examination examination = {cpus, kernel_setting("perf_event_paranoid", 2)};
    for (const struct check *check = checks; check < checks + ARRAY_SIZE(checks); check++) {
        TRY_ALLOC(vector_push(&diagnosis->findings, (struct finding){.name = check->name}));
        struct finding *finding = vector_last(&diagnosis->findings);
        TRY(check->run(&examination, finding));
        TRY_ALLOC(!finding->what.failed && !finding->fix.failed && !finding->command.failed);
    }
    diagnosis->backend = examination.loads_programs ? "bpf" : examination.samples ? "perf" : NULL;
    return NULL;
}

void diagnosis_deinit(struct diagnosis *diagnosis)
{
    vector_for_each (finding, &diagnosis->findings) {
        buffer_deinit(&finding->what);
        buffer_deinit(&finding->fix);
        buffer_deinit(&finding->command);
    }
    vector_deinit(&diagnosis->findings);
}
