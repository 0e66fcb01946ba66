#include "compat/collapse_inline.h"

#include "base/number.h"
#include "symbol/demangle.h"
#include "symbol/symbolizer.h"

/* By its version and the kind of file, perf prints offsets in the file or ELF addresses. */
enum { READINGS = 2 };

struct lookup {
    bool caller;   /* the address is one to return to */
    bool expanded; /* by perf already */
    uint32_t candidates[READINGS];
};

struct expansion {
    struct profile *profile, *scratch;
    VECTOR(struct lookup) lookups; /* by location */
    VECTOR(struct frame) frames;
    struct buffer name;
};

static void expansion_deinit(struct expansion *self)
{
    profile_destroy(self->scratch);
    vector_deinit(&self->lookups);
    vector_deinit(&self->frames);
    buffer_deinit(&self->name);
}

static const struct frame *outer_frame(const struct profile *profile, uint32_t location)
{
    return &profile->frames.items[profile->locations.items[location].first_frame];
}

static void add_candidates(struct expansion *self)
{
    const struct profile *profile = self->profile;
    vector_for_each (stack, &profile->stacks) {
        struct lookup *above = &self->lookups.items[profile->stacks.items[stack->parent].location];
        const struct frame *frame = stack->parent ? outer_frame(profile, stack->location) : NULL;
        above->caller |= frame && frame->kind != FRAME_KERNEL;
        above->expanded |= frame && frame->flags & FRAME_INLINED;
    }
    for (uint32_t id = 1; id < profile->locations.count; id++) {
        const struct location *location = &profile->locations.items[id];
        struct lookup *lookup = &self->lookups.items[id];
        if (!location->has_address || lookup->expanded)
            continue;
        struct module module = profile->modules.items[location->module];
        module.path = profile_intern_string(self->scratch, profile_string(profile, module.path));
        for (int reading = 0; reading < READINGS; reading++) {
            module.virtual_addresses = reading;
            module.identity = (uint64_t)reading;
            lookup->candidates[reading] = profile_intern_location(
                self->scratch, profile_intern_module(self->scratch, &module),
                location->address - lookup->caller, 0);
        }
    }
}

static bool is_same_function(struct expansion *self, uint32_t location, uint32_t candidate)
{
    if (!self->scratch->locations.items[candidate].frame_count)
        return false;
    const struct frame *printed = outer_frame(self->profile, location);
    const struct frame *found = outer_frame(self->scratch, candidate);
    const char *symbol = profile_string(self->profile, printed->name);
    buffer_clear(&self->name);
    demangle_append(&self->name, symbol, strlen(symbol));
    const char *name = buffer_string(&self->name);
    const char *found_name = profile_string(self->scratch, found->name);
    /* The compiler's copies of a function have names such as "parse.constprop.0". */
    return !(printed->flags & FRAME_UNNAMED) && starts_with(name, found_name) &&
           strchr(".", name[strlen(found_name)]);
}

static struct error *take_frames(struct expansion *self, uint32_t location, uint32_t candidate)
{
    const struct location *found = &self->scratch->locations.items[candidate];
    TRY_ALLOC(vector_resize(&self->frames, found->frame_count));
    for (size_t i = 0; i < found->frame_count; i++) {
        struct frame frame = self->scratch->frames.items[found->first_frame + i];
        frame.name =
            profile_intern_string(self->profile, profile_string(self->scratch, frame.name));
        frame.file =
            profile_intern_string(self->profile, profile_string(self->scratch, frame.file));
        self->frames.items[i] = frame;
    }
    profile_set_frames(self->profile, location, self->frames.items, self->frames.count,
                       NAMING_SETTLED);
    return profile_check(self->profile);
}

struct error *expand_inlined_frames(struct profile *profile, const struct reporter *reporter)
{
    cleanup(expansion_deinit) struct expansion self = {profile};
    TRY(profile_create(&self.scratch));
    self.scratch->owner = profile->owner;
    TRY_ALLOC(vector_resize(&self.lookups, profile->locations.count));
    add_candidates(&self);
    TRY(profile_check(self.scratch));
    TRY(symbolize_again(self.scratch, &(struct symbol_options){0}, NULL));
    uint64_t wanted = 0, found = 0;
    for (uint32_t id = 1; id < self.lookups.count; id++) {
        const uint32_t *candidates = self.lookups.items[id].candidates;
        wanted += candidates[0] != 0;
        for (int reading = 0; reading < READINGS && candidates[0]; reading++) {
            if (is_same_function(&self, id, candidates[reading])) {
                TRY(take_frames(&self, id, candidates[reading]));
                found++;
                break;
            }
        }
    }
    if (wanted && !found)
        reporter_notice(reporter,
                        "--inline found none of the %s addresses in the files that the text names; "
                        "run it where those programs are, or use `perf script --inline`",
                        format_count(wanted).text);
    return buffer_check(&self.name);
}
