/* Outside a probe, uretprobe raises SIGILL. So the signal shows that a call got through. */
#include "capture/probe/return_probes.h"

#include "capture/target/system.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { URETPROBE_CALL = 335 };

static volatile sig_atomic_t got_through;

static void note_signal(int number)
{
    (void)number;
    got_through = true;
}

static bool call_gets_through(void)
{
    got_through = false;
    syscall(URETPROBE_CALL);
    return got_through;
}

/* In a child, with only async-signal-safe calls. wick's own filter may hide that the call exists.
 */
static bool try_under_filter(bool surely_exists)
{
    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, SIGILL);
    sigaction(SIGILL, &(struct sigaction){.sa_handler = note_signal}, NULL);
    pthread_sigmask(SIG_SETMASK, &others, NULL);
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    if (!call_gets_through())
        return !surely_exists;
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, URETPROBE_CALL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {ARRAY_SIZE(steps), steps};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0 && call_gets_through();
}

bool return_probes_are_safe(void)
{
    if (THIS_MACHINE != EM_X86_64)
        return true;
    bool surely_exists = kernel_is_at_least(6, 11);
    pid_t child = fork();
    if (child == 0)
        _exit(!try_under_filter(surely_exists));
    int status = -1;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0;
}
