#include "runtime/v8/process.h"

#include "base/clock.h"

enum { MOST_LOCATIONS = 1 << 17 };

void v8_process_deinit(struct v8_process *process)
{
    v8_code_cache_deinit(&process->cache);
    map_deinit(&process->locations);
    free(process->heap);
}

bool v8_begin_reading(struct v8_process *process, uint32_t tid)
{
    const struct v8_file *file = (const struct v8_file *)process->common.file;
    if (!process->heap) {
        if (!(process->heap = calloc(1, sizeof(*process->heap))))
            return false;
        process->heap->file = file;
        process->heap->walk.layout = file->layout;
        memory_open(&process->heap->memory, process->common.pid);
    }
    v8_heap_begin(process->heap, tid);
    return true;
}

struct error *v8_begin_sample(struct v8_process *process, const struct runtime_sample *sample)
{
    TRY_ALLOC(v8_begin_reading(process, sample->tid));
    v8_code_cache_begin(&process->cache, sample->time);
    process->cache.now = clock_now() - process->common.clock_offset;
    uint64_t epoch = process->common.profile->epoch;
    if (process->epoch != epoch || process->locations.count > MOST_LOCATIONS)
        map_deinit(&process->locations);
    process->epoch = epoch;
    return NULL;
}
