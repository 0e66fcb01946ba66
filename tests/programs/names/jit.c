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
#ifdef __x86_64__
static const uint8_t loop[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
#else
static const uint32_t loop[] = {0xa9bf7bfd, 0x910003fd, 0xf1000400,
                                0x54ffffe1, 0xa8c17bfd, 0xd65f03c0};
#endif

static char *code;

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

static FILE *open_dump(void)
{
    char path[64];
    snprintf(path, sizeof(path), "jit-%d.dump", getpid());
    FILE *dump = fopen(path, "w+");
    const uint32_t header[10] = {0x4a695444, 1, sizeof(header), 0, 0, (uint32_t)getpid()};
    if (!dump ||
        mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        _exit(1);
    fwrite(header, sizeof(header), 1, dump);
    return dump;
}

static void write_record(FILE *dump, const char *name)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t fields[7] = {(sizeof(fields) + strlen(name) + 1 + sizeof(loop)) << 32,
                          (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec,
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
    code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, loop, sizeof(loop));
    __builtin___clear_cache(code, code + sizeof(loop));
    printf("%d %lx\n", getpid(), (unsigned long)code);
    FILE *dump = strcmp(how, "dump") == 0 || strcmp(how, "late") == 0 ? open_dump() : NULL;
    announce(how, dump, "first");
    run_first();
    if (strcmp(how, "exit") == 0) {
        write_map("first", NULL);
        return 0;
    }
    usleep(500000); /* a perf map has no times, so wick must get to see it in between */
    announce(how, dump, "second");
    run_second();
    if (strcmp(how, "both") == 0)
        write_map("first", "second");
    return 0;
}
