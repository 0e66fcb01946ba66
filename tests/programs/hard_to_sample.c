/* hard_to_sample MODE A B: programs whose time a profiler easily misses, or puts in the wrong
 * place. */
#include "own_frames.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/io_uring.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (perror(#condition), exit(EXIT_FAILURE)))

static char buffer[1 << 20];

static inline __attribute__((always_inline)) void spin(void)
{
    for (volatile int i = 0; i < 100; i++)
        continue;
}

static inline __attribute__((always_inline)) long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

FRAME static void first_half(long period)
{
    while (now() % period < period / 2)
        spin();
}

FRAME static void second_half(long period)
{
    while (now() % period >= period / 2)
        spin();
}

/* Two equal halves, locked to the clock, with a period of so many nanoseconds. */
static void periodic(long period, long milliseconds)
{
    FOR_MILLISECONDS((double)milliseconds, 8)
    {
        first_half(period);
        second_half(period);
    }
}

static pthread_barrier_t all_started;
static long thread_work;

FRAME static void *worker(void *unused)
{
    pthread_barrier_wait(&all_started);
    /* In turn, or hundreds of runnable threads would keep the profiler from its CPU. */
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&turn);
    FOR_MILLISECONDS((double)thread_work, 100)
    spin();
    pthread_mutex_unlock(&turn);
    return unused;
}

/* Starts threads in quick succession. Once its input has a line, each of them works. */
static void threads(long count, long milliseconds)
{
    static pthread_t started[4096];
    thread_work = milliseconds;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_barrier_init(&all_started, NULL, (unsigned)count + 1);
    for (long i = 0; i < count; i++) {
        REQUIRE(!pthread_create(&started[i], &small, worker, NULL));
        usleep(100);
    }
    REQUIRE(read(0, buffer, 1) == 1);
    pthread_barrier_wait(&all_started);
    for (long i = 0; i < count; i++)
        pthread_join(started[i], NULL);
}

static void *nothing(void *unused)
{
    return unused;
}

/* Prints the nanoseconds of CPU time that creating and joining one thread takes. */
static void joins(long count, long unused)
{
    (void)unused;
    clock_t before = clock();
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        REQUIRE(!pthread_create(&thread, NULL, nothing, NULL) && !pthread_join(thread, NULL));
    }
    printf("%ld\n", (clock() - before) * 1000 / count);
}

static long used_microseconds(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec +
           usage.ru_stime.tv_usec;
}

/* Between two lines of input, forks children that have much to tear down, and prints the CPU time.
 */
static void teardown(long megabytes, long milliseconds)
{
    size_t size = (size_t)megabytes << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    memset(memory, 1, size);
    REQUIRE(write(1, "\n", 1) == 1 && read(0, buffer, 1) == 1);
    long before = used_microseconds(RUSAGE_SELF), used = 0;
    while (used < milliseconds * 1000) {
        if (!fork())
            _exit(0);
        wait(NULL);
        used = used_microseconds(RUSAGE_SELF) - before + used_microseconds(RUSAGE_CHILDREN);
    }
    dprintf(1, "%ld\n", used * 1000);
    REQUIRE(read(0, buffer, 1) == 1);
}

/* Has the kernel's own threads do the reading. */
static void uring(long milliseconds, long unused)
{
    (void)unused;
    struct io_uring_params layout = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 1, &layout), fd = open("/dev/urandom", O_RDONLY);
    REQUIRE(ring >= 0);
    char *rings = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry =
        mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    while (clock() < milliseconds * 1000) {
        *entry = (struct io_uring_sqe){.opcode = IORING_OP_READ,
                                       .flags = IOSQE_ASYNC,
                                       .fd = fd,
                                       .addr = (uintptr_t)buffer,
                                       .len = sizeof(buffer)};
        __atomic_add_fetch((unsigned *)(rings + layout.sq_off.tail), 1, __ATOMIC_RELEASE);
        REQUIRE(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, 0, 0) == 1);
        __atomic_add_fetch((unsigned *)(rings + layout.cq_off.head), 1, __ATOMIC_RELEASE);
    }
}

/* Most of the time goes to copying a large value, during which the kernel runs no timer's program.
 */
