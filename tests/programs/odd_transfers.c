/*
 * odd_transfers [ring|uncollected]: system calls whose result is not the bytes that they moved. It
 * prints "FUNCTION BYTES" lines.
 */
#include "own_frames.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static char bytes[4096];
static struct iovec pieces[] = {{bytes, 10}, {bytes, 20}, {bytes, 500}};
static int datagrams[2], stream[2], tcp[2], file;
static aio_context_t context;

static void check(bool succeeded)
{
    if (!succeeded)
        abort();
}

/* Gives the descriptor from which COUNT writes of 100 bytes can now be read. */
static int fill(const int *pair, int count)
{
    while (count--)
        check(write(pair[0], bytes, 100) == 100);
    return pair[1];
}

static long receive_message(int fd, int flags)
{
    return recvmsg(fd, &(struct msghdr){.msg_iov = pieces, .msg_iovlen = 2}, flags);
}

/* The first of two has room for 30 bytes, and the second for 530. */
static int receive_messages(int fd, unsigned count, int flags)
{
    struct mmsghdr messages[] = {{{.msg_iov = pieces, .msg_iovlen = 2}},
                                 {{.msg_iov = pieces, .msg_iovlen = 3}}};
    return recvmmsg(fd, messages, count, flags, NULL);
}

#define CASE(name, condition)                                                                      \
    FRAME static void name(int fd)                                                                 \
    {                                                                                              \
        check(condition);                                                                          \
        STAY();                                                                                    \
    }

CASE(peek, recv(fd, bytes, 500, MSG_PEEK) == 100)
CASE(peek_message, receive_message(fd, MSG_PEEK) == 30)
CASE(peek_messages, receive_messages(fd, 2, MSG_PEEK) == 2)
CASE(ask_length, recv(fd, NULL, 0, MSG_PEEK | MSG_TRUNC) == 100)
CASE(cut, recv(fd, bytes, 40, MSG_TRUNC) == 100)
CASE(not_cut, recv(fd, bytes, 500, MSG_TRUNC) == 100)
CASE(cut_message, receive_message(fd, MSG_TRUNC) == 100)
CASE(cut_messages, receive_messages(fd, 2, MSG_TRUNC) == 2)
CASE(plain_messages, receive_messages(fd, 2, 0) == 2)
CASE(local_stream, recv(fd, bytes, 40, MSG_TRUNC) == 40)
CASE(discard, recv(fd, bytes, 20, MSG_TRUNC) == 20)
CASE(discard_message, receive_message(fd, MSG_TRUNC) == 30)
CASE(discard_messages, receive_messages(fd, 1, MSG_TRUNC) == 1)
CASE(keep, recv(fd, bytes, 20, 0) == 20)
CASE(with_fsync, fsync(fd) == 0)
CASE(with_fdatasync, fdatasync(fd) == 0)
CASE(with_range, sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE) == 0)
CASE(with_msync, msync(mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0), 1, MS_SYNC) == 0)
CASE(collect, syscall(SYS_io_getevents, context, fd, fd, (struct io_event[3]){{0}}, NULL) == fd)

/* 700 bytes are written, and 200 read. */
FRAME static void submit(void)
{
    static struct iocb requests[3];
    for (int i = 0; i < 3; i++)
        requests[i] = (struct iocb){.aio_lio_opcode = i ? IOCB_CMD_PREAD : IOCB_CMD_PWRITE,
                                    .aio_fildes = (unsigned)file,
                                    .aio_buf = (size_t)bytes,
                                    .aio_nbytes = 700,
                                    .aio_offset = 500 * i};
    requests[2] = (struct iocb){
        .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = (unsigned)stream[0], .aio_buf = POLLOUT};
    struct iocb *list[] = {&requests[0], &requests[1], &requests[2]};
    check(syscall(SYS_io_setup, 8, &context) == 0 && syscall(SYS_io_submit, context, 3, list) == 3);
}

static void connect_to_self(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    tcp[0] = socket(AF_INET, SOCK_STREAM, 0);
    check(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0 &&
          getsockname(listener, (void *)&address, &size) == 0 &&
          connect(tcp[0], (void *)&address, size) == 0);
    tcp[1] = accept(listener, NULL, NULL);
}

#define RUN(name, fd, moved) (name(fd), printf(#name " %d\n", moved))

int main(int argc, char **argv)
{
    check(socketpair(AF_UNIX, SOCK_DGRAM, 0, datagrams) == 0 &&
          socketpair(AF_UNIX, SOCK_STREAM, 0, stream) == 0);
    file = open("scratch", O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (argc > 1 && strcmp(argv[1], "ring") == 0)
        return syscall(SYS_io_uring_setup, 4, &(struct io_uring_params){0}) < 0;
    submit();
    if (argc > 1)
        return 0;
    RUN(collect, 3, 900);
    RUN(peek, fill(datagrams, 7), 0);
    RUN(peek_message, datagrams[1], 0);
    RUN(peek_messages, datagrams[1], 0);
    RUN(ask_length, datagrams[1], 0);
    RUN(cut, datagrams[1], 40);
    RUN(not_cut, datagrams[1], 100);
    RUN(cut_message, datagrams[1], 30);
    RUN(cut_messages, datagrams[1], 130);
    RUN(plain_messages, datagrams[1], 130);
    RUN(local_stream, fill(stream, 1), 40);
    connect_to_self();
    RUN(discard, fill(tcp, 1), 0);
    RUN(discard_message, tcp[1], 0);
    RUN(discard_messages, tcp[1], 0);
    RUN(keep, tcp[1], 20);
    RUN(with_fsync, file, 0);
    RUN(with_fdatasync, file, 0);
    RUN(with_range, file, 0);
    RUN(with_msync, file, 0);
    return 0;
}
