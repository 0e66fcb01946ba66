#include "symbol/dwarf/dwarf_workers.h"

#include "base/clock.h"
#include "base/os/thread.h"

/* CPU time that no real DWARF needs: so much for a job, and so much more for each address. */
#define JOB_ALLOWANCE (60 * SECOND)
#define QUERY_ALLOWANCE MILLISECOND

void dwarf_job_destroy(struct dwarf_job *job)
{
    if (!job)
        return;
    object_destroy(job->debug);
    object_destroy(job->supplement);
    dwarf_reader_destroy(job->reader);
    vector_deinit(&job->queries);
    source_frames_deinit(&job->found);
    free(job);
}

static void run_job(struct dwarf_workers *workers, struct dwarf_job *job)
{
    uint64_t deadline =
        clock_read(CLOCK_THREAD_CPUTIME_ID) + JOB_ALLOWANCE + job->queries.count * QUERY_ALLOWANCE;
    if (!job->reader)
        job->reader = dwarf_reader_create(job->debug, job->supplement, &job->places);
    vector_for_each (query, &job->queries) {
        if (!job->reader || atomic_load(&workers->stopping))
            break;
        query->first_frame = job->found.frames.count;
        dwarf_reader_find(job->reader, query->address, &job->found);
        query->frame_count = job->found.frames.count - query->first_frame;
        if (clock_read(CLOCK_THREAD_CPUTIME_ID) > deadline)
            dwarf_reader_destroy(TAKE(job->reader));
    }
}

static void push(struct dwarf_job **list, struct dwarf_job *job)
{
    job->next = *list;
    *list = job;
}

static struct dwarf_job *pop(struct dwarf_job **list)
{
    struct dwarf_job *job = *list;
    if (job)
        *list = job->next;
    return job;
}

static void *work(void *argument)
{
    struct dwarf_workers *workers = argument;
    pthread_mutex_lock(&workers->lock);
    while (!atomic_load(&workers->stopping)) {
        struct dwarf_job *job = pop(&workers->waiting);
        if (!job) {
            pthread_cond_wait(&workers->work_added, &workers->lock);
            continue;
        }
        pthread_mutex_unlock(&workers->lock);
        run_job(workers, job);
        pthread_mutex_lock(&workers->lock);
        push(&workers->done, job);
        pthread_cond_signal(&workers->work_done);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

void dwarf_workers_init(struct dwarf_workers *workers)
{
    *workers = (struct dwarf_workers){.lock = PTHREAD_MUTEX_INITIALIZER,
                                      .work_added = PTHREAD_COND_INITIALIZER,
                                      .work_done = PTHREAD_COND_INITIALIZER};
}

void dwarf_workers_deinit(struct dwarf_workers *workers)
{
    pthread_mutex_lock(&workers->lock);
    atomic_store(&workers->stopping, true);
    pthread_cond_broadcast(&workers->work_added);
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < workers->thread_count; i++)
        pthread_join(workers->threads[i], NULL);
    while (workers->waiting)
        dwarf_job_destroy(pop(&workers->waiting));
    while (workers->done)
        dwarf_job_destroy(pop(&workers->done));
}

void dwarf_workers_submit(struct dwarf_workers *workers, struct dwarf_job *job)
{
    workers->outstanding++;
    if (workers->thread_count < MIN(workers->outstanding, ARRAY_SIZE(workers->threads)) &&
        workers->thread_count < usable_cpu_count()) {
        struct error *error =
            thread_start("wick-dwarf", work, workers, &workers->threads[workers->thread_count]);
        workers->thread_count += !error;
        error_destroy(error);
    }
    if (!workers->thread_count)
        run_job(workers, job);
    pthread_mutex_lock(&workers->lock);
    push(workers->thread_count ? &workers->waiting : &workers->done, job);
    pthread_cond_signal(&workers->work_added);
    pthread_mutex_unlock(&workers->lock);
}

struct dwarf_job *dwarf_workers_take(struct dwarf_workers *workers, bool wait)
{
    if (!workers->outstanding)
        return NULL;
    pthread_mutex_lock(&workers->lock);
    while (wait && !workers->done)
        pthread_cond_wait(&workers->work_done, &workers->lock);
    struct dwarf_job *job = pop(&workers->done);
    pthread_mutex_unlock(&workers->lock);
    workers->outstanding -= job != NULL;
    return job;
}
