/*
 * Moves known amounts through files, pipes and sockets in the current folder. For each it prints
 * the bytes, the operation and the name that wick is to give, with tabs between.
 *
 *     known_files files|sockets|ipv6|lists|mounts
 *     known_files storm CALLS     writes to four files in turn, from one stack
 *     known_files datagrams CALLS sends to a socket of its own, and receives
 *     known_files many FILES      a few bytes to each, and then much to two late files
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static char data[1 << 16], here[PATH_MAX];

static long checked(long result, const char *what)
{
    if (result < 0) {
        perror(what);
        exit(1);
    }
    return result;
}

#define CHECK(call) checked((long)(call), #call)

static void expect(long bytes, const char *operation, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("%ld\t%s\t", CHECK(bytes), operation);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

static int create(const char *name)
{
    return CHECK(open(name, O_RDWR | O_CREAT | O_TRUNC, 0600));
}

static unsigned long inode_of(int fd)
{
    struct stat status;
    CHECK(fstat(fd, &status));
    return status.st_ino;
}

static void descriptors(void)
{
    int fd = create("first"), copy = dup(fd);
    expect(write(fd, data, 101), "write", "%s/first", here);
    close(fd);
    fd = create("second");
    expect(write(fd, data, 102), "write", "%s/second", here);
    expect(pread(copy, data, 53, 0), "read", "%s/first", here);
    dup2(copy, fd);
    expect(write(fd, data, 103), "write", "%s/first", here);
    if (!fork())
        _exit(write(fd, data, 104) != 104);
    wait(NULL);
    expect(104, "write", "%s/first", here);
    expect(fsync(fd), "sync", "%s/first", here);
    expect(read(999, data, 1) + 1, "read", "[no file]");
}

static void changing_names(void)
{
    CHECK(mkdir("old", 0700));
    CHECK(mkdir("old/deep", 0700));
    int fd = create("old/deep/a");
    expect(write(fd, data, 201), "write", "%s/old/deep/a", here);
    CHECK(rename("old/deep/a", "old/deep/b"));
    expect(write(fd, data, 202), "write", "%s/old/deep/b", here);
    CHECK(rename("old", "new"));
    expect(write(fd, data, 203), "write", "%s/new/deep/b", here);
    CHECK(unlink("new/deep/b"));
    expect(write(fd, data, 204), "write", "%s/new/deep/b (deleted)", here);
    expect(write(create("new/deep/b"), data, 205), "write", "%s/new/deep/b", here);
    expect(write(memfd_create("cache", 0), data, 206), "write", "memfd:cache");
    expect(read(eventfd(1, 0), data, 8), "read", "anon_inode:[eventfd]");
    expect(write(open("/dev/null", O_WRONLY), data, 207), "write", "/dev/null");
}

static void two_files(void)
{
    int from = create("from"), to = create("to"), ends[2];
    CHECK(pipe(ends));
    unsigned long pipe = inode_of(ends[0]);
    expect(pwrite(from, data, 4096, 0), "write", "%s/from", here);
    expect(sendfile(to, from, NULL, 301), "copy", "%s/from -> %s/to", here, here);
    expect(copy_file_range(to, &(off_t){0}, from, NULL, 250, 0), "copy", "%s/to -> %s/from", here,
           here);
    expect(splice(from, NULL, ends[1], NULL, 303, 0), "copy", "%s/from -> pipe:[%lu]", here, pipe);
    expect(vmsplice(ends[0], &(struct iovec){data, 33}, 1, 0), "read", "pipe:[%lu]", pipe);
    expect(vmsplice(ends[1], &(struct iovec){data, 34}, 1, 0), "write", "pipe:[%lu]", pipe);
    char *mapped = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, to, 0);
    expect(msync(mapped, 4096, MS_SYNC), "sync", "%s/to", here);
}

static int waiting_fd, waiting_tid;

static void *wait_in_read(void *unused)
{
    (void)unused;
    __atomic_store_n(&waiting_tid, gettid(), __ATOMIC_RELEASE);
    return (void *)read(waiting_fd, data, 401);
}

/* A descriptor is closed and used again while another thread still waits in a call on it. */
static void reuse_during_call(void)
{
    int ends[2];
    CHECK(pipe(ends));
    waiting_fd = ends[0];
    pthread_t thread;
    pthread_create(&thread, NULL, wait_in_read, NULL);
    for (int call = -1, fd = -1; call != SYS_read || fd != waiting_fd; usleep(1000)) {
        char path[64];
        sprintf(path, "/proc/self/task/%d/syscall",
                __atomic_load_n(&waiting_tid, __ATOMIC_ACQUIRE));
        FILE *state = fopen(path, "r");
        if (state && fscanf(state, "%d %x", &call, &fd) != 2)
            call = -1;
        if (state)
            fclose(state);
    }
    dup2(create("bystander"), ends[0]);
    expect(write(ends[1], data, 401), "write", "pipe:[%lu]", inode_of(ends[1]));
    void *result;
    pthread_join(thread, &result);
    expect((long)result, "read", "pipe:[%lu]", inode_of(ends[1]));
}

