#include "agent/send/sender.h"

#include "agent/send/complaints.h"
#include "agent/send/curl.h"
#include "agent/send/spool.h"
#include "base/clock.h"
#include "base/os/thread.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE (30 * SECOND)
/* When the agent ends: how long it starts new batches, and how long it waits for replies. */
#define LAST_START (5 * SECOND)
#define LAST_REPLY (10 * SECOND)

/* Pyroscope takes a burst of 2 MB, uncompressed. */
enum { BATCH_BYTES = 512 << 10, PAYLOAD_TOO_LARGE = 413 };

/* Even a busy server's answer may be for ever, as to a request that is larger than its burst. */
enum { STRIKES_PER_TURN = 4 };

struct sender {
    const struct sender_options *options;
    struct curl curl;
    pthread_t thread;
    bool started;
    int wakeup;
    atomic_uint_fast64_t finish_time; /* when it was told to finish, or 0 */
    atomic_size_t too_large;

    pthread_mutex_t lock; /* over these three */
    struct spool spool;
    uint64_t drops_said;
    struct complaint about_spool;

    /* The thread's own */
    struct headers headers;
    struct complaints complaints;
    struct sender_totals totals;
    uint64_t pause;       /* the back-off; 0 while all is well */
    uint64_t resume_time; /* when that ends */
    uint64_t asked_time;  /* the same for Retry-After */
    bool failing;         /* nothing of the last batch got through */
    bool maybe_own_fault; /* the last failure may lie with its request, and not with the server */
};

/* With the lock held. */
static void say_spool_losses(struct sender *sender)
{
    const struct spool *spool = &sender->spool;
    const struct reporter *reporter = sender->options->reporter;
    if ((spool->dropped_requests == sender->drops_said && !spool->write_failure) ||
        !complaint_is_due(&sender->about_spool, (uint64_t)spool->write_failure))
        return;
    sender->drops_said = spool->dropped_requests;
    if (spool->write_failure)
        reporter_notice(reporter, "cannot write to the spool %s: %s", spool->path,
                        strerror(spool->write_failure));
    if (spool->dropped_requests)
        reporter_notice(reporter,
                        "the spool is full, so the oldest intervals are dropped: %s so far; "
                        "--spool-size gives it more room",
                        format_count(spool->dropped_intervals).text);
}

/* Profiles that wait for one server, or one tenant of it, must never go to another. */
static uint64_t destination_of(const struct sender *sender)
{
    const char *url = sender->curl.url, *given = sender->options->header_file;
    cleanup_free char *folder = given && *given != '/' ? getcwd(NULL, 0) : NULL;
    uint64_t hash = hash_bytes(url, strlen(url));
    hash = folder ? hash_pair(hash, hash_bytes(folder, strlen(folder))) : hash;
    return given ? hash_pair(hash, hash_bytes(given, strlen(given))) : hash;
}

struct error *sender_create(const struct sender_options *options, struct sender **result)
{
    struct sender *sender = *result = malloc(sizeof(*sender));
    TRY_ALLOC(sender);
    *sender = (struct sender){options, .wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                              .too_large = SIZE_MAX, .lock = PTHREAD_MUTEX_INITIALIZER};
    if (sender->wakeup < 0)
        return error_from_errno(errno, "cannot make an eventfd");
    TRY(curl_init(&sender->curl, options->url));
    sender->complaints = (struct complaints){options->reporter, sender->curl.url, &sender->headers};
    if (options->header_file)
        TRY(headers_read(&sender->headers, options->header_file));
    TRY(spool_init(&sender->spool, options->spool, destination_of(sender), options->spool_size));
    say_spool_losses(sender);
    return NULL;
}

/* Waits until FD is readable, which it gives, or until TIME or a wake-up. */
static bool wait_for(struct sender *sender, int fd, uint64_t time)
{
    struct pollfd fds[] = {{fd, POLLIN, 0}, {sender->wakeup, POLLIN, 0}};
    uint64_t now = clock_now(), left = time > now ? time - now : 0;
    poll(fds, ARRAY_SIZE(fds), (int)MIN(left / MILLISECOND + 1, INT_MAX));
    wakeup_clear(sender->wakeup);
    return fds[0].revents;
}

