/*
 * Fetching a debug file with debuginfod-find, which keeps the network, its libraries and its cache
 * out of wick. The program dies with the thread that started it.
 */
#pragma once

#include "base/buffer.h"

#include <sys/types.h>

/* A zeroed one is not running. */
struct download {
    pid_t pid;
    int output;
    struct buffer path;
};

/* Whether DEBUGINFOD_URLS names a server. */
bool downloads_are_wanted(void);

must_check struct error *download_start(const uint8_t *build_id, size_t size,
                                        struct download *download);
/* Never blocks. Once it gives true, `path` holds the file's, or nothing if there is none. */
bool download_has_ended(struct download *download);
/* Stops it, if need be. */
void download_deinit(struct download *download);
