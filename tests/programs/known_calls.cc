// known_calls MODE COUNT: makes known numbers of calls, from known places.
#include "own_frames.h"

#include <cstdlib>
#include <fcntl.h>
#include <sched.h>
#include <string>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

static char bytes[1 << 16];
static int count;

static void check(bool succeeded)
{
    if (!succeeded)
        exit(1);
}

namespace shop
{
FRAME int checkout(int)
{
    return getppid() > 0;
}

FRAME int checkout(double)
{
    return getppid() > 0;
}
} // namespace shop

extern "C" {
FRAME void often()
{
    for (int i = 0; i < 3 * count; i++)
        check(shop::checkout(i));
}

FRAME void seldom()
{
    for (int i = 0; i < count; i++)
        check(shop::checkout(0.5));
}

FRAME void write_small(int fd)
{
    check(write(fd, bytes, 7) == 7);
}

FRAME void read_large(int fd)
{
    check(read(fd, bytes, 1000) == 1000);
}

FRAME void read_short(int fd)
{
    check(pread(fd, bytes, sizeof(bytes), 0) == 300 && read(-1, bytes, 5) < 0);
}

FRAME void write_pieces(int fd)
{
    iovec pieces[] = {{bytes, 100}, {bytes, 200}};
    check(writev(fd, pieces, 2) == 300);
}

FRAME void copy_file(int from, int to)
{
    off_t offset = 0;
    check(sendfile(to, from, &offset, 250) == 250);
}

FRAME void send_messages(int fd)
{
    iovec pieces[] = {{bytes, 11}, {bytes, 22}};
    mmsghdr messages[2] = {};
    for (int i = 0; i < 2; i++) {
        messages[i].msg_hdr.msg_iov = &pieces[i];
        messages[i].msg_hdr.msg_iovlen = 1;
    }
    check(sendmmsg(fd, messages, 2, 0) == 2);
}

FRAME void stage(int milliseconds)
{
    FOR_MILLISECONDS(milliseconds, 20000)
    STAY();
}

#define STAGE(name, milliseconds)                                                                  \
    FRAME void name()                                                                              \
    {                                                                                              \
        stage(milliseconds);                                                                       \
        STAY();                                                                                    \
    }

STAGE(long_before, 200)
STAGE(just_before, count)
STAGE(mishap, 0)
STAGE(afterwards, 200)
}

static void transfer()
{
    int zero = open("/dev/zero", O_RDWR), file = open("scratch", O_RDWR | O_CREAT | O_TRUNC, 0600);
    int pair[2];
    check(socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) == 0);
    for (int i = 0; i < count; i++) {
        write_small(zero);
        read_large(zero);
    }
    write_pieces(file);
    read_short(file);
    copy_file(file, pair[0]);
    send_messages(pair[0]);
}

// Relatives that come and go on one CPU, while the process that made them goes on calling.
static void call_among_relatives()
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof(cpus), &cpus);
    usleep(500000);
    for (int i = 0; i < 10; i++) {
        std::thread(seldom).join();
        if (fork() == 0) {
            seldom();
            _exit(0);
        }
        wait(nullptr);
        often();
    }
}

int main(int argc, char **argv)
{
    check(argc == 3);
    std::string mode = argv[1];
    count = atoi(argv[2]);
    if (mode == "io") {
        transfer();
    } else if (mode == "family") {
        call_among_relatives();
    } else if (mode == "mishap") {
        long_before();
        just_before();
        mishap();
        afterwards();
        pause();
    } else {
        often();
        seldom();
    }
    return 0;
}
