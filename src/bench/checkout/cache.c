#include "bench/checkout/cache.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/os/file.h"
#include "bench/checkout/folders.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>

#define ROOT_NAME "builds-1"
#define MARKER_NAME "built"
#define MARKER_START "wick build 1\nbytes "

enum { MARKER_LIMIT = 4096, LOCK_RETRY_MILLISECONDS = 100, SHELF_NAME_LENGTH = 16 };

struct entry {
    char *path;
    uint64_t used, bytes;
    bool removable;
};

/* The builds of all shelves, and the locks of those that no other wick holds. */
struct inventory {
    VECTOR(struct entry) entries;
    VECTOR(int) locks;
    struct arena paths;
};

struct cache_key cache_key_of(const char *description, size_t length)
{
    struct cache_key key;
    uint64_t whole = hash_bytes(description, length);
    uint64_t halves = hash_pair(hash_bytes(description, length / 2),
                                hash_bytes(description + length / 2, length - length / 2));
    snprintf(key.text, sizeof(key.text), "%016" PRIx64 "%016" PRIx64, whole, halves);
    return key;
}

bool cache_keys_hold(const cache_key_vector *keys, const char *text)
{
    vector_for_each (key, keys)
        if (string_equal(key->text, text))
            return true;
    return false;
}

static bool is_ours(const char *path, mode_t forbidden)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & forbidden);
}

/* Makes FOLDER and the root in it. wick runs what it finds there, so no one else may write. */
static struct error *try_root(const char *folder, char **root)
{
    cleanup_free char *path = string_printf("%s/" ROOT_NAME, folder);
    TRY_ALLOC(path);
    TRY(folder_create(folder));
    cleanup_free char *real = realpath(folder, NULL);
    TRY_ALLOC(real);
    struct stat link;
    if (lstat(folder, &link) == 0 && link.st_uid == geteuid() && is_ours(real, 022)) {
        TRY(folder_create(path));
        if (is_ours(path, 077) && (*root = realpath(path, NULL)))
            return NULL;
    }
    return error_create(ERROR_FAILED, "%s is not private to this user", path);
}

static struct error *find_root(const char *home, const struct reporter *reporter, char **root)
{
    const char *chosen = getenv("XDG_CACHE_HOME"), *temporary = getenv("TMPDIR");
    cleanup_free char *usual = NULL;
    if (chosen && *chosen == '/')
        usual = string_printf("%s/wick", chosen);
    else if (home && *home == '/')
        usual = string_printf("%s/.cache/wick", home);
    cleanup(error_destroy_pointer) struct error *refusal = usual ? try_root(usual, root) : NULL;
    if (*root)
        return NULL;
    cleanup_free char *spare =
        string_printf("%s/wick-%u", temporary && *temporary == '/' ? temporary : "/tmp", geteuid());
    TRY_ALLOC(spare);
    struct error *error = try_root(spare, root);
    if (error)
        return error_add_remedy(error, "set XDG_CACHE_HOME to a folder of your own");
    if (refusal)
        reporter_notice(reporter, "%s; builds are kept in %s", refusal->message, spare);
    return NULL;
}

/* The shelf's lock, or -1 with errno. EWOULDBLOCK means that it is worth another try. */
static int lock_shelf(const char *shelf)
{
    cleanup_close int fd = open(shelf, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat held, named;
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) != 0 || fstat(fd, &held) != 0 ||
        stat(shelf, &named) != 0) {
        /* Whoever lets go of an empty shelf removes it. */
        errno = errno == ENOENT ? EWOULDBLOCK : errno;
        return -1;
    }
    errno = EWOULDBLOCK;
    return held.st_ino == named.st_ino ? take_fd(&fd) : -1;
}