struct end {
    int fd;
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
        struct sockaddr_un local;
    };
    socklen_t size;
    char name[64];
};

/* A socket with a port of its own on the loopback address. */
static struct end bound(int family, int type)
{
    struct end end = {CHECK(socket(family, type, 0)), .size = sizeof(end.six)};
    end.any.sa_family = family;
    if (family == AF_INET)
        end.four.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    else
        end.six.sin6_addr = in6addr_loopback;
    CHECK(bind(end.fd, &end.any, end.size));
    CHECK(getsockname(end.fd, &end.any, &end.size));
    sprintf(end.name, "%s %s:%u", type == SOCK_STREAM ? "tcp" : "udp",
            family == AF_INET ? "127.0.0.1" : "[::1]", ntohs(end.four.sin_port));
    return end;
}

static void connection(int family)
{
    struct end server = bound(family, SOCK_STREAM), client = bound(family, SOCK_STREAM);
    CHECK(listen(server.fd, 1));
    CHECK(connect(client.fd, &server.any, server.size));
    int accepted = CHECK(accept(server.fd, NULL, NULL));
    expect(send(client.fd, data, 501, 0), "write", server.name);
    expect(read(accepted, data, 501), "read", client.name);
    /* TCP ignores the address. */
    expect(sendto(accepted, data, 502, 0, &server.any, server.size), "write", client.name);
}

static void datagrams(int family)
{
    struct end a = bound(family, SOCK_DGRAM), b = bound(family, SOCK_DGRAM);
    struct end c = bound(family, SOCK_DGRAM), from = {.size = sizeof(from.six)};
    struct iovec piece = {data, 602};
    expect(sendto(a.fd, data, 601, 0, &b.any, b.size), "write", b.name);
    expect(sendmsg(a.fd, &(struct msghdr){&c.any, c.size, &piece, 1}, 0), "write", c.name);
    expect(recvfrom(b.fd, data, 999, 0, &from.any, &from.size), "read", a.name);
    expect(recvmsg(c.fd, &(struct msghdr){&from.any, from.size, &piece, 1}, 0), "read", a.name);
    CHECK(connect(b.fd, &c.any, c.size));
    expect(write(b.fd, data, 603), "write", c.name);
    expect(sendto(b.fd, data, 604, 0, &a.any, a.size), "write", a.name);
    expect(read(c.fd, data, 999), "read", "udp on port %u", ntohs(c.four.sin_port));
    /* With no room for the sender, the buffer still holds an earlier one. */
    expect(recvfrom(a.fd, data, 999, 0, &from.any, &(socklen_t){0}), "read", "udp on port %u",
           ntohs(a.four.sin_port));
}

static void unix_sockets(void)
{
    struct sockaddr_un path = {AF_UNIX, "stream.sock"}, abstract = {AF_UNIX};
    int server = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0), pair[2];
    CHECK(bind(server, (void *)&path, sizeof(path)));
    CHECK(listen(server, 1));
    CHECK(connect(client, (void *)&path, sizeof(path)));
    expect(write(client, data, 701), "write", "unix stream.sock");
    expect(read(accept(server, NULL, NULL), data, 701), "read", "unix stream.sock");
    socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 +
                     sprintf(abstract.sun_path + 1, "known-files-%d", getpid());
    server = socket(AF_UNIX, SOCK_DGRAM, 0);
    CHECK(bind(server, (void *)&abstract, size));
    expect(sendto(socket(AF_UNIX, SOCK_DGRAM, 0), data, 702, 0, (void *)&abstract, size), "write",
           "unix @%s", abstract.sun_path + 1);
    expect(read(server, data, 999), "read", "unix @%s", abstract.sun_path + 1);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    expect(write(pair[0], data, 703), "write", "unix socket:[%lu]", inode_of(pair[0]));
}

static void message_lists(void)
{
    struct end ends[3];
    for (int i = 0; i < 3; i++)
        ends[i] = bound(AF_INET, SOCK_DGRAM);
    struct iovec pieces[] = {{data, 10}, {data, 20}, {data, 400}, {data, 5000}};
    struct end *peers[] = {&ends[1], &ends[1], &ends[2], &ends[1]}, from[4];
    struct mmsghdr messages[4];
    for (int i = 0; i < 4; i++) {
        messages[i].msg_hdr = (struct msghdr){&peers[i]->any, peers[i]->size, &pieces[i], 1};
        expect((long)pieces[i].iov_len, "write", peers[i]->name);
    }
    CHECK(sendmmsg(ends[0].fd, messages, 4, 0));
    expect(sendto(ends[2].fd, data, 77, 0, &ends[1].any, ends[1].size), "write", ends[1].name);
    for (int i = 0; i < 4; i++)
        messages[i].msg_hdr = (struct msghdr){&from[i].any, sizeof(from->six), &pieces[3], 1};
    CHECK(recvmmsg(ends[1].fd, messages, 4, 0, NULL));
    expect(5030, "read", ends[0].name);
    expect(77, "read", ends[2].name);
}

