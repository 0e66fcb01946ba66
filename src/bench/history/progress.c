#include "bench/history/progress.h"

#include "base/os/file.h"
#include "base/os/output.h"
#include "version.h"

/* Points are stored as they lie in memory: the key holds their size, and wick's version. */
enum { POINT_SIZE = offsetof(struct point, attribution) };

struct error *progress_key(const struct range *range, const struct build *newest,
                           struct cache_key *key)
{
    const struct workbench *bench = range->bench;
    cleanup_buffer struct buffer description = {0};
    buffer_printf(&description, "bisect " WICK_VERSION " %d %a %llu %s %s\n", POINT_SIZE,
                  bench->options->tolerance, (unsigned long long)bench->options->budget,
                  newest->checkout, bench->repository.prefix);
    vector_for_each (commit, range->commits)
        buffer_append_string(&description, commit->commit);
    vector_for_each (benchmark, &bench->config.benchmarks)
        buffer_printf(&description, "%s%c%s%c%d", benchmark->name, '\0', benchmark->run, '\0',
                      benchmark->metric);
    *key = cache_key_of(buffer_string(&description), description.length);
    return buffer_check(&description);
}

static char *path_of(const struct range *range, struct cache_key key)
{
    cleanup_free char *folder = cache_checkout_path(&range->bench->cache, key);
    return folder ? string_printf("%s/points", folder) : NULL;
}

static bool is_sound(const struct buffer *bytes, size_t count)
{
    for (size_t i = 0; i < bytes->length / POINT_SIZE; i++) {
        struct point point = {0};
        memcpy(&point, bytes->data + i * POINT_SIZE, POINT_SIZE);
        if (point.state > POINT_UNTRIED || point.previous >= count ||
            point.comparison.verdict > VERDICT_SLOWER)
            return false;
    }
    return true;
}

struct error *progress_load(struct range *range, struct cache_key key)
{
    struct workbench *bench = range->bench;
    size_t count = range->commits->count,
           size = bench->results->findings.count * count * POINT_SIZE;
    cleanup_free char *path = path_of(range, key);
    cleanup_buffer struct buffer bytes = {0};
    TRY_ALLOC(path);
    cleanup(error_destroy_pointer) struct error *error = read_file(path, size, &bytes);
    if (error || bench->options->rebuild || bytes.length != size || !is_sound(&bytes, count))
        return NULL;
    reporter_notice(bench->reporter, "going on where the last run stopped");
    const char *next = bytes.data;
    vector_for_each (finding, &bench->results->findings) {
        for (size_t commit = 0; commit < count; commit++, next += POINT_SIZE) {
            memcpy(&finding->points[commit], next, POINT_SIZE);
            range->broken[commit] |= finding->points[commit].state == POINT_UNBUILT;
        }
    }
    return NULL;
}

struct error *progress_save(const struct range *range, struct cache_key key)
{
    struct cache *cache = &range->bench->cache;
    cleanup_free char *path = path_of(range, key);
    cleanup_output struct output output = {0};
    TRY_ALLOC(path);
    bool found = false;
    TRY(cache_use(cache, key, &found));
    if (!found)
        TRY(cache_begin(cache, key));
    TRY(output_open(path, NULL, &output));
    vector_for_each (finding, &range->bench->results->findings)
        for (size_t commit = 0; commit < range->commits->count; commit++)
            buffer_append(&output.buffer, &finding->points[commit], POINT_SIZE);
    TRY(output_commit(&output));
    return found ? NULL : cache_finish(cache, key);
}
