/*
 * A profile that is being made on a thread of its own, by a recording or from a stream. Others see
 * it through immutable snapshots. One thread calls these functions, unless one says otherwise.
 */
#pragma once

#include "capture/capture.h"
#include "engine/export.h"
#include "engine/load.h"
#include "engine/sink/sink.h"
#include "query/table/quality.h"

struct record_output {
    const char *path;
    const struct exporter *exporter;
    bool keep_old;
};

struct record_options {
    struct capture_options capture; /* its reporter is called on the session's threads */
    uint64_t duration;              /* 0: until the target ends, or session_stop */
    uint64_t window;                /* keep only this much; 0: all */
    uint64_t rotate;                /* start new files this often; 0: never */
    const struct record_output *outputs;
    size_t output_count;
    struct sink_options sink;     /* one more, if it has a `take` */
    size_t queue_limit;           /* the bytes that may wait for a slow output; 0 for the default */
    struct export_options export; /* for outputs other than .wick */
    bool live;                    /* publish snapshots, and keep memory bounded for ever */
    bool keep_profile;            /* the caller wants every sample at the end */
};

struct session_status {
    bool running;
    bool recording; /* rather than reading */
    bool triggered;
    uint64_t window;
};

/* What a recording came to, whatever has been dropped from memory since. */
struct record_summary {
    struct quality *events;     /* one for each event of the profile */
    VECTOR(const char *) files; /* the complete ones that are there, and pipes */
    size_t files_gone;    /* numbered ones that were complete, but have been removed or replaced */
    int command_status;   /* as a shell gives it */
    bool command_stopped; /* by wick, because the recording ended first */
    bool target_ended;    /* it ended because every pid had exited */
};

struct session;

/* Returns once recording has begun, or with the reason why it can't. OPTIONS must outlive it. */
must_check struct error *session_record(const struct record_options *options,
                                        struct session **result);
/* Reads PATH as it arrives. With a WINDOW, only that much is kept. OPTIONS must outlive it. */
must_check struct error *session_read(const char *path, const struct load_options *options,
                                      uint64_t window, struct session **result);

/* Readable while there is a new snapshot or the session has ended; session_take resets it. */
int session_fd(const struct session *session);
/*
 * The newest snapshot, for the caller to destroy, or NULL if it has been taken. The next is made
 * only after this one is taken, and only if something has changed. A live session's last snapshot
 * is the finished profile, and is there before `running` turns false.
 */
struct profile *session_take(struct session *session);
struct session_status session_status(const struct session *session);
/* From now on, keep only this much; 0 lets the profile grow, up to its memory budget. */
void session_set_window(struct session *session, uint64_t window);

/* These three are safe in a signal handler. */
/* Ends the session. A command that still runs is sent SIGNAL (0: SIGTERM), and killed if it
 * lingers. */
void session_stop(struct session *session, int signal);
/* Writes the outputs now, under numbered names, and goes on. */
void session_save(struct session *session);
/* Sends the command a signal, and goes on. */
void session_signal(struct session *session, int signal);

/*
 * Waits for the end. Gives the profile, for the caller to destroy, and the summary, which lives as
 * long as the session; either pointer may be NULL. After an error, both hold what was kept.
 */
must_check struct error *session_wait(struct session *session, struct profile **profile,
                                      const struct record_summary **summary);
/* Stops it first, if need be. */
void session_destroy(struct session *session);
DEFINE_DESTROY_POINTER(session)
