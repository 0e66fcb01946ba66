/* What a command asks of its parsed options. */
#include "base/number.h"
#include "cli/parse.h"

static const struct given_option *last_use(const struct invocation *invocation, const char *name)
{
    for (size_t i = invocation->options.count; i--;)
        if (string_equal(invocation->options.items[i].row->name, name))
            return &invocation->options.items[i];
    return NULL;
}

static struct error *blame(const struct given_option *option, struct error *error)
{
    return error ? error_wrap(error, "--%s", option->row->name) : NULL;
}

bool option_given(const struct invocation *invocation, const char *name)
{
    const struct given_option *option = last_use(invocation, name);
    return option && !option->negated;
}

const char *option_value(const struct invocation *invocation, const char *name)
{
    const struct given_option *option = last_use(invocation, name);
    return option ? option->value : NULL;
}

struct error *option_refuse_both(const struct invocation *invocation, const char *first,
                                 const char *second)
{
    if (!option_given(invocation, first) || !option_given(invocation, second))
        return NULL;
    return error_create(ERROR_USAGE, "--%s and --%s exclude each other; give one of them", first,
                        second);
}

struct error *option_unsigned(const struct invocation *invocation, const char *name,
                              uint64_t lowest, uint64_t highest, uint64_t *result)
{
    const struct given_option *option = last_use(invocation, name);
    return option ? blame(option, parse_unsigned(option->value, lowest, highest, result)) : NULL;
}

struct error *option_duration(const struct invocation *invocation, const char *name,
                              uint64_t *result)
{
    const struct given_option *option = last_use(invocation, name);
    return option ? blame(option, parse_duration(option->value, result)) : NULL;
}

struct error *option_size(const struct invocation *invocation, const char *name, uint64_t *result)
{
    const struct given_option *option = last_use(invocation, name);
    return option ? blame(option, parse_size(option->value, result)) : NULL;
}

int option_choice(const struct invocation *invocation, const char *name)
{
    const struct given_option *option = last_use(invocation, name);
    return option ? position_in_choices(option->row->choices, option->value) : -1;
}

struct error *option_values(const struct invocation *invocation, const char *name,
                            string_vector *values)
{
    vector_for_each (option, &invocation->options)
        if (string_equal(option->row->name, name))
            TRY_ALLOC(vector_push(values, option->value));
    return NULL;
}

struct error *option_ids(const struct invocation *invocation, const char *name, bool ranges,
                         u32_vector *ids)
{
    vector_for_each (option, &invocation->options)
        if (string_equal(option->row->name, name))
            TRY(blame(option, parse_id_list(option->value, ranges, ids)));
    return NULL;
}
