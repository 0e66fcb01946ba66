/*
 * A kernel may leave a tracepoint's programs out at some context switches. Here they are turned off
 * around chosen ones of a real thread, whose own clock is the judge.
 */
#include "base/clock.h"
#include "capture/bpf/backend.h"
#include "capture/target/system.h"
#include "support/unit.h"

#include <bpf/bpf.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/mman.h>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion"
#include "recorder.skel.h"
#pragma GCC diagnostic pop

enum { ARRIVALS = 1, DEPARTURES = 2 };

struct trial {
    unsigned missed;
    size_t rounds;
    uint64_t work, sleep; /* in each round */

    volatile struct controls *controls;
    sem_t go, ready;
    uint32_t tid;
    atomic_bool ended;
};

static void *work_and_sleep(void *argument)
{
    struct trial *trial = argument;
    trial->tid = (uint32_t)gettid();
    /* A preemption would be a switch that is seen. */
    if (trial->missed == (ARRIVALS | DEPARTURES))
        pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){1});
    sem_post(&trial->ready);
    for (sem_wait(&trial->go); !trial->ended; sem_wait(&trial->go)) {
        trial->controls->recording = 1;
        uint64_t until = clock_read(CLOCK_THREAD_CPUTIME_ID) + trial->work;
        while (clock_read(CLOCK_THREAD_CPUTIME_ID) < until)
            continue;
        trial->controls->recording = !(trial->missed & DEPARTURES);
        sem_post(&trial->ready);
    }
    return NULL;
}

static void await_sleep(struct trial *trial)
{
    sem_wait(&trial->ready);
    for (struct task_status status; read_task_status(trial->tid, &status) && status.state != 'S';)
        usleep(100);
}

static void play(struct trial *trial)
{
    for (size_t round = 0; round < trial->rounds; round++) {
        usleep((useconds_t)(trial->sleep / MICROSECOND));
        trial->controls->recording = !(trial->missed & ARRIVALS);
        sem_post(&trial->go);
        await_sleep(trial);
        trial->controls->recording = round + 1 < trial->rounds;
    }
}

/* Of the programs that this process has loaded, found among its descriptors. */
static struct recorder_bpf__bss *map_variables(void)
{
    void *variables = MAP_FAILED;
    for (int fd = 0; variables == MAP_FAILED && fd < getdtablesize(); fd++) {
        struct bpf_map_info map = {0};
        if (!bpf_obj_get_info_by_fd(fd, &map, &(__u32){sizeof(map)}) &&
            map.type == BPF_MAP_TYPE_ARRAY && !strncmp(map.name, "recorder.bss", sizeof(map.name)))
            variables = mmap(NULL, sizeof(struct recorder_bpf__bss), PROT_READ | PROT_WRITE,
                             MAP_SHARED, fd, 0);
    }
    require(variables != MAP_FAILED);
    return variables;
}

static uint64_t weight_of_thread(const struct profile *profile, size_t index, uint32_t tid)
{
    const struct event *event = &profile->events.items[index];
    uint64_t weight = 0;
    for (size_t i = 0; i < event->count; i++)
        weight += profile->threads.items[event->threads[i]].tid == tid ? event->weights[i] : 0;
    return weight;
}

/* With `wall` there is a timer of wick's own, and without it only the scheduler's. */
static void check_events(struct trial trial, size_t event_count)
{
    static const char *const events[] = {"off-cpu", "wall"};
    const struct capture_options options = {
        .self = true, .backend = BACKEND_BPF, .events = events, .event_count = event_count};
    pthread_t worker;
    require(!sem_init(&trial.go, 0, 0) && !sem_init(&trial.ready, 0, 0));
    require(!pthread_create(&worker, NULL, work_and_sleep, &trial));
    await_sleep(&trial);

    cleanup_profile struct profile *profile = NULL;
    cleanup(capture_destroy_pointer) struct capture *capture = NULL;
    assert_ok(profile_create(&profile));
    assert_ok(capture_create(&options, profile, &capture));
    struct recorder_bpf__bss *variables = map_variables();
    trial.controls = &variables->controls;
    assert_ok(capture_start(capture));
    play(&trial);
    assert_ok(capture_finish(capture));
    trial.ended = true;
    sem_post(&trial.go);
    pthread_join(worker, NULL);
    munmap(variables, sizeof(*variables));

    uint64_t worked = trial.rounds * trial.work;
    uint64_t slept = trial.rounds * trial.sleep, elapsed = profile->end_time - profile->start_time;
    uint64_t waited = weight_of_thread(profile, 0, trial.tid);
    /* Where the kernel itself misses the end of a sleep that began unseen, nothing tells of it. */
    assert_in_range(waited, trial.missed == DEPARTURES ? slept / 2 : slept / 10 * 9,
                    elapsed - worked / 10 * 9);
    if (event_count > 1)
        assert_in_range(weight_of_thread(profile, 1, trial.tid), waited + worked / 10 * 9, elapsed);
}

static void check(struct trial trial)
{
    if (!may_load_programs() || !has_kernel_types())
        skip();
    check_events(trial, 1);
    check_events(trial, 2);
}

TEST(brief_runs_that_begin_unseen_are_no_waits)
{
    check((struct trial){ARRIVALS, .rounds = 200, .work = MILLISECOND / 2, .sleep = MILLISECOND});
}

TEST(a_run_that_begins_unseen_and_outlasts_the_recording_is_no_wait)
{
    check((struct trial){ARRIVALS | DEPARTURES, .rounds = 1, .work = 50 * MILLISECOND});
}

TEST(sleeps_that_begin_unseen_are_not_running_time)
{
    check((struct trial){DEPARTURES, .rounds = 30, .work = MILLISECOND, .sleep = 10 * MILLISECOND});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(brief_runs_that_begin_unseen_are_no_waits),
        cmocka_unit_test(a_run_that_begins_unseen_and_outlasts_the_recording_is_no_wait),
        cmocka_unit_test(sleeps_that_begin_unseen_are_not_running_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
