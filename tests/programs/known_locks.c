/*
 * Waits for locks, and for much that is no lock. It prints each lock's name, the nanoseconds that
 * were waited for it, how many waits there were, the longest, and its address.
 *
 *     known_locks two|kinds|idle|retake|deadlock|storm|barging|shared|free|turns [COUNT]
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static long count;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, argument))
        abort();
    return thread;
}

/* Until the thread whose id will be in *TID is asleep in futex. */
static void await_sleep(atomic_int *tid)
{
    for (char path[64], text[32] = ""; atoi(text) != SYS_futex; usleep(200)) {
        snprintf(path, sizeof(path), "/proc/%d/syscall", *tid);
        int fd = open(path, O_RDONLY);
        if (fd >= 0 && read(fd, text, sizeof(text) - 1) < 0)
            abort();
        close(fd);
    }
}

/* One thread holds a lock for some milliseconds, while another waits for it. */
struct contest {
    const char *name;
    void *lock;
    void (*take)(struct contest *);
    int milliseconds;
    pthread_t thread;
    atomic_int tid;
    long began, total, waits, longest;
};

static void begin(struct contest *contest)
{
    contest->tid = (int)syscall(SYS_gettid);
    contest->began = now();
}

static void end(struct contest *contest)
{
    long length = now() - contest->began;
    contest->total += length;
    contest->waits++;
    contest->longest = length > contest->longest ? length : contest->longest;
}

static void *take(void *contest)
{
    ((struct contest *)contest)->take(contest);
    return NULL;
}

static KEPT void keep_waiting(struct contest *contest)
{
    contest->tid = 0;
    contest->thread = start(take, contest);
    await_sleep(&contest->tid);
    usleep(contest->milliseconds * 1000);
}

static void print(const struct contest *contest)
{
    printf("%s %ld %ld %ld %p\n", contest->name, contest->total, contest->waits, contest->longest,
           contest->lock);
}

/* A macro, so that the holder is called directly. The rest is a contest's first members. */
#define RUN(rounds, hold, ...)                                                                     \
    do {                                                                                           \
        struct contest contest = {__VA_ARGS__};                                                    \
        for (long round = 0; round < (rounds); round++) {                                          \
            hold(&contest);                                                                        \
            pthread_join(contest.thread, NULL);                                                    \
        }                                                                                          \
        print(&contest);                                                                           \
    } while (0)

static struct timespec far_off(void)
{
    return (struct timespec){time(NULL) + 1000};
}

/* Each ends in a jump to the unlock function. */
#define HOLDER(name, acquire, release)                                                             \
    static KEPT void name(struct contest *contest)                                                 \
    {                                                                                              \
        acquire(contest->lock);                                                                    \
        keep_waiting(contest);                                                                     \
        release(contest->lock);                                                                    \
    }

