/*
 * A tiny JIT compiler, which runs "first" and then "second" at one address, for 150 ms each. Its
 * argument says how it announces them:
 *
 *   map      in /tmp/perf-PID.map, each before it runs
 *   exit     the same, but only "first" runs, and it is announced at exit
 *   both     the same, but both run, and both are announced at exit
 *   dump     in ./jit-PID.dump, each before it runs
 *   late     the same, but both at exit, as a buffered writer does
 *   silent   not at all
 *
 * A second argument names the jitdump's clock: monotonic, realtime, counter (the processor's), or
 * odd (one that nobody else has). Built with -DFRAMELESS, the code keeps no frame pointer, and the
 * jitdump has unwinding records.
 *
 * It prints the address of the code.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Sets up a frame and counts its argument down to zero. */
#if defined(FRAMELESS) && defined(__x86_64__)
static const uint8_t loop[] = {0x48, 0x83, 0xec, 0x18, 0x48, 0xff, 0xcf,
                               0x75, 0xfb, 0x48, 0x83, 0xc4, 0x18, 0xc3};
#define COMMON_RULES 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0
#define RULES 0x44, 0x0e, 32, 0x49, 0x0e, 8, 0
#elif defined(FRAMELESS)
static const uint32_t loop[] = {0xd10083ff, 0xf1000400, 0x54ffffe1, 0x910083ff, 0xd65f03c0};
#define COMMON_RULES 4, 0x78, 30, 1, 0x1b, 0x0c, 31, 0, 0, 0, 0, 0
#define RULES 0x41, 0x0e, 32, 0x43, 0x0e, 0, 0
#elif defined(__x86_64__)
static const uint8_t loop[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
#else
static const uint32_t loop[] = {0xa9bf7bfd, 0x910003fd, 0xf1000400,
                                0x54ffffe1, 0xa8c17bfd, 0xd65f03c0};
#endif

static char *code;
static const char *clock_name = "monotonic";

static void run(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC * 15 / 100; clock() < end;)
        ((void (*)(long))code)(1000000);
}

static __attribute__((noinline)) void run_first(void)
{
    run();
    __asm__ volatile("nop");
}

static __attribute__((noinline)) void run_second(void)
{
    run();
    __asm__ volatile("nop; nop");
}

/* NEXT may be NULL. Both lines go out in one write. */
static void write_map(const char *name, const char *next)
{
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW, 0644);
    FILE *map = fdopen(fd, "a");
    if (!map)
        _exit(1);
    fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof(loop), name);
    if (next)
        fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof(loop), next);
    fclose(map);
}

static uint64_t timestamp(void)
{
    uint64_t count;
#ifdef __x86_64__
    count = __builtin_ia32_rdtsc();
#else
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
#endif
    struct timespec now;
    clock_gettime(strcmp(clock_name, "realtime") == 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC, &now);
    uint64_t time = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    if (strcmp(clock_name, "counter") == 0)
        return count;
    return strcmp(clock_name, "odd") == 0 ? time + (UINT64_C(1) << 58) : time;
}

static FILE *open_dump(void)
{
    char path[64];
    snprintf(path, sizeof(path), "jit-%d.dump", getpid());
    FILE *dump = fopen(path, "w+");
    const uint64_t header[5] = {0x14a695444, sizeof(header), (uint64_t)getpid() << 32, timestamp(),
                                strcmp(clock_name, "counter") == 0};
    if (!dump ||
        mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        _exit(1);
    fwrite(header, sizeof(header), 1, dump);
    return dump;
}

#ifdef FRAMELESS
static void write_unwinding(FILE *dump)
{
    /* The function's start, from where it is stored: 32 bytes into data that follows the code. */
    enum { START = (uint8_t)(-32 - (sizeof(loop) + 7) / 8 * 8) };
    static const uint8_t common[24] = {20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, COMMON_RULES};
    static const uint8_t function[32] = {
        20, 0, 0, 0, 28, 0, 0, 0, START, 0xff, 0xff, 0xff, sizeof(loop), 0, 0, 0, 0, RULES};
    const uint64_t size = sizeof(common) + sizeof(function);
    const uint64_t fields[5] = {(sizeof(fields) + size) << 32 | 4, timestamp(), size, 4};
    fwrite(fields, sizeof(fields), 1, dump);
    fwrite(common, sizeof(common), 1, dump);
    fwrite(function, sizeof(function), 1, dump);
}
#endif

static void write_record(FILE *dump, const char *name)
{
#ifdef FRAMELESS
    write_unwinding(dump);
#endif
    uint64_t fields[7] = {(sizeof(fields) + strlen(name) + 1 + sizeof(loop)) << 32,
                          timestamp(),
                          (uint64_t)getpid() << 32 | (uint64_t)getpid(),
                          (uint64_t)code,
                          (uint64_t)code,
                          sizeof(loop)};
    fwrite(fields, sizeof(fields), 1, dump);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(loop, sizeof(loop), 1, dump);
}

static void announce(const char *how, FILE *dump, const char *name)
{
    if (strcmp(how, "map") == 0)
        write_map(name, NULL);
    if (dump)
        write_record(dump, name);
    if (strcmp(how, "dump") == 0)
        fflush(dump);
}

int main(int count, char **arguments)
{
    const char *how = count > 1 ? arguments[1] : "map";
    clock_name = count > 2 ? arguments[2] : clock_name;
    code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, loop, sizeof(loop));
    __builtin___clear_cache(code, code + sizeof(loop));
    printf("%d %lx\n", getpid(), (unsigned long)code);
    FILE *dump = strcmp(how, "dump") == 0 || strcmp(how, "late") == 0 ? open_dump() : NULL;
    announce(how, dump, "first");
    run_first();
    /* wick must get to see the process alive, and a perf map, which has no times, as it is now. */
    usleep(500000);
    if (strcmp(how, "exit") == 0) {
        write_map("first", NULL);
        return 0;
    }
    announce(how, dump, "second");
    run_second();
    if (strcmp(how, "both") == 0)
        write_map("first", "second");
    return 0;
}
