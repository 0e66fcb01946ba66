#include "format/pprof/pprof_types.h"

#include "base/buffer.h"
#include "model/difference.h"

void sample_types_note_negatives(struct sample_types *types, const u64_vector *values)
{
    for (size_t i = 0; i < values->count; i++)
        types->has_negatives[i] |= values->items[i] > INT64_MAX;
}

/* Strips the "/1000" that wick gives the unit of fractional weights, and gives its exponent. */
static unsigned take_scale(char *unit)
{
    char *divisor = strrchr(unit, '/');
    if (!divisor || divisor[1] != '1')
        return 0;
    size_t zeros = strspn(divisor + 2, "0");
    if (divisor[2 + zeros] || !zeros || zeros > DECIMAL_MAX_SCALE)
        return 0;
    *divisor = '\0';
    return (unsigned)zeros;
}

struct error *sample_types_add(struct sample_types *types, uint32_t name_id, uint32_t unit_id)
{
    struct profile *profile = types->profile;
    const char *name = name_id ? profile_string(profile, name_id) : UNIT_SAMPLES;
    char text[EVENT_TEXT_SIZE];
    snprintf(text, sizeof(text), "%s", unit_id ? profile_string(profile, unit_id) : "count");
    unsigned scale = take_scale(text);
    uint64_t factor = nanoseconds_in(text);
    const char *unit = factor ? UNIT_NANOSECONDS : text;
    if (string_equal(name, UNIT_SAMPLES) && string_equal(unit, "count"))
        unit = UNIT_SAMPLES;
    struct sample_type type = {profile_intern_string(profile, name), 0, MAX(factor, 1)};
    bool is_pair = types->list.count < LIMIT_EVENTS && types->has_negatives[types->list.count];
    static const char *const suffixes[] = {EVENT_BEFORE_SUFFIX, EVENT_AFTER_SUFFIX};
    for (size_t side = 0; side <= is_pair; side++) {
        char event[EVENT_TEXT_SIZE];
        snprintf(event, sizeof(event), "%.240s%s", name, suffixes[side]);
        TRY(profile_add_event(profile, is_pair ? event : name, unit, &type.event));
        profile->events.items[type.event].scale = scale;
    }
    TRY_ALLOC(vector_push(&types->list, type));
    return NULL;
}

/* NULL if there is none of that name. */
static const struct sample_type *find_type(const struct sample_types *types, uint32_t name)
{
    vector_for_each (type, &types->list)
        if (type->name == name)
            return type;
    return NULL;
}

void sample_types_prefer(const struct sample_types *types, uint32_t name)
{
    struct profile *profile = types->profile;
    const struct sample_type *named = find_type(types, name);
    if (profile->events.count > 1)
        profile->events.items[named ? named->event : profile->events.count - 1].flags |=
            EVENT_PREFERRED;
}

void sample_types_set_period(const struct sample_types *types, uint32_t name, uint64_t period)
{
    const struct sample_type *found = find_type(types, name);
    for (size_t i = 0; found && i <= types->has_negatives[found - types->list.items]; i++)
        types->profile->events.items[found->event - i].period = period * found->factor;
}

struct error *sample_types_add_values(const struct sample_types *types, struct sample sample,
                                      const u64_vector *values, uint64_t only_event)
{
    for (size_t i = 0; i < values->count; i++) {
        const struct sample_type *type = &types->list.items[i];
        uint64_t value = values->items[i];
        bool negative = value > INT64_MAX;
        if (__builtin_mul_overflow(negative ? -value : value, type->factor, &sample.weight))
            return error_create(ERROR_INPUT,
                                "a value of sample type %s is too large for 64 bits "
                                "of nanoseconds; check its unit",
                                profile_string(types->profile, type->name));
        if (value || !only_event || only_event == i + 1)
            profile_add_sample(types->profile, type->event - negative, &sample);
    }
    return NULL;
}

struct error *sample_types_explain_negatives(const struct sample_types *types)
{
    cleanup_buffer struct buffer text = {0};
    for (size_t i = 0; i < types->list.count; i++)
        if (types->has_negatives[i])
            buffer_printf(&text, "%s%.240s", text.length ? ", " : "the negative values of ",
                          profile_string(types->profile, types->list.items[i].name));
    if (!text.length)
        return buffer_check(&text);
    buffer_append_string(&text,
                         " are shown as the \"before\" of a difference, and the positive ones "
                         "as its \"after\"; only the change between the two may be real");
    profile_set_problem(types->profile, "pprof-negative", buffer_string(&text),
                        "for true totals and shares, compare the two profiles: wick diff OLD NEW");
    return buffer_check(&text);
}
