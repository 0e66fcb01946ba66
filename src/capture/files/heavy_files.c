#include "capture/files/heavy_files.h"

#include "base/clock.h"

#include <math.h>

#define SCORE_TO_BE_NAMED 0.001
#define HALF_LIFE_IN_SECONDS 60.0

enum { GENERATION = 1 << 15 };

void heavy_files_deinit(struct heavy_files *files)
{
    map_deinit(&files->named);
    map_deinit(&files->named_before);
}

static void pass_time(struct heavy_files *files, uint64_t time)
{
    uint64_t seconds = (time - files->next_second) / SECOND + 1;
    double left = exp2(-(double)seconds / HALF_LIFE_IN_SECONDS);
    files->next_second += seconds * SECOND;
    files->allowance_used -= MIN(seconds, files->allowance_used);
    files->recent_bytes *= left;
    files->recent_nanoseconds *= left;
}

/* One sample of many calls may fall on any file, so it takes several to earn a name. */
static double add_and_share(double *sum, uint64_t amount, bool is_sampled)
{
    enum { FEWEST_SAMPLES = 8 };
    *sum += (double)amount;
    double share = amount ? (double)amount / *sum : 0;
    return is_sampled ? MIN(share, SCORE_TO_BE_NAMED / FEWEST_SAMPLES) : share;
}

double heavy_files_count(struct heavy_files *files, uint64_t time,
                         const struct transfer_message *call)
{
    if (time >= files->next_second)
        pass_time(files, time);
    return add_and_share(&files->recent_bytes, call->bytes, call->bytes_are_sampled) +
           add_and_share(&files->recent_nanoseconds, call->nanoseconds, call->time_is_sampled);
}

/* Files that share a slot wear each other's scores down, so the heaviest keeps it. */
static bool earns_name(struct heavy_files *files, uint64_t file, double score)
{
    struct candidate_file *candidate = &files->candidates[file % CANDIDATE_FILES];
    if (score >= SCORE_TO_BE_NAMED)
        return true;
    candidate->score += candidate->file == file ? score : -score;
    if (candidate->score < 0)
        *candidate = (struct candidate_file){file, -candidate->score};
    if (candidate->score < SCORE_TO_BE_NAMED)
        return false;
    candidate->score = 0;
    return true;
}

struct error *heavy_files_choose(struct heavy_files *files, uint64_t file, double score,
                                 bool *is_named)
{
    *is_named = true;
    if (map_find(&files->named, file))
        return NULL;
    if (!map_find(&files->named_before, file)) {
        if (files->allowance_used < FREELY_NAMED_FILES)
            files->allowance_used++;
        else
            *is_named = earns_name(files, file, score);
    }
    if (!*is_named)
        return NULL;
    if (files->named.count >= GENERATION) {
        map_deinit(&files->named_before);
        files->named_before = files->named;
        files->named = (struct map){0};
    }
    TRY_ALLOC(map_set(&files->named, file, 0));
    return NULL;
}
