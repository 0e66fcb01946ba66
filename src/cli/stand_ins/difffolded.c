/* The stand-in for difffolded.pl. */
#include "cli/view_flags.h"
#include "compat/overlay.h"
#include "format/export.h"
#include "model/difference.h"
#include "query/view.h"

struct side {
    struct profile *profile;
    struct view *view;
};

static void side_deinit(struct side *side)
{
    view_destroy(side->view);
    profile_destroy(side->profile);
}

static struct error *load_side(const struct invocation *invocation, size_t operand,
                               struct side *side)
{
    cleanup_console struct console console;
    console_init(&console);
    struct view_flags flags = {.load.reporter = &console.reporter};
    const char *const *path = &invocation->operands.items[operand];
    TRY(read_input_format(invocation, &flags.load.importer));
    TRY(load_inputs(&flags, path, 1, &side->profile));
    if (profile_find_difference(side->profile, option_value(invocation, "event")))
        return error_create(ERROR_INPUT,
                            "%s has two counts on each line, so it is a difference already; give "
                            "the profiles that it was made from",
                            *path);
    say_event_choice(side->profile, option_value(invocation, "event"));
    return NULL;
}

static struct error *query_side(const char *event, bool as_text, struct side *side)
{
    struct view_options options = {.event = event, .by_name = true, .folded_names = true};
    if (as_text && folds_to_samples(side->profile, event))
        options.weight = WEIGHT_SAMPLES;
    return view_create(side->profile, &options, &side->view);
}

static bool is_folded(const struct side *side)
{
    return string_equal(side->profile->format, "folded");
}

/*
 * Folded text names no unit. A profile beside it is weighed as its own folded text would be, and
 * two profiles are weighed by value, so that their rates may differ.
 */
static struct error *query_sides(const struct invocation *invocation, struct side *old,
                                 struct side *new)
{
    bool as_text = is_folded(old) || is_folded(new);
    TRY(query_side(option_value(invocation, "event"), as_text, old));
    TRY(query_side(option_value(invocation, "event"), as_text, new));
    const char *old_unit = old->view->tree->unit, *new_unit = new->view->tree->unit;
    if (!string_equal(old_unit, new_unit) && !option_given(invocation, "normalize")) {
        if (!as_text)
            return error_create(
                ERROR_INPUT,
                "the first profile is in %s and the second in %s; add -n to compare "
                "their shares",
                old_unit, new_unit);
        say("the folded counts are taken to be %s; if they are not, add -n",
            is_folded(old) ? new_unit : old_unit);
    } else if (!string_equal(new_unit, UNIT_SAMPLES)) {
        say("the counts are %s; tell wick flamegraph with --countname", new_unit);
    }
    return NULL;
}

static struct error *difffolded(const struct invocation *invocation)
{
    if (invocation->operands.count != 2)
        return error_create(ERROR_USAGE, "two profiles are needed: wick difffolded BEFORE AFTER");
    cleanup(side_deinit) struct side old = {0};
    cleanup(side_deinit) struct side new = {0};
    TRY(load_side(invocation, 0, &old));
    TRY(load_side(invocation, 1, &new));
    TRY(query_sides(invocation, &old, &new));

    cleanup(tree_destroy_pointer) struct tree *tree = NULL;
    TRY(tree_overlay(old.view->tree, new.view->tree, option_given(invocation, "strip-hex"), &tree));
    if (option_given(invocation, "normalize"))
        overlay_normalize(tree);
    cleanup_output struct output output = {0};
    TRY(output_open(NULL, NULL, &output));
    TRY(write_folded(tree, &output));
    return output_commit(&output);
}

static int run(const struct invocation *invocation)
{
    return exit_status_of(difffolded(invocation));
}

static const struct option_group options = {
    "Options",
    (const struct option_row[]){
        {"normalize", 'n', NULL, "scale the first profile's counts to the second's total"},
        {"strip-hex", 's', NULL, "write every hexadecimal number in a name as 0x..."},
        {"event", 0, "NAME", "which event of the profiles (default: the first)"},
        {0},
    },
};

const struct command difffolded_command = {
    .name = "difffolded",
    .script = "difffolded.pl",
    .operands = "BEFORE AFTER",
    .summary = "Join two profiles' stacks as difffolded.pl does, with its flags.",
    .description =
        "Prints each stack of either profile with its count before and after. The profiles may be "
        "of any format. Names must be equal to match; wick diff also matches across rebuilds, and "
        "tells change from noise.\n\n"
        "A link to wick that is named difffolded.pl runs this command.",
    .examples =
        {
            {"wick difffolded before.folded after.folded | wick flamegraph > diff.svg",
             "The second profile, coloured by what changed."},
            {"wick difffolded -ns before.folded after.folded",
             "Compare shares, whatever the addresses in names."},
        },
    .groups = {&options, &input_option_group},
    .syntax = SYNTAX_PERL,
    .run = run,
};
