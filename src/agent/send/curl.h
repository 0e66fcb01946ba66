/*
 * HTTP and TLS are curl's job. One run of it sends a batch of requests side by side. It reads all
 * its options from standard input, so its command line shows no credential. It checks certificates,
 * follows no redirect, and ignores the user's .curlrc, which could change either.
 */
#pragma once

#include "agent/send/headers.h"
#include "agent/send/reply.h"

#include <limits.h>

enum { LARGEST_BATCH = 32 };

struct curl {
    char program[PATH_MAX];
    char *url; /* the server's base, with no slash at the end */
};

struct transfer {
    const struct protocol *protocol;
    int body;   /* a file, which is read from its start */
    int answer; /* curl_start opens it, and curl_finish closes it */
    struct reply reply;
};

struct batch {
    struct transfer transfers[LARGEST_BATCH];
    size_t count;
    pid_t pid;
    int ended;    /* a pidfd, which is readable once curl has ended */
    int messages; /* what curl printed */
};

/* Checks URL, and finds the program. Call curl_deinit whatever this gives. */
must_check struct error *curl_init(struct curl *curl, const char *url);
void curl_deinit(struct curl *curl);

/* Call curl_finish whatever this gives. */
must_check struct error *curl_start(const struct curl *curl, const struct headers *headers,
                                    struct batch *batch);
/* Kills curl if it still runs, and fills in every reply. */
void curl_finish(struct batch *batch);

/* A nameless file with these bytes. Gives -1 and errno on failure. */
int memory_file(const struct buffer *contents);