static void request_lists(void)
{
    aio_context_t context = 0;
    CHECK(syscall(SYS_io_setup, 4, &context));
    int table = create("table"), log = create("log");
    struct iocb requests[] = {
        {.aio_lio_opcode = IOCB_CMD_PWRITE, .aio_fildes = table, .aio_nbytes = 4096},
        {.aio_lio_opcode = IOCB_CMD_PREAD, .aio_fildes = table, .aio_nbytes = 100},
        {.aio_lio_opcode = IOCB_CMD_PWRITE, .aio_fildes = log, .aio_nbytes = 512}};
    struct iocb *list[3];
    for (int i = 0; i < 3; i++)
        (list[i] = &requests[i])->aio_buf = (unsigned long)data;
    struct io_event events[3];
    CHECK(syscall(SYS_io_submit, context, 3, list));
    CHECK(syscall(SYS_io_getevents, context, 3, 3, events, NULL));
    expect(4096, "write", "%s/table", here);
    expect(100, "read", "%s/table", here);
    expect(512, "write", "%s/log", here);
}

/* As a container does: mounts of its own, and then a root of its own. */
static void mounts(void)
{
    int outer = create("outer");
    CHECK(unshare(CLONE_NEWNS));
    CHECK(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
    CHECK(mkdir("root", 0700));
    CHECK(mount("none", "root", "tmpfs", 0, NULL));
    CHECK(mkdir("root/real", 0700));
    CHECK(mkdir("root/bound", 0700));
    CHECK(mount("root/real", "root/bound", NULL, MS_BIND, NULL));
    expect(write(create("root/bound/a"), data, 801), "write", "%s/root/bound/a", here);
    expect(write(create("root/real/a"), data, 802), "write", "%s/root/real/a", here);
    CHECK(chdir("root"));
    CHECK(mount(".", "/", NULL, MS_MOVE, NULL));
    CHECK(chroot("."));
    expect(write(create("/bound/a"), data, 803), "write", "/bound/a");
    expect(write(outer, data, 804), "write", "%s/outer", here);
}

static void storm(long calls)
{
    int fds[4];
    for (int i = 0; i < 4; i++) {
        fds[i] = create((char[]){"abcd"[i], 0});
        expect(calls / 4 * (1 << 2 * i), "write", "%s/%c", here, 'a' + i);
    }
    for (long i = 0; i < calls / 4 * 4; i++)
        CHECK(pwrite(fds[i % 4], data, 1 << 2 * (i % 4), 0));
}

static void datagram_storm(long calls)
{
    struct end end = bound(AF_INET, SOCK_DGRAM), from = end;
    for (long i = 0; i < calls / 2; i++) {
        CHECK(sendto(end.fd, data, 10, 0, &end.any, end.size));
        CHECK(recvfrom(end.fd, data, 10, 0, &from.any, &from.size));
    }
}

/* One file under ever new names is the quickest way to have many. */
static void many(long count)
{
    char names[2][32] = {"small-0"};
    int fd = create(names[0]), late = create("late-steady");
    long steady = 0;
    for (long i = 1; i <= count; i++) {
        sprintf(names[i % 2], "small-%ld", i);
        CHECK(rename(names[1 - i % 2], names[i % 2]));
        CHECK(pwrite(fd, data, 10, 0));
        if (i > count / 2 && i % 10 == 0)
            steady += CHECK(pwrite(late, data, 30, 0));
    }
    expect(steady, "write", "%s/late-steady", here);
    expect(write(create("late-large"), data, sizeof(data)), "write", "%s/late-large", here);
}

int main(int count, char **words)
{
    if (count < 2 || !getcwd(here, sizeof(here)))
        return 2;
    if (!strcmp(words[1], "files")) {
        descriptors();
        changing_names();
        two_files();
        reuse_during_call();
    } else if (!strcmp(words[1], "sockets")) {
        connection(AF_INET);
        datagrams(AF_INET);
        unix_sockets();
    } else if (!strcmp(words[1], "ipv6")) {
        connection(AF_INET6);
        datagrams(AF_INET6);
    } else if (!strcmp(words[1], "lists")) {
        message_lists();
        request_lists();
    } else if (!strcmp(words[1], "mounts")) {
        mounts();
    } else if (!strcmp(words[1], "datagrams")) {
        datagram_storm(atol(words[2]));
    } else {
        (strcmp(words[1], "storm") ? many : storm)(atol(words[2]));
    }
    return 0;
}
