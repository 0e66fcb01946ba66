#include "capture/doctor/remedy.h"

#include "capture/target/system.h"

#include <ctype.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>

static const struct {
    int number;
    const char *name;
} capabilities[] = {
    {CAP_BPF, "BPF"},
    {CAP_PERFMON, "PERFMON"},
    {CAP_SYSLOG, "SYSLOG"},
    {CAP_SYS_PTRACE, "SYS_PTRACE"},
    {CAP_DAC_READ_SEARCH, "DAC_READ_SEARCH"},
    {CAP_SYS_ADMIN, "SYS_ADMIN"},
};

static const char *sudo(void)
{
    return geteuid() ? "sudo " : "";
}

void remedy_by_setting(struct finding *finding, const char *name, long long value)
{
    /* Containers mount the settings read-only, even for their root. */
    bool elsewhere = in_user_namespace() ||
                     (!geteuid() && access("/proc/sys/kernel/perf_event_paranoid", W_OK) != 0);
    buffer_printf(&finding->fix, "%s the kernel's setting, for all users and until the next boot",
                  elsewhere ? "on the host, change" : "change");
    buffer_printf(&finding->command, "%ssysctl kernel.%s=%lld", elsewhere ? "sudo " : sudo(), name,
                  value);
}

static bool is_obtainable(uint64_t wanted)
{
    for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++)
        if (wanted & CAPABILITY(capabilities[i].number) &&
            prctl(PR_CAPBSET_READ, capabilities[i].number, 0, 0, 0) == 0)
            return false;
    return !in_user_namespace();
}

static void remedy_by_container(struct finding *finding, uint64_t wanted)
{
    buffer_printf(&finding->fix,
                  "record from the host, or start the container with these options%s",
                  in_user_namespace() ? ", as the host's root: capabilities in a user namespace "
                                        "do not count"
                                      : "");
    buffer_append_string(&finding->command, "docker run");
    if (in_user_namespace())
        buffer_append_string(&finding->command, " --userns=host");
    for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++)
        if (wanted & CAPABILITY(capabilities[i].number))
            buffer_printf(&finding->command, " --cap-add %s", capabilities[i].name);
    buffer_append_string(&finding->command, " IMAGE");
}

/* setcap replaces a file's whole set, so the command names those that wick has as well. */
static void append_setcap(struct buffer *command, uint64_t wanted)
{
    const char *before = "setcap ";
    buffer_append_string(command, sudo());
    for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++) {
        if (!(wanted & CAPABILITY(capabilities[i].number)) &&
            !has_capability(capabilities[i].number))
            continue;
        buffer_printf(command, "%scap_", before);
        for (const char *letter = capabilities[i].name; *letter; letter++)
            buffer_append_byte(command, tolower(*letter));
        before = ",";
    }
    buffer_append_string(command, "=ep ");
    append_own_path(command);
}

void remedy_by_capabilities(struct finding *finding, uint64_t wanted)
{
    if (!is_obtainable(wanted)) {
        remedy_by_container(finding, wanted);
    } else if (wanted & CAPABILITY(CAP_SYS_ADMIN)) {
        /* On a file, that one would be as good as root for every user. */
        buffer_append_string(&finding->fix, "run wick with sudo");
    } else if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1) {
        buffer_append_string(&finding->fix,
                             "sudo and setcap have no effect here (no_new_privs): have whatever "
                             "starts wick pass the capabilities on, as systemd's "
                             "AmbientCapabilities= does");
    } else {
        buffer_append_string(&finding->fix,
                             "run wick with sudo, or give its file these capabilities, with which "
                             "all who may run it can watch the whole machine");
        append_setcap(&finding->command, wanted);
    }
}

void remedy_by_limit(struct finding *finding, int resource, uint64_t wanted)
{
    bool memory = resource == RLIMIT_MEMLOCK;
    struct rlimit limit = {0};
    getrlimit((__rlimit_resource_t)resource, &limit);
    buffer_append_string(&finding->fix, "raise the limit in this shell");
    if (wanted <= limit.rlim_max) {
        buffer_printf(&finding->command, "ulimit -S -%c %" PRIu64, memory ? 'l' : 'n',
                      memory ? wanted / 1024 : wanted);
        return;
    }
    const char *name = memory ? "memlock" : "nofile";
    buffer_printf(&finding->fix, " (for a container: --ulimit %s=%" PRIu64 ")", name, wanted);
    buffer_printf(&finding->command, "%sprlimit --pid $$ --%s=%" PRIu64, sudo(), name, wanted);
}

void remedy_for_policy(struct finding *finding)
{
    if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) <= 0) {
        buffer_append_string(&finding->fix,
                             "see what lockdown, SELinux or AppArmor logged, and allow that");
        buffer_printf(&finding->command, "%sdmesg | grep -iE 'lockdown|avc:|apparmor'", sudo());
        return;
    }
    buffer_append_string(&finding->fix,
                         "a seccomp filter is in force: have it allow perf_event_open and bpf, as "
                         "Docker's does for a container with these capabilities (an old Docker "
                         "needs --security-opt seccomp=unconfined)");
    buffer_append_string(&finding->command, "docker run --cap-add BPF --cap-add PERFMON IMAGE");
}