#define TAKER(name, release, acquire, ...)                                                         \
    static KEPT void name(struct contest *contest)                                                 \
    {                                                                                              \
        struct timespec limit __attribute__((unused)) = far_off();                                 \
        begin(contest);                                                                            \
        acquire(contest->lock, ##__VA_ARGS__);                                                     \
        end(contest);                                                                              \
        release(contest->lock);                                                                    \
    }

HOLDER(hold_mutex, pthread_mutex_lock, pthread_mutex_unlock)
HOLDER(hold_to_write, pthread_rwlock_wrlock, pthread_rwlock_unlock)
HOLDER(hold_to_read, pthread_rwlock_rdlock, pthread_rwlock_unlock)
TAKER(take_mutex, pthread_mutex_unlock, pthread_mutex_lock)
TAKER(take_in_time, pthread_mutex_unlock, pthread_mutex_timedlock, &limit)
TAKER(take_to_read, pthread_rwlock_unlock, pthread_rwlock_rdlock)
TAKER(take_to_write, pthread_rwlock_unlock, pthread_rwlock_wrlock)
TAKER(read_in_time, pthread_rwlock_unlock, pthread_rwlock_timedrdlock, &limit)

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

static void two(void)
{
    RUN(count, hold_mutex, "queue_lock", &queue_lock, take_mutex, 50);
    RUN(count, hold_to_write, "table_lock", &table_lock, take_to_read, 30);
}

static void kinds(void)
{
    static pthread_mutex_t mutexes[6];
    static pthread_rwlock_t rwlocks[4];
    static const char *const names[] = {"plain", "timed", "recursive", "checked", "robust", "pi"};
    for (int i = 0; i < 6; i++) {
        pthread_mutexattr_t how;
        pthread_mutexattr_init(&how);
        if (i == 2 || i == 3)
            pthread_mutexattr_settype(&how,
                                      i == 2 ? PTHREAD_MUTEX_RECURSIVE : PTHREAD_MUTEX_ERRORCHECK);
        if (i == 4)
            pthread_mutexattr_setrobust(&how, PTHREAD_MUTEX_ROBUST);
        if (i == 5)
            pthread_mutexattr_setprotocol(&how, PTHREAD_PRIO_INHERIT);
        pthread_mutex_init(&mutexes[i], &how);
        RUN(1, hold_mutex, names[i], &mutexes[i], i == 1 ? take_in_time : take_mutex, (int)count);
    }
    int length = (int)count;
    RUN(1, hold_to_write, "reader", &rwlocks[0], take_to_read, length);
    RUN(1, hold_to_write, "writer", &rwlocks[1], take_to_write, length);
    RUN(1, hold_to_read, "after_reader", &rwlocks[2], take_to_write, length);
    RUN(1, hold_to_write, "timed_reader", &rwlocks[3], read_in_time, length);
}

static sem_t semaphore;
static pthread_barrier_t barrier;
static atomic_int idler;

static void *wait_for_no_lock(void *unused)
{
    int tid = (int)syscall(SYS_gettid);
    for (int round = 0; round < 4; round++) {
        struct timespec limit = far_off();
        pthread_mutex_lock(&queue_lock);
        idler = tid;
        if (round % 2)
            pthread_cond_wait(&condition, &queue_lock);
        else
            pthread_cond_timedwait(&condition, &queue_lock, &limit);
        pthread_mutex_unlock(&queue_lock);
        idler = tid;
        sem_wait(&semaphore);
        idler = tid;
        pthread_barrier_wait(&barrier);
    }
    usleep(count * 1000);
    return unused;
}

/* A thread that was woken seems asleep until its CPU takes it up, so it announces each wait. */
static void let_idle(void)
{
    await_sleep(&idler);
    idler = 0;
    usleep(count * 1000);
}

static void idle(void)
{
    sem_init(&semaphore, 0, 0);
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t thread = start(wait_for_no_lock, NULL);
    for (int round = 0; round < 4; round++) {
        let_idle();
        pthread_cond_signal(&condition);
        let_idle();
        sem_post(&semaphore);
        let_idle();
        pthread_barrier_wait(&barrier);
    }
    pthread_join(thread, NULL);
}

static struct contest retaking = {"queue_lock", &queue_lock};

/* Whichever thread gets the mutex first keeps the other waiting as long again. */
static KEPT void *retake_mutex(void *tid)
{
    pthread_mutex_lock(&queue_lock);
    *(atomic_int *)tid = (int)syscall(SYS_gettid);
    pthread_cond_wait(&condition, &queue_lock);
    end(&retaking);
    if (retaking.waits == 1)
        usleep(count * 1000);
    pthread_mutex_unlock(&queue_lock);
    return NULL;
}

static void retake(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) {
        static atomic_int tids[2];
        threads[i] = start(retake_mutex, &tids[i]);
        await_sleep(&tids[i]);
    }
    usleep(count * 1000);
    pthread_mutex_lock(&queue_lock);
    retaking.began = now();
    pthread_cond_broadcast(&condition);
    usleep(count * 1000);
    pthread_mutex_unlock(&queue_lock);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    print(&retaking);
}

static void *write_then_lock(void *tid)
{
    pthread_rwlock_wrlock(&table_lock);
    *(atomic_int *)tid = (int)syscall(SYS_gettid);
    pthread_mutex_lock(&queue_lock);
    NO_TAIL_CALL();
    return NULL;
}

static void *lock_then_read(void *tid)
{
    static atomic_int other;
    pthread_mutex_lock(&queue_lock);
    start(write_then_lock, &other);
    await_sleep(&other);
    *(atomic_int *)tid = (int)syscall(SYS_gettid);
    pthread_rwlock_rdlock(&table_lock);
    NO_TAIL_CALL();
    return NULL;
}

