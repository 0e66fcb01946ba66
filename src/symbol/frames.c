#include "symbol/demangle.h"
#include "symbol/state.h"

#include <inttypes.h>

uint32_t location_of_key(const struct symbolizer *symbolizer, const struct module_names *names,
                         struct location_key key)
{
    if (!names->id)
        return 0;
    return profile_find_location(symbolizer->profile, names->id, key.address, key.generation);
}

bool location_has_name(const struct profile *profile, uint32_t location)
{
    const struct location *row = &profile->locations.items[location];
    return row->frame_count && !(profile->frames.items[row->first_frame].flags & FRAME_UNNAMED);
}

static uint8_t location_kind(const struct profile *profile, uint32_t location)
{
    return profile->modules.items[profile->locations.items[location].module].kind;
}

void location_set_frames(struct symbolizer *symbolizer, uint32_t location,
                         struct source_frames *found, size_t first, size_t count,
                         enum naming naming)
{
    struct profile *profile = symbolizer->profile;
    const struct location row = profile->locations.items[location];
    if (count < MAX(row.frame_count, 1))
        return;
    struct frame frames[INLINE_DEPTH_MAX + 1];
    count = MIN(count, ARRAY_SIZE(frames));
    for (size_t i = 0; i < count; i++) {
        const struct source_frame *source = &found->frames.items[first + i];
        frames[i] = (struct frame){
            .name = profile_intern_string(profile, source_frames_text(found, source->name)),
            .file = profile_intern_string(profile, source_frames_text(found, source->file)),
            .line = source->line,
            .kind = location_kind(profile, location),
            .flags = i ? FRAME_INLINED : 0};
    }
    if (row.frame_count) {
        const struct frame old = profile->frames.items[row.first_frame];
        if (!frames[0].name || !(old.flags & FRAME_UNNAMED)) {
            frames[0].name = old.name;
            frames[0].flags = old.flags;
            if (count == 1 && !frames[0].file)
                return;
        }
    }
    profile_set_frames(profile, location, frames, count, naming);
}

void location_set_symbol(struct symbolizer *symbolizer, uint32_t location, const char *symbol)
{
    struct source_frames *found = &symbolizer->found;
    source_frames_clear(found);
    source_frames_push(found, (struct source_frame){.name = source_frames_begin_text(found)});
    demangle_append(&found->text, symbol, strlen(symbol));
    location_set_frames(symbolizer, location, found, 0, found->frames.count, NAMING_SETTLED);
}

void location_set_start(struct symbolizer *symbolizer, uint32_t location, uint64_t start,
                        enum naming naming)
{
    struct profile *profile = symbolizer->profile;
    const struct location row = profile->locations.items[location];
    if (row.frame_count > 1)
        return;
    const char *module = profile_module_name(profile, row.module);
    size_t length = strlen(module) - (ends_with(module, " (deleted)") ? strlen(" (deleted)") : 0);
    struct buffer *name = &symbolizer->found.text;
    source_frames_clear(&symbolizer->found);
    buffer_append(name, module, length);
    buffer_printf(name, "%s+0x%" PRIx64, length ? "" : "[unmapped]", start);
    struct frame frame = {.name = profile_intern_string(profile, buffer_string(name)),
                          .kind = location_kind(profile, location),
                          .flags = FRAME_UNNAMED};
    profile_set_frames(profile, location, &frame, 1, naming);
}

void location_set_unnamed(struct symbolizer *symbolizer, uint32_t location, uint64_t address,
                          enum naming naming)
{
    if (!symbolizer->profile->locations.items[location].frame_count)
        location_set_start(symbolizer, location, address, naming);
}