/* The oldest of those that have had the fewest turns, so that none can block those behind it. */
static struct spooled *next_request(struct spool *spool)
{
    struct spooled *best = NULL;
    vector_for_each (request, &spool->requests) {
        if (!request->in_flight &&
            (!best || request->strikes / STRIKES_PER_TURN < best->strikes / STRIKES_PER_TURN))
            best = request;
        if (best && best->strikes < STRIKES_PER_TURN)
            break;
    }
    return best;
}

/*
 * Each failure costs a pause, so a long row of faulty requests would hold up all that follow. After
 * one that may be such, the newest is tried.
 */
static struct spooled *request_to_try(struct sender *sender)
{
    struct spool *spool = &sender->spool;
    struct spooled *best = next_request(spool);
    if (best && sender->failing && sender->maybe_own_fault)
        vector_for_each (request, &spool->requests)
            if (request->strikes / STRIKES_PER_TURN == best->strikes / STRIKES_PER_TURN)
                best = request;
    return best;
}

static void fill_batch(struct sender *sender, struct batch *batch)
{
    struct spool *spool = &sender->spool;
    size_t most = sender->failing ? 1 : LARGEST_BATCH;
    uint64_t bytes = 0;
    pthread_mutex_lock(&sender->lock);
    for (struct spooled *request;
         batch->count < most && bytes < BATCH_BYTES && (request = request_to_try(sender));) {
        int body = spool_open(spool, request);
        if (body < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
            break;
        if (body < 0) {
            complain_of_error(&sender->complaints,
                              error_from_errno(errno, "a profile in %s is lost", spool->path));
            sender->totals.dropped++;
            spool_remove(spool, request);
            continue;
        }
        bytes += request->bytes;
        batch->transfers[batch->count++] = (struct transfer){request->protocol, body};
        request->in_flight = (unsigned)batch->count;
    }
    pthread_mutex_unlock(&sender->lock);
}

static void send_batch(struct sender *sender, struct batch *batch)
{
    const char *header_file = sender->options->header_file;
    if (header_file && !sender->headers.from_pipe)
        complain_of_error(&sender->complaints, headers_read(&sender->headers, header_file));
    struct error *error = curl_start(&sender->curl, &sender->headers, batch);
    for (uint64_t deadline = UINT64_MAX; !error && clock_now() < deadline;) {
        uint64_t finish_time = atomic_load(&sender->finish_time);
        deadline = finish_time ? finish_time + LAST_REPLY : UINT64_MAX;
        if (wait_for(sender, batch->ended, deadline))
            break;
    }
    complain_of_error(&sender->complaints, error);
    curl_finish(batch);
}

/* With the lock held. Gives whether the request is done with. */
static bool settle(struct sender *sender, struct spooled *request, const struct transfer *transfer)
{
    const struct reply *reply = &transfer->reply;
    struct stat status = {0};
    fstat(transfer->body, &status);
    request->in_flight = 0;
    if (reply->verdict == VERDICT_ACCEPTED) {
        sender->totals.sent++;
        sender->totals.sent_bytes += (uint64_t)status.st_size;
    } else if (reply->verdict == VERDICT_REFUSED) {
        sender->totals.refused++;
        if (reply->status == PAYLOAD_TOO_LARGE)
            atomic_store(&sender->too_large,
                         MIN(atomic_load(&sender->too_large), (size_t)status.st_size));
    } else {
        sender->maybe_own_fault = reply->verdict == VERDICT_UNCLEAR;
        request->strikes += sender->maybe_own_fault ? STRIKES_PER_TURN : 1;
        if (reply->retry_after)
            sender->asked_time = MAX(sender->asked_time, clock_now() + reply->retry_after);
        return false;
    }
    spool_remove(&sender->spool, request);
    return true;
}

/* By chance from half of the pause to all of it, so that a fleet does not come back in step. */
static void back_off(struct sender *sender, size_t done, size_t count)
{
    uint64_t now = clock_now();
    sender->failing = !done;
    sender->pause = done == count ? 0
                    : done        ? FIRST_PAUSE
                                  : CLAMP(2 * sender->pause, FIRST_PAUSE, LONGEST_PAUSE);
    sender->resume_time =
        now + sender->pause - hash_integer(clock_read(CLOCK_REALTIME)) % (sender->pause / 2 + 1);
}

static void settle_batch(struct sender *sender, struct batch *batch)
{
    size_t done = 0;
    pthread_mutex_lock(&sender->lock);
    for (size_t i = sender->spool.requests.count; i--;) {
        struct spooled *request = &sender->spool.requests.items[i];
        if (request->in_flight)
            done += settle(sender, request, &batch->transfers[request->in_flight - 1]);
    }
    size_t waiting = sender->spool.requests.count;
    pthread_mutex_unlock(&sender->lock);
    for (size_t i = 0; i < batch->count; i++) {
        complain_of_reply(&sender->complaints, &batch->transfers[i].reply);
        buffer_deinit(&batch->transfers[i].reply.words);
        close(batch->transfers[i].body);
    }
    if (!waiting)
        complain_no_more(&sender->complaints);
    back_off(sender, done, batch->count);
}

static void *run(void *argument)
{
    struct sender *sender = argument;
    /* This is for the thread alone, and keeps curl from inheriting a service's capabilities. */
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
    for (bool tried_at_end = false;;) {
        uint64_t finish_time = atomic_load(&sender->finish_time), now = clock_now();
        /* At the end, a server that is down gets one more try. One that asked for time gets it. */
        uint64_t due =
            MAX(sender->asked_time, finish_time && !tried_at_end ? 0 : sender->resume_time);
        if (finish_time && (MAX(due, now) > finish_time + LAST_START ||
                            (tried_at_end && sender->failing && sender->asked_time < now)))
            return NULL;
        struct batch batch = {0};
        if (now >= due)
            fill_batch(sender, &batch);
        if (batch.count) {
            send_batch(sender, &batch);
            settle_batch(sender, &batch);
            tried_at_end = finish_time;
        } else if (finish_time && now >= due) {
            return NULL;
        } else {
            wait_for(sender, -1, now < due ? due : UINT64_MAX);
        }
    }
}

struct error *sender_start(struct sender *sender)
{
    TRY(thread_start("wick-sender", run, sender, &sender->thread));
    sender->started = true;
    return NULL;
}

struct error *sender_add(struct sender *sender, const struct protocol *protocol, uint64_t date,
                         struct buffer *body)
{
    pthread_mutex_lock(&sender->lock);
    struct error *error = spool_add(&sender->spool, protocol, date, body);
    say_spool_losses(sender);
    pthread_mutex_unlock(&sender->lock);
    return error;
}

void sender_wake(struct sender *sender)
{
    wakeup_send(sender->wakeup);
}

size_t sender_too_large(struct sender *sender)
{
    return atomic_load(&sender->too_large);
}

struct sender_totals sender_finish(struct sender *sender)
{
    if (sender->started) {
        atomic_store(&sender->finish_time, clock_now());
        sender_wake(sender);
        pthread_join(sender->thread, NULL);
        sender->started = false;
    }
    spool_drop_held(&sender->spool);
    struct sender_totals totals = sender->totals;
    totals.dropped += sender->spool.dropped_requests;
    totals.dropped_intervals = sender->spool.dropped_intervals;
    totals.waiting = sender->spool.requests.count;
    totals.spool = sender->spool.path;
    return totals;
}

void sender_destroy(struct sender *sender)
{
    if (!sender)
        return;
    sender_finish(sender);
    spool_deinit(&sender->spool);
    headers_deinit(&sender->headers);
    curl_deinit(&sender->curl);
    close_pointer(&sender->wakeup);
    free(sender);
}
