#include "base/os/thread.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

enum { MOST_WORKERS = 16 };

struct error *thread_start(const char *name, void *(*run)(void *), void *argument,
                           pthread_t *thread)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int number = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (number)
        return error_from_errno(number, "cannot start the thread %s", name);
    pthread_setname_np(*thread, name);
    return NULL;
}

size_t usable_cpu_count(void)
{
    cpu_set_t set;
    return sched_getaffinity(0, sizeof(set), &set) == 0 ? (size_t)CPU_COUNT(&set) : 1;
}

struct shared_work {
    atomic_size_t next;
    size_t count;
    void (*run)(void *context, size_t index);
    void *context;
};

static void *take_work(void *argument)
{
    struct shared_work *work = argument;
    for (size_t index; (index = atomic_fetch_add(&work->next, 1)) < work->count;)
        work->run(work->context, index);
    return NULL;
}

void run_in_parallel(size_t count, void (*run)(void *context, size_t index), void *context)
{
    struct shared_work work = {.count = count, .run = run, .context = context};
    size_t cpus = usable_cpu_count(), wanted = MIN(MIN(count, cpus), MOST_WORKERS), started = 0;
    pthread_t workers[MOST_WORKERS];
    while (started + 1 < wanted) {
        struct error *error = thread_start("wick-worker", take_work, &work, &workers[started]);
        if (error) {
            /* The threads that did start, or this one alone, still do all the work. */
            error_destroy(error);
            break;
        }
        started++;
    }
    take_work(&work);
    while (started)
        pthread_join(workers[--started], NULL);
}

void wakeup_send(int eventfd)
{
    eventfd_write(eventfd, 1);
}

void wakeup_clear(int eventfd)
{
    eventfd_t count;
    eventfd_read(eventfd, &count);
}
