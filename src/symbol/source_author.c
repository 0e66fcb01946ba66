#include "symbol/source_author.h"

#include "object/untrusted.h"
#include "symbol/code_file.h"
#include "symbol/dwarf/dwarf_reader.h"

static bool has_frame_in(const struct profile *profile, const struct location *location,
                         uint32_t source)
{
    for (size_t i = 0; i < location->frame_count; i++)
        if (profile->frames.items[location->first_frame + i].file == source)
            return true;
    return false;
}

static bool has_frame_at(struct code_file *file, struct dwarf_reader *reader, uint64_t address,
                         const char *source)
{
    cleanup(source_frames_deinit) struct source_frames found = {0};
    if (!(file->go && go_table_find(file->go, address, &found)) && reader)
        dwarf_reader_find(reader, address, &found);
    vector_for_each (frame, &found.frames)
        if (string_equal(source_frames_text(&found, frame->file), source))
            return true;
    return false;
}

/* Whether FILE itself has code of SOURCE at an address where the profile has it for MODULE. */
static bool confirms(struct code_file *file, const struct profile *profile, uint32_t module,
                     uint32_t source)
{
    file->go = go_table_create(file->object);
    cleanup(dwarf_reader_destroy_pointer) struct dwarf_reader *reader =
        code_file_has_dwarf(file) ? dwarf_reader_create(file->debug, file->supplement, NULL) : NULL;
    vector_for_each (location, &profile->locations) {
        uint64_t address = location->address;
        if (location->module == module && location->has_address &&
            has_frame_in(profile, location, source) &&
            (profile->modules.items[module].virtual_addresses ||
             object_offset_to_address(file->object, location->address, &address)) &&
            has_frame_at(file, reader, address, profile_string(profile, source)))
            return true;
    }
    return false;
}

static uid_t object_author(const struct object *object)
{
    return object ? either_user(object->status.st_uid, untrusted_author(object->path)) : 0;
}

/*
 * What ran may have been another file, such as a container's, and anybody can copy a build id. So
 * the file at the path must name the source too. perf's cache proves nothing: its copies of all
 * users' binaries belong to whoever ran perf.
 */
static uid_t module_author(const struct profile *profile, uint32_t id, uint32_t source)
{
    const struct module *module = &profile->modules.items[id];
    struct object_request request = {.path = profile_string(profile, module->path),
                                     .owner = profile->owner,
                                     .build_id = module->build_id,
                                     .build_id_size = module->build_id_size,
                                     .identity = module->identity,
                                     .no_perf_cache = true};
    cleanup(code_file_deinit) struct code_file file = {0};
    error_destroy(object_open(&request, &file.object));
    if (!file.object || !string_equal(file.object->path, request.path))
        return ANY_USER;
    code_file_find_debug(&file, &request);
    if (!confirms(&file, profile, id, source))
        return ANY_USER;
    return either_user(object_author(file.object),
                       either_user(object_author(file.debug), object_author(file.supplement)));
}

uid_t source_author(const struct profile *profile, const char *source)
{
    uint32_t id = string_table_find(&profile->strings, source, strlen(source));
    cleanup_free bool *asked = calloc(profile->modules.count, sizeof(*asked));
    uid_t author = id && asked ? profile->owner : ANY_USER;
    for (size_t i = 1; i < profile->locations.count && author != ANY_USER; i++) {
        const struct location *location = &profile->locations.items[i];
        if (profile->modules.items[location->module].path && !asked[location->module] &&
            has_frame_in(profile, location, id)) {
            asked[location->module] = true;
            author = either_user(author, module_author(profile, location->module, id));
        }
    }
    return author;
}