struct error *cache_init(struct cache *cache, const struct runner *runner, const char *work_tree,
                         uint64_t bound, const struct reporter *reporter)
{
    *cache = (struct cache){.lock = -1, .bound = bound};
    TRY(find_root(runner_home(runner), reporter, &cache->root));
    TRY_ALLOC(cache->shelf = string_printf("%s/%.*s", cache->root, SHELF_NAME_LENGTH,
                                           cache_key_of(work_tree, strlen(work_tree)).text));
    for (unsigned tries = 0;; tries++) {
        TRY(folder_create(cache->shelf));
        if ((cache->lock = lock_shelf(cache->shelf)) >= 0)
            break;
        if (errno != EWOULDBLOCK)
            return error_add_remedy(error_from_errno(errno, "cannot lock %s", cache->shelf),
                                    "set XDG_CACHE_HOME to a folder on a local disk");
        if (tries == 1)
            reporter_notice(reporter, "waiting for another `wick bench` in this repository");
        TRY(runner_pause(runner, LOCK_RETRY_MILLISECONDS));
    }
    TRY_ALLOC(cache->scratch = string_printf("%s/scratch", cache->shelf));
    TRY(folder_remove(cache->scratch));
    return folder_create(cache->scratch);
}

/* False for a build that is unfinished, or of another format. */
static bool read_marker(struct entry *entry)
{
    cleanup_free char *path = string_printf("%s/" MARKER_NAME, entry->path);
    cleanup_buffer struct buffer text = {0};
    struct stat status;
    if (!path || stat(path, &status) != 0)
        return false;
    cleanup(error_destroy_pointer) struct error *error = read_file(path, MARKER_LIMIT, &text);
    if (error || !starts_with(buffer_string(&text), MARKER_START))
        return false;
    char *end = NULL;
    entry->bytes = strtoull(text.data + strlen(MARKER_START), &end, 10);
    entry->used = timespec_nanoseconds(status.st_mtim);
    return *end == '\n';
}

/* The marker goes first, so that a build which is half removed is never used. */
static struct error *remove_entry(const char *path)
{
    cleanup_free char *marker = string_printf("%s/" MARKER_NAME, path);
    TRY_ALLOC(marker);
    unlink(marker);
    return folder_remove(path);
}

static char *join(struct inventory *inventory, const char *folder, const char *name)
{
    cleanup_free char *path = string_printf("%s/%s", folder, name);
    return path && name[0] != '.' ? arena_copy_string(&inventory->paths, path) : NULL;
}

/* Lists a shelf's builds. On a shelf that we hold, all else is left from a failure, and goes. */
static void list_shelf(const struct cache *cache, const char *shelf, bool held,
                       struct inventory *inventory)
{
    DIR *folder = opendir(shelf);
    if (!folder)
        return;
    for (const struct dirent *item; (item = readdir(folder));) {
        struct entry entry = {.path = join(inventory, shelf, item->d_name), .removable = held};
        if (!entry.path || (cache->scratch && string_equal(entry.path, cache->scratch)))
            continue;
        if (string_equal(shelf, cache->shelf) && cache_keys_hold(&cache->in_use, item->d_name))
            entry.removable = false;
        if (!read_marker(&entry)) {
            if (entry.removable)
                error_destroy(remove_entry(entry.path));
        } else if (!vector_push(&inventory->entries, entry)) {
            break;
        }
    }
    closedir(folder);
}

static void take_inventory(const struct cache *cache, struct inventory *inventory)
{
    DIR *root = opendir(cache->root);
    if (!root)
        return;
    for (const struct dirent *item; (item = readdir(root));) {
        const char *shelf = join(inventory, cache->root, item->d_name);
        if (!shelf)
            continue;
        bool own = string_equal(shelf, cache->shelf);
        int lock = own ? -1 : lock_shelf(shelf);
        if (lock >= 0 && !vector_push(&inventory->locks, lock))
            close_pointer(&lock);
        list_shelf(cache, shelf, own || lock >= 0, inventory);
        if (lock >= 0)
            rmdir(shelf);
    }
    closedir(root);
}