static void deadlock(void)
{
    static atomic_int tid;
    pthread_t thread = start(lock_then_read, &tid);
    await_sleep(&tid);
    puts("stuck");
    fflush(stdout);
    pthread_join(thread, NULL);
}

static void *crowd_lock(void *contest)
{
    for (long round = 0; round < count; round++) {
        begin(contest);
        if (pthread_mutex_trylock(&queue_lock)) {
            pthread_mutex_lock(&queue_lock);
            end(contest);
        }
        sched_yield();
        pthread_mutex_unlock(&queue_lock);
        sched_yield();
    }
    return NULL;
}

/* On one CPU, a thread that yields with the lock makes the others sleep for it. */
static void storm(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    struct contest all = {"queue_lock", &queue_lock}, each[3] = {0};
    for (int i = 0; i < 3; i++)
        each[i].thread = start(crowd_lock, &each[i]);
    for (int i = 0; i < 3; i++) {
        pthread_join(each[i].thread, NULL);
        all.total += each[i].total;
        all.waits += each[i].waits;
        all.longest = each[i].longest > all.longest ? each[i].longest : all.longest;
    }
    print(&all);
}

/* Wakes the waiter and leaves the lock held, as when another thread takes it first. */
static KEPT void hold_and_wake(struct contest *contest)
{
    pthread_mutex_lock(contest->lock);
    keep_waiting(contest);
    for (int i = 0; i < 3; i++) {
        syscall(SYS_futex, contest->lock, 129 /* FUTEX_WAKE_PRIVATE */, 1);
        usleep(contest->milliseconds * 1000);
    }
    pthread_mutex_unlock(contest->lock);
}

static void barging(void)
{
    RUN(1, hold_and_wake, "queue_lock", &queue_lock, take_mutex, (int)count);
}

static KEPT void hold_in_secret(pthread_mutex_t *mutex, atomic_int *tid)
{
    char go;
    if (read(0, &go, 1) < 0)
        abort();
    await_sleep(tid);
    usleep(count * 1000);
    pthread_mutex_unlock(mutex);
    NO_TAIL_CALL();
}

/* The parent holds a lock that its child waits for. It prints the child's pid, and awaits a byte.
 */
static void shared(void)
{
    struct {
        pthread_mutex_t mutex;
        atomic_int tid;
    } *both = mmap(NULL, sizeof(*both), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t how;
    pthread_mutexattr_init(&how);
    pthread_mutexattr_setpshared(&how, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&both->mutex, &how);
    pthread_mutex_lock(&both->mutex);
    pid_t child = fork();
    if (!child) {
        pthread_mutex_lock(&both->mutex);
        _exit(0);
    }
    both->tid = child;
    await_sleep(&both->tid);
    printf("%d\n", child);
    fflush(stdout);
    hold_in_secret(&both->mutex, &both->tid);
}

static void *lock_freely(void *unused)
{
    for (long round = 0; round < count; round++) {
        pthread_mutex_lock(&queue_lock);
        pthread_mutex_unlock(&queue_lock);
    }
    return unused;
}

static void free_lock(void)
{
    pthread_join(start(lock_freely, NULL), NULL);
}

static sem_t turns[2];

static void *take_turns(void *which)
{
    for (long round = 0; round < count; round++) {
        sem_post(&turns[!which]);
        sem_wait(&turns[!!which]);
    }
    return NULL;
}

static void alternate(void)
{
    sem_init(&turns[0], 0, 0);
    sem_init(&turns[1], 0, 0);
    pthread_t other = start(take_turns, turns);
    take_turns(NULL);
    pthread_join(other, NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"two", two},         {"kinds", kinds},       {"idle", idle},
                 {"retake", retake},   {"deadlock", deadlock}, {"storm", storm},
                 {"barging", barging}, {"shared", shared},     {"free", free_lock},
                 {"turns", alternate}};
    count = argc > 2 ? atol(argv[2]) : 0;
    for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++)
        if (!strcmp(argv[1], modes[i].name))
            return modes[i].run(), 0;
    return 2;
}
