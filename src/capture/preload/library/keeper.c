/*
 * The library is also a program: the keeper. It holds the library and the channel open, as the
 * command's user, so that they have paths in /proc and need none on a disk. It ends when wick
 * does, however that happens. Nothing has relocated it, so it can use no pointer in its data.
 */
#include "capture/preload/bare.h"
#include "capture/preload/channel.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/prctl.h>

enum { NAP = 2 * MILLISECOND, MOST_NAPS = 1000 };

_Noreturn void run_keeper(void);

#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
_Noreturn void
run_keeper(void)
{
    /* A process may look at another's descriptors only if it has all of that one's capabilities. */
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    static const struct __user_cap_data_struct none[2];
    bare_call(SYS_capset, &header, none);
    bare_call(SYS_prctl, PR_SET_NAME, "wick-keeper");
    bare_call(SYS_chdir, "/");
    struct channel *channel = bare_map(sizeof(*channel), KEEPER_CHANNEL);
    char byte = 0;
    if (channel) {
        bare_call(SYS_write, KEEPER_LIFELINE, &byte, 1);
        while (bare_call(SYS_read, KEEPER_LIFELINE, &byte, 1) == -EINTR)
            continue;
        channel->closed = true;
        channel->tick++;
        /* A loader that has been given the library's path must still find it. */
        for (size_t naps = 0; channel->launches > 0 && naps < MOST_NAPS; naps++)
            futex_wait(&channel->closed, true, NAP);
    }
    for (;;)
        bare_call(SYS_exit_group, 0);
}