static int compare_use(const void *a, const void *b)
{
    return COMPARE(((const struct entry *)a)->used, ((const struct entry *)b)->used);
}

/* Removes the builds that were used longest ago. What can't be removed now is tried next time. */
static void trim(const struct cache *cache)
{
    struct inventory inventory = {0};
    take_inventory(cache, &inventory);
    vector_sort(&inventory.entries, compare_use);
    uint64_t bytes = 0;
    size_t count = inventory.entries.count;
    vector_for_each (entry, &inventory.entries)
        bytes += entry->bytes;
    vector_for_each (entry, &inventory.entries) {
        if (!entry->removable || (bytes < cache->bound && count <= CACHE_MOST_BUILDS))
            continue;
        error_destroy(remove_entry(entry->path));
        bytes -= entry->bytes;
        count--;
    }
    vector_for_each (lock, &inventory.locks)
        close(*lock);
    vector_deinit(&inventory.locks);
    vector_deinit(&inventory.entries);
    arena_deinit(&inventory.paths);
}

void cache_deinit(struct cache *cache)
{
    if (cache->shelf && cache->lock >= 0) {
        free(TAKE(cache->scratch));
        cache_release(cache);
        trim(cache);
        rmdir(cache->shelf);
        close(cache->lock);
    }
    free(cache->root);
    free(cache->shelf);
    vector_deinit(&cache->in_use);
    *cache = (struct cache){0};
}

static char *entry_path(const struct cache *cache, struct cache_key key)
{
    return string_printf("%s/%s", cache->shelf, key.text);
}

char *cache_checkout_path(const struct cache *cache, struct cache_key key)
{
    return string_printf("%s/%s/checkout", cache->shelf, key.text);
}

struct error *cache_use(struct cache *cache, struct cache_key key, bool *found)
{
    cleanup_free char *path = entry_path(cache, key);
    cleanup_free char *marker = string_printf("%s/%s/" MARKER_NAME, cache->shelf, key.text);
    cleanup_free char *checkout = cache_checkout_path(cache, key);
    TRY_ALLOC(path && marker && checkout);
    *found = read_marker(&(struct entry){.path = path}) && access(checkout, X_OK) == 0;
    if (*found && !cache_keys_hold(&cache->in_use, key.text)) {
        utimensat(AT_FDCWD, marker, NULL, 0);
        TRY_ALLOC(vector_push(&cache->in_use, key));
    }
    return NULL;
}

struct error *cache_begin(const struct cache *cache, struct cache_key key)
{
    cleanup_free char *path = entry_path(cache, key);
    cleanup_free char *checkout = cache_checkout_path(cache, key);
    TRY_ALLOC(path && checkout);
    TRY(remove_entry(path));
    return folder_create(checkout);
}

static struct error *write_marker(const struct cache *cache, struct cache_key key)
{
    cleanup_free char *path = entry_path(cache, key);
    TRY_ALLOC(path);
    cleanup_free char *text = string_printf(MARKER_START "%" PRIu64 "\n", folder_size(path));
    TRY_ALLOC(text);
    return folder_write(path, MARKER_NAME, text);
}

struct error *cache_finish(struct cache *cache, struct cache_key key)
{
    TRY(write_marker(cache, key));
    TRY_ALLOC(vector_push(&cache->in_use, key));
    trim(cache);
    return NULL;
}

bool cache_withdraw(struct cache *cache, struct cache_key key)
{
    for (size_t i = cache->in_use.count; i--;)
        if (string_equal(cache->in_use.items[i].text, key.text))
            cache->in_use.items[i] = cache->in_use.items[--cache->in_use.count];
    cleanup_free char *marker = string_printf("%s/%s/" MARKER_NAME, cache->shelf, key.text);
    return marker && unlink(marker) == 0;
}

void cache_release(struct cache *cache)
{
    /* A benchmark may have written into its checkout. */
    vector_for_each (key, &cache->in_use)
        error_destroy(write_marker(cache, *key));
    cache->in_use.count = 0;
}
