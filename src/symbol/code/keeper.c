#include "symbol/code/keeper.h"

#include "base/clock.h"
#include "base/os/file.h"
#include "object/untrusted.h"
#include "symbol/code/extract.h"

enum {
    ROOM_OF_A_PROGRAM = 24 << 10,
    ROOM_OF_A_LIBRARY = 4 << 10,
    COST_OF_A_REFUSAL = 256, /* so that a full room is not tried for ever */
    /* A function is hot with one in so many of the samples so far, within these limits. */
    HOT_SHARE = 100,
    FEWEST_HITS = 3,
    MOST_HITS = 25,
    LARGEST_HASHED_SOURCE = 16 << 20,
};

void code_keeper_renumbered(struct code_keeper *keeper)
{
    map_deinit(&keeper->hits);
    map_deinit(&keeper->offered);
    map_deinit(&keeper->room_used);
    map_deinit(&keeper->readable);
    map_deinit(&keeper->sources_seen);
}

void code_keeper_deinit(struct code_keeper *keeper)
{
    vector_deinit(&keeper->samples_seen);
    code_keeper_renumbered(keeper);
}

/* Under sudo the recording goes to the caller, who must not gain a file's code by it. */
static bool owner_may_read(const struct object *object)
{
    struct identity invoker = identity_of_invoker();
    if (!invoker.differs || !object->status.st_ino || object->status.st_uid == invoker.uid)
        return true;
    cleanup_close int fd = -1;
    struct stat status;
    cleanup(error_destroy_pointer) struct error *error =
        untrusted_open(object->path, &(struct untrusted_options){.uid = invoker.uid}, &fd, &status);
    return !error && status.st_dev == object->status.st_dev &&
           status.st_ino == object->status.st_ino;
}

/* *RESULT stays NULL if the function is kept already, or can't or must not be. */
static struct error *extract(struct code_keeper *keeper, const struct profile *profile,
                             struct code_file *file, uint32_t module, uint64_t address,
                             struct function_code **result)
{
    const struct module *row = &profile->modules.items[module];
    uint64_t build = module_build(row);
    if (!build || code_store_find(&profile->code, build, address) ||
        (!row->virtual_addresses && !object_offset_to_address(file->object, address, &address)))
        return NULL;
    /* Two files of one build may differ in who can read them. */
    uint64_t identity = object_identity(file->object);
    if (!map_find(&keeper->readable, identity))
        TRY_ALLOC(map_set(&keeper->readable, identity, owner_may_read(file->object)));
    const uint64_t *readable = map_find(&keeper->readable, identity);
    return readable && *readable ? function_code_extract(file, row, address, result) : NULL;
}

struct error *code_keeper_keep(struct code_keeper *keeper, struct profile *profile,
                               struct code_file *file, uint32_t module, uint64_t address)
{
    cleanup(function_code_destroy_pointer) struct function_code *code = NULL;
    TRY(extract(keeper, profile, file, module, address, &code));
    TRY_ALLOC(!code || code_store_add(&profile->code, code));
    return NULL;
}

struct error *code_keeper_offer(struct code_keeper *keeper, struct profile *profile,
                                struct code_file *file, uint32_t module, uint64_t address)
{
    const struct module *row = &profile->modules.items[module];
    size_t room = row->kind == FRAME_USER ? ROOM_OF_A_PROGRAM : ROOM_OF_A_LIBRARY;
    uint64_t *used = map_insert(&keeper->room_used, module_build(row));
    TRY_ALLOC(used);
    cleanup(function_code_destroy_pointer) struct function_code *code = NULL;
    if (*used < room && profile->code.bytes < KEPT_CODE_BYTES / 2)
        TRY(extract(keeper, profile, file, module, address, &code));
    if (!code)
        return NULL;
    bool fits = *used + function_code_bytes(code) <= room;
    *used += fits ? function_code_bytes(code) : COST_OF_A_REFUSAL;
    TRY_ALLOC(!fits || code_store_add(&profile->code, code));
    return NULL;
}

