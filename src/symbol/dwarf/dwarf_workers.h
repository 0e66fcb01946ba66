/* Threads that look addresses up in DWARF. One thread calls these functions. */
#pragma once

#include "symbol/dwarf/dwarf_reader.h"

#include <pthread.h>
#include <stdatomic.h>

struct dwarf_query {
    uint64_t address; /* in the ELF file */
    uint64_t location_address;
    size_t first_frame, frame_count; /* the answer, in the job's `found` */
};

typedef VECTOR(struct dwarf_query) dwarf_query_vector;

/* A job owns all that it points to, but for `owner` and what is in `places`. */
struct dwarf_job {
    struct dwarf_job *next;
    void *owner;
    struct object *debug, *supplement;
    struct object_request places; /* for split DWARF */
    struct dwarf_reader *reader;  /* made if it is NULL; NULL afterwards if the DWARF is unusable */
    dwarf_query_vector queries;
    struct source_frames found;
};

void dwarf_job_destroy(struct dwarf_job *job);
DEFINE_DESTROY_POINTER(dwarf_job)

struct dwarf_workers {
    pthread_mutex_t lock;
    pthread_cond_t work_added, work_done;
    struct dwarf_job *waiting, *done;
    atomic_bool stopping;
    size_t outstanding; /* jobs that were submitted and not yet taken */
    size_t thread_count;
    pthread_t threads[4];
};

/* Starts no thread until there is work. */
void dwarf_workers_init(struct dwarf_workers *workers);
/* Abandons the jobs that are left. */
void dwarf_workers_deinit(struct dwarf_workers *workers);

/* Takes JOB over. */
void dwarf_workers_submit(struct dwarf_workers *workers, struct dwarf_job *job);
/* A finished job, or NULL. With WAIT, NULL means that none is left. */
struct dwarf_job *dwarf_workers_take(struct dwarf_workers *workers, bool wait);
