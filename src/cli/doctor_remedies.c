#include "cli/doctor_remedies.h"

#include "capture/doctor/refusal.h"
#include "capture/target/system.h"

#include <ctype.h>
#include <inttypes.h>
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

static void remedy_by_setting(struct finding *finding, const char *name, uint64_t value)
{
    /* Containers mount the settings read-only, even for their root. */
    bool elsewhere = in_user_namespace() ||
                     (!geteuid() && access("/proc/sys/kernel/perf_event_paranoid", W_OK) != 0);
    buffer_printf(&finding->fix, "%s the kernel's setting, for all users and until the next boot",
                  elsewhere ? "as root on the host, change" : "change");
    buffer_printf(&finding->command, "%ssysctl kernel.%s=%" PRIu64, sudo(), name, value);
}

static bool is_obtainable(uint64_t wanted)
{
    for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++)
        if (wanted & CAPABILITY(capabilities[i].number) && !can_be_granted(capabilities[i].number))
            return false;
    return true;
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

static void remedy_by_capabilities(struct finding *finding, uint64_t wanted)
{
    if (!geteuid() || !is_obtainable(wanted)) {
        remedy_by_container(finding, wanted);
    } else if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1) {
        buffer_append_string(&finding->fix,
                             "sudo and setcap have no effect here (no_new_privs): have whatever "
                             "starts wick pass the capabilities on, as systemd's "
                             "AmbientCapabilities= does");
    } else if (wanted & (CAPABILITY(CAP_SYS_ADMIN) | CAPABILITY(CAP_DAC_READ_SEARCH))) {
        /* On a file, these would give every user root's powers, or every file's contents. */
        buffer_append_string(&finding->fix, "run wick with sudo");
    } else {
        buffer_append_string(&finding->fix,
                             "run wick with sudo, or give its file these capabilities, with which "
                             "all who may run it can watch the whole machine");
        append_setcap(&finding->command, wanted);
    }
}

static void remedy_by_limit(struct finding *finding, int resource, uint64_t wanted)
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

static void remedy_for_policy(struct finding *finding)
{
    if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) <= 0) {
        buffer_append_string(&finding->fix, "see what SELinux or AppArmor logged, and allow that");
        buffer_printf(&finding->command, "%sdmesg | grep -iE 'avc:|apparmor'", sudo());
        return;
    }
    buffer_append_string(&finding->fix,
                         "a seccomp filter is in force: have it allow perf_event_open and bpf, as "
                         "Docker's does for a container with these capabilities (an old Docker "
                         "needs --security-opt seccomp=unconfined)");
    buffer_append_string(&finding->command, "docker run --cap-add BPF --cap-add PERFMON IMAGE");
}

void word_need(struct finding *finding)
{
    const struct need *need = &finding->need;
    switch (need->kind) {
    case NEED_SETTING:
        remedy_by_setting(finding, need->setting, need->value);
        break;
    case NEED_CAPABILITIES:
        remedy_by_capabilities(finding, need->value);
        break;
    case NEED_LOCKED_MEMORY:
        remedy_by_limit(finding, RLIMIT_MEMLOCK, need->value);
        break;
    case NEED_DESCRIPTORS:
        remedy_by_limit(finding, RLIMIT_NOFILE, need->value);
        break;
    case NEED_POLICY:
        remedy_for_policy(finding);
        break;
    case NEED_HOST_PIDS:
        buffer_append_string(&finding->fix, "to record those, share the host's pids");
        buffer_append_string(&finding->command, "docker run --pid=host IMAGE");
        break;
    case NEED_NOTHING:
        break;
    }
}
