/*
 * Chooses which files a profile names, so that a million of them take no more room than thousands.
 *
 * The first 10,000 are all named, and that allowance grows back by one each second. Any other file
 * has to earn its name. Each of its calls scores its share of the recent bytes plus its share of
 * the recent time, and at a thousandth the file is named from then on. Shares add up slowly, so
 * only so many files can do that; and a heavy file lacks at most that thousandth.
 */
#pragma once

#include "base/error.h"
#include "base/hash.h"
#include "capture/message.h"

enum { FREELY_NAMED_FILES = 10000, CANDIDATE_FILES = 1 << 14 };

/* Starts as zero. A file is known by a hash of its name. */
struct heavy_files {
    struct map named, named_before; /* two generations, so that unused names are forgotten */
    struct candidate_file {
        uint64_t file;
        double score;
    } candidates[CANDIDATE_FILES];
    double recent_bytes, recent_nanoseconds;
    uint64_t next_second, allowance_used;
};

void heavy_files_deinit(struct heavy_files *files);

/* Counts a call at TIME, whatever its file, and gives its score. */
double heavy_files_count(struct heavy_files *files, uint64_t time,
                         const struct transfer_message *call);
/* Whether a call of FILE with this SCORE is to bear the file's name. */
must_check struct error *heavy_files_choose(struct heavy_files *files, uint64_t file, double score,
                                            bool *is_named);