FRAME static void map_calls(long milliseconds, long unused)
{
    (void)unused;
    static union bpf_attr create = {.map_type = BPF_MAP_TYPE_ARRAY,
                                    .key_size = 4,
                                    .value_size = 64 << 10,
                                    .max_entries = 1},
                          update;
    static uint32_t key;
    update.map_fd = (uint32_t)syscall(SYS_bpf, BPF_MAP_CREATE, &create, sizeof(create));
    update.key = (uintptr_t)&key;
    update.value = (uintptr_t)buffer;
    FOR_MILLISECONDS((double)milliseconds, 20)
    REQUIRE(!syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &update, sizeof(update)));
}

FRAME static void in_kernel(int fd, long milliseconds)
{
    FOR_MILLISECONDS((double)milliseconds, 1)
    REQUIRE(read(fd, buffer, sizeof(buffer) / 8) > 0);
}

FRAME static void in_user(long milliseconds)
{
    FOR_MILLISECONDS((double)milliseconds, 2000)
    spin();
}

static void both_sides(long kernel, long user)
{
    int fd = open("/dev/urandom", O_RDONLY);
    for (int i = 0; i < 10; i++) {
        in_kernel(fd, kernel);
        in_user(user);
    }
}

FRAME static void in_vfork(long milliseconds)
{
    struct timespec nap = {0, milliseconds * 1000000};
    if (!vfork()) {                         // NOLINT: the parent's wait is the subject
        syscall(SYS_nanosleep, &nap, NULL); // NOLINT
        _exit(0);
    }
    wait(NULL);
}

FRAME static void on_disk(long count)
{
    static _Alignas(4096) char block[4096];
    int fd = open("direct", O_WRONLY | O_CREAT | O_DIRECT, 0600);
    for (long i = 0; fd >= 0 && i < count; i++)
        REQUIRE(pwrite(fd, block, sizeof(block), 0) > 0);
}

/* Both sleeps are uninterruptible, and only the second waits for storage. */
static void deep_sleeps(long milliseconds, long writes)
{
    in_vfork(milliseconds);
    on_disk(writes);
}

/* As a JIT compiler that never has a page both writable and executable. Prints its CPU time. */
static void flips(long count, long unused)
{
    (void)unused;
    char *pages = mmap(0, 1000 * 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long i = 0; i < count; i++) {
        mprotect(pages + i % 1000 * 4096, 4096, PROT_READ | PROT_WRITE);
        mprotect(pages + i % 1000 * 4096, 4096, PROT_READ | PROT_EXEC);
    }
    printf("%ld\n", clock() * 1000);
}

/* With pauses, or the kernel would hand the receiving to its thread ksoftirqd. */
static void datagrams(long count, long unused)
{
    (void)unused;
    struct sockaddr_in nobody = {AF_INET, htons(9), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    for (long i = 0; i < count; i++) {
        sendto(fd, buffer, 1000, 0, (struct sockaddr *)&nobody, sizeof(nobody));
        usleep(300);
    }
}

/* Computes for so many rounds, while so many hardware counters of its own count instructions. */
static void counted(long counters, long rounds)
{
    struct perf_event_attr attr = {PERF_TYPE_HARDWARE, sizeof(attr), PERF_COUNT_HW_INSTRUCTIONS};
    for (long i = 0; i < counters; i++)
        REQUIRE(syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) >= 0);
    for (long i = 0; i < rounds; i++)
        spin();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long, long);
    } modes[] = {{"periodic", periodic},     {"threads", threads},
                 {"joins", joins},           {"teardown", teardown},
                 {"uring", uring},           {"map_calls", map_calls},
                 {"both_sides", both_sides}, {"deep_sleeps", deep_sleeps},
                 {"flips", flips},           {"datagrams", datagrams},
                 {"counted", counted}};
    for (size_t i = 0; argc > 2 && i < sizeof(modes) / sizeof(modes[0]); i++) {
        if (!strcmp(argv[1], modes[i].name)) {
            modes[i].run(strtol(argv[2], NULL, 10), argc > 3 ? strtol(argv[3], NULL, 10) : 0);
            return EXIT_SUCCESS;
        }
    }
    return EXIT_FAILURE;
}
