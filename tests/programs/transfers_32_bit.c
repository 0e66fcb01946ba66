/* A 32-bit x86 program without a C library. It moves 241 bytes: 100 + 30, and 100 + 11. */
enum { EXIT = 1, READ = 3, WRITE = 4, SOCKETCALL = 102, RECVMSG = 372 };
enum { SOCKETPAIR = 8, SEND = 9, RECV = 10, PEEK = 2, TRUNC = 0x20 };

static char bytes[100];

static long call(long number, long first, const void *second, long third)
{
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(third) : "memory");
    return number;
}

void start(void)
{
    static int pair[2];
    static long pieces[] = {(long)bytes, 10, (long)bytes, 20};
    static long header[7] = {0, 0, (long)pieces, 2};
    long sum = call(SOCKETCALL, SOCKETPAIR, (long[]){1, 2, 0, (long)pair}, 0);
    sum += call(WRITE, pair[0], bytes, 100);
    sum += call(SOCKETCALL, RECV, (long[]){pair[1], (long)bytes, 100, PEEK}, 0);
    sum += call(RECVMSG, pair[1], header, TRUNC);
    sum += call(SOCKETCALL, SEND, (long[]){pair[0], (long)bytes, 100, 0}, 0);
    sum += call(READ, pair[1], bytes, 11);
    call(READ, -1, bytes, 11);
    call(EXIT, sum != 411, 0, 0);
}
