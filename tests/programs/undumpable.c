/* undumpable MILLISECONDS: closes itself to its own user, as ssh-agent does, and sleeps. */
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    return argc < 2 || prctl(PR_SET_DUMPABLE, 0) || usleep((useconds_t)atoi(argv[1]) * 1000);
}
