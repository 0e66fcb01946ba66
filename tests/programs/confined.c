/*
 * confined RULE COMMAND...: runs it as containers and service managers do. RULE is "no-bpf",
 * "no-perf" or "no-seccomp", for a seccomp filter; or a mask of capabilities, for user 1000 with
 * only those.
 */
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool refuse(unsigned call)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof(steps) / sizeof(steps[0]), steps};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

static bool become_user(uint64_t mask)
{
    uint32_t low = (uint32_t)mask, high = (uint32_t)(mask >> 32);
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {{low, low, low}, {high, high, high}};
    if (prctl(PR_SET_KEEPCAPS, 1) || setgroups(0, NULL) || setgid(1000) || setuid(1000) ||
        syscall(SYS_capset, &header, sets))
        return false;
    for (int number = 0; number < 64; number++)
        if (mask >> number & 1 && prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, number, 0, 0))
            return false;
    return true;
}

int main(int argc, char **argv)
{
    if (argc > 2 &&
        (strcmp(argv[1], "no-bpf") == 0       ? refuse(SYS_bpf)
         : strcmp(argv[1], "no-perf") == 0    ? refuse(SYS_perf_event_open)
         : strcmp(argv[1], "no-seccomp") == 0 ? refuse(SYS_seccomp)
                                              : become_user(strtoull(argv[1], NULL, 0))))
        execvp(argv[2], argv + 2);
    perror("confined");
    return EXIT_FAILURE;
}
