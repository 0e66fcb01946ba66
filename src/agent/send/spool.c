#include "agent/send/spool.h"

#include "agent/send/curl.h"
#include "agent/send/spool_folder.h"
#include "base/os/file.h"
#include "format/stream/span.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#define UNFINISHED "unfinished"

enum { BLOCK_BYTES = 4096, MOST_HELD_BYTES = 8 << 20 };

static struct short_text name_of(const struct spooled *request)
{
    struct short_text name;
    snprintf(name.text, sizeof(name.text), "%020" PRIu64 "-%06" PRIu32 ".%s", request->date,
             request->number, request->protocol->name);
    return name;
}

static bool read_name(const char *name, struct spooled *request)
{
    const char *dash = strchr(name, '-'), *dot = dash ? strchr(dash, '.') : NULL;
    uint64_t number;
    if (!dot || !span_decimal((struct span){name, dash}, &request->date) ||
        !span_decimal((struct span){dash + 1, dot}, &number))
        return false;
    request->number = (uint32_t)number;
    request->protocol = protocol_named(dot + 1);
    return request->protocol && string_equal(name_of(request).text, name);
}

static bool is_own(const char *name)
{
    return string_equal(name, UNFINISHED) || read_name(name, &(struct spooled){0});
}

static uint64_t in_blocks(uint64_t bytes)
{
    return (bytes + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static void release(struct spool *spool, struct spooled *request)
{
    if (request->held.data) {
        spool->held_bytes -= request->bytes;
    } else {
        unlinkat(spool->folder, name_of(request).text, 0);
        spool->bytes -= request->bytes;
    }
    buffer_deinit(&request->held);
}

void spool_remove(struct spool *spool, struct spooled *request)
{
    release(spool, request);
    size_t after = (size_t)(vector_last(&spool->requests) - request);
    memmove(request, request + 1, after * sizeof(*request));
    spool->requests.count--;
}

static void count_dropped(struct spool *spool, uint64_t date)
{
    spool->dropped_requests++;
    spool->dropped_intervals += date != spool->last_dropped_date;
    spool->last_dropped_date = date;
}

/* Drops the oldest interval that waits on the disk, or is HELD, unless its date is KEPT. */
static bool drop_oldest(struct spool *spool, bool held, uint64_t kept)
{
    const struct spooled *oldest = NULL;
    vector_for_each (request, &spool->requests)
        if (!oldest && !request->in_flight && !request->held.data == !held && request->date != kept)
            oldest = request;
    if (!oldest)
        return false;
    uint64_t date = oldest->date;
    size_t count = 0;
    vector_for_each (request, &spool->requests) {
        if (request->date != date || request->in_flight) {
            spool->requests.items[count++] = *request;
            continue;
        }
        count_dropped(spool, date);
        release(spool, request);
    }
    spool->requests.count = count;
    return true;
}

static struct error *take_up_files(struct spool *spool)
{
    struct dirent **entries = NULL;
    int count = scandirat(spool->folder, ".", &entries, NULL, alphasort);
    if (count < 0)
        return error_from_errno(errno, "cannot read the spool %s", spool->path);
    bool room = vector_reserve(&spool->requests, (size_t)count);
    for (int i = 0; i < count; i++) {
        struct spooled request = {0};
        struct stat status;
        if (room && read_name(entries[i]->d_name, &request) &&
            fstatat(spool->folder, entries[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode) && status.st_uid == geteuid()) {
            spool->bytes += request.bytes = in_blocks((uint64_t)status.st_size);
            spool->requests.items[spool->requests.count++] = request;
        }
        free(entries[i]);
    }
    free(entries);
    TRY_ALLOC(room);
    return NULL;
}

struct error *spool_init(struct spool *spool, const char *path, uint64_t destination,
                         uint64_t limit)
{
    *spool = (struct spool){.folder = -1, .limit = limit};
    if (path) {
        TRY_ALLOC(spool->path = strdup(path));
        TRY(spool_folder_open(path, is_own, &spool->folder));
    } else {
        TRY(spool_folder_open_default(destination, is_own, &spool->path, &spool->folder));
    }
    unlinkat(spool->folder, UNFINISHED, 0);
    TRY(take_up_files(spool));
    while (spool->bytes > limit && drop_oldest(spool, false, 0))
        continue;
    return NULL;
}

void spool_deinit(struct spool *spool)
{
    vector_for_each (request, &spool->requests)
        buffer_deinit(&request->held);
    vector_deinit(&spool->requests);
    if (spool->path)
        close_pointer(&spool->folder);
    free(TAKE(spool->path));
}

/* 0, or an errno. The file gets its name only when it is whole. */
static int write_file(const struct spool *spool, const struct spooled *request,
                      const struct buffer *body)
{
    cleanup_close int fd =
        openat(spool->folder, UNFINISHED, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int number = fd < 0 ? errno : write_all(fd, body->data, body->length);
    if (!number && renameat(spool->folder, UNFINISHED, spool->folder, name_of(request).text) != 0)
        number = errno;
    if (number)
        unlinkat(spool->folder, UNFINISHED, 0);
    return number;
}

/* False if there is no room for it, though all that may go has gone. */
static bool store(struct spool *spool, const struct spooled *request, const struct buffer *body)
{
    if (request->bytes > spool->limit)
        return false;
    while (spool->bytes + request->bytes > spool->limit)
        if (!drop_oldest(spool, false, request->date))
            return false;
    while ((spool->write_failure = write_file(spool, request, body)))
        if ((spool->write_failure != ENOSPC && spool->write_failure != EDQUOT) ||
            !drop_oldest(spool, false, request->date))
            return false;
    spool->bytes += request->bytes;
    return true;
}

struct error *spool_add(struct spool *spool, const struct protocol *protocol, uint64_t date,
                        struct buffer *body)
{
    struct spooled request = {date, spool->next_number++ % 1000000, protocol,
                              in_blocks(body->length)};
    TRY_ALLOC(vector_reserve(&spool->requests, spool->requests.count + 1));
    if (!store(spool, &request, body)) {
        uint64_t most = spool->write_failure ? MIN(spool->limit, MOST_HELD_BYTES) : 0;
        while (spool->held_bytes + request.bytes > most && drop_oldest(spool, true, date))
            continue;
        request.held = *body;
        *body = (struct buffer){0};
        spool->held_bytes += request.bytes;
    }
    spool->requests.items[spool->requests.count++] = request;
    return NULL;
}

int spool_open(const struct spool *spool, const struct spooled *request)
{
    return request->held.data
               ? memory_file(&request->held)
               : openat(spool->folder, name_of(request).text, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
}

void spool_drop_held(struct spool *spool)
{
    while (drop_oldest(spool, true, 0))
        continue;
}
