#include "capture/doctor/refusal.h"

#include "base/os/file.h"
#include "capture/target/system.h"

#include <errno.h>
#include <sys/prctl.h>

bool can_be_granted(int capability)
{
    /* A kernel that does not know it gives an error, and asks for CAP_SYS_ADMIN in its place. */
    return prctl(PR_CAPBSET_READ, capability, 0, 0, 0) != 0 && !in_user_namespace();
}

enum cause cause_of_refusal(int capability, enum cause for_user)
{
    if (has_capability(capability))
        return CAUSE_POLICY;
    return geteuid() && can_be_granted(capability) ? for_user : CAUSE_CONTAINER;
}

bool kernel_is_locked_down(void)
{
    enum { LIMIT = 1 << 16 };
    cleanup_buffer struct buffer text = {0};
    error_destroy(read_file("/sys/kernel/security/lockdown", LIMIT, &text));
    if (text.length)
        return strstr(buffer_string(&text), "[confidentiality]") != NULL;
    /* Containers and small systems don't mount securityfs. */
    error_destroy(read_file("/proc/cmdline", LIMIT, &text));
    return strstr(buffer_string(&text), "lockdown=confidentiality") != NULL;
}

struct error *lockdown_refusal(const char *what)
{
    return error_because(
        CAUSE_LOCKDOWN,
        error_create(ERROR_PERMISSION,
                     "the kernel is in lockdown (confidentiality), which forbids %s to everyone",
                     what));
}

const char *describe_ptrace_refusal(uint32_t tid, int number)
{
    struct task_status status;
    /* The files of a thread that has given up its memory are root's, whoever ran it. */
    uint64_t code;
    if (!read_task_status(tid, &status) || !read_task_stat(tid, STAT_START_CODE, &code) || !code)
        return NULL;
    if (status.uid != geteuid())
        return "they belong to another user";
    /* The files of such a process are root's, so the refusal comes before Yama is asked. */
    if (number == EACCES)
        return "their process is not dumpable: it has had privileges, or has asked for that "
               "with PR_SET_DUMPABLE";
    /* Yama guards a process's registers and memory, and not its mappings. */
    if (kernel_setting("yama/ptrace_scope", 0) > 0 && !mappings_are_hidden(tid))
        return "kernel.yama.ptrace_scope forbids it";
    return "their process has privileges that wick lacks, or a security module shields it";
}