/* The location in a program or library that is nearest to the stack's leaf, or 0. */
static uint32_t native_leaf(const struct profile *profile, uint32_t stack)
{
    for (; stack; stack = profile->stacks.items[stack].parent) {
        uint32_t id = profile->stacks.items[stack].location;
        const struct location *location = &profile->locations.items[id];
        uint8_t kind = profile->modules.items[location->module].kind;
        if (location->has_address && (kind == FRAME_USER || kind == FRAME_LIBRARY))
            return id;
    }
    return 0;
}

static struct error *count_hit(struct code_keeper *keeper, const struct profile *profile,
                               uint32_t id, u32_vector *locations)
{
    if (!id || map_find(&keeper->offered, id))
        return NULL;
    const struct location *location = &profile->locations.items[id];
    uint64_t *hits =
        map_insert(&keeper->hits,
                   pack_pair(location->module, profile->frames.items[location->first_frame].name));
    TRY_ALLOC(hits);
    if (++*hits >= CLAMP(keeper->samples / HOT_SHARE, FEWEST_HITS, MOST_HITS))
        TRY_ALLOC(vector_push(locations, id) && map_set(&keeper->offered, id, 1));
    return NULL;
}

struct error *code_keeper_find_hot(struct code_keeper *keeper, const struct profile *profile,
                                   u32_vector *locations)
{
    TRY_ALLOC(vector_resize(&keeper->samples_seen, profile->events.count));
    for (size_t index = 0; index < profile->events.count; index++) {
        const struct event *event = &profile->events.items[index];
        uint64_t *seen = &keeper->samples_seen.items[index];
        /* A gauge is written anew each time. */
        size_t first = event->flags & EVENT_GAUGE ? 0 : *seen - MIN(*seen, event->expired);
        *seen = event->expired + event->count;
        keeper->samples += event->count - MIN(first, event->count);
        for (size_t i = first; i < event->count; i++)
            TRY(count_hit(keeper, profile, native_leaf(profile, event->stacks[i]), locations));
    }
    return NULL;
}

/* False if it can't be read by all who had a say in its path, and by the recording's owner. */
static bool hash_source(const struct code_file *file, const char *path, uint64_t *hash)
{
    uid_t user = either_user(identity_of_invoker().uid, file->object->status.st_uid);
    user = either_user(user, file->debug ? file->debug->status.st_uid : 0);
    user = either_user(user, file->supplement ? file->supplement->status.st_uid : 0);
    cleanup_close int fd = -1;
    struct stat status;
    cleanup_buffer struct buffer text = {0};
    cleanup(error_destroy_pointer) struct error *error =
        untrusted_open(path, &(struct untrusted_options){.uid = user}, &fd, &status);
    if (error || status.st_size > LARGEST_HASHED_SOURCE)
        return false;
    *hash = 0;
    if (timespec_nanoseconds(status.st_mtim) > timespec_nanoseconds(file->object->status.st_mtim))
        return true;
    error = read_all(fd, path, LARGEST_HASHED_SOURCE, &text);
    *hash = hash_bytes(buffer_string(&text), text.length);
    return !error;
}

struct error *code_keeper_hash_sources(struct code_keeper *keeper, struct profile *profile,
                                       const struct code_file *file, uint32_t location)
{
    const struct location *row = &profile->locations.items[location];
    for (size_t i = 0; file->object && i < row->frame_count; i++) {
        const char *path =
            profile_string(profile, profile->frames.items[row->first_frame + i].file);
        if (path[0] != '/' || profile->code.sources.count == KEPT_SOURCES)
            continue;
        struct source_hash source = {module_build(&profile->modules.items[row->module]),
                                     hash_bytes(path, strlen(path))};
        uint64_t *seen = map_insert(&keeper->sources_seen, hash_pair(source.build, source.path));
        TRY_ALLOC(seen);
        if (!(*seen)++ && hash_source(file, path, &source.contents))
            TRY_ALLOC(code_store_add_source(&profile->code, source));
    }
    return NULL;
}
