#include "annotate/listing.h"
#include "base/text.h"
#include "cli/view_flags.h"
#include "query/table/functions.h"
#include "term/abilities.h"

#include <inttypes.h>

enum { SHARE_COLUMNS = 7 };

static void append_weight(struct buffer *text, const char *key, uint64_t weight,
                          const struct tree *tree)
{
    buffer_printf(text, ", \"%s\": ", key);
    decimal_append(text, weight, tree->scale);
}

static void append_json_instruction(const struct annotated_instruction *instruction,
                                    const struct tree *tree, struct buffer *text)
{
    const struct origin *origin = instruction->origin;
    buffer_printf(text, "{\"address\": \"0x%" PRIx64 "\"", instruction->address);
    if (*instruction->text)
        text_append_member(text, ", ", "text", instruction->text);
    append_weight(text, "self", instruction->self, tree);
    append_weight(text, "calls", instruction->calls, tree);
    if (origin && origin->line) {
        text_append_member(text, ", ", "file", origin->file);
        buffer_printf(text, ", \"line\": %u", origin->line);
    }
    if (origin && origin->outer)
        text_append_member(text, ", ", "inlined", origin->function);
    if (instruction->target)
        buffer_printf(text, ", \"target\": \"0x%" PRIx64 "\"", instruction->target);
    if (instruction->target_name)
        text_append_member(text, ", ", "target_name", instruction->target_name);
    buffer_append_byte(text, '}');
}

static void append_json(const struct annotation *annotation, const struct tree *tree,
                        struct buffer *text)
{
    text_append_member(text, "{", "function", annotation->function);
    text_append_member(text, ", ", "module", annotation->module);
    text_append_member(text, ", ", "event", tree->event);
    text_append_member(text, ", ", "unit", tree->unit);
    append_weight(text, "self", annotation->self, tree);
    append_weight(text, "total", annotation->total, tree);
    buffer_append_string(text, ",\n \"notes\": [");
    vector_for_each (note, &annotation->notes) {
        buffer_append_string(text, note == annotation->notes.items ? "" : ", ");
        text_append_json(text, *note);
    }
    buffer_append_string(text, "],\n \"lines\": [");
    vector_for_each (line, &annotation->lines) {
        text_append_member(text, line == annotation->lines.items ? "\n  {" : ",\n  {", "file",
                           line->file);
        buffer_printf(text, ", \"line\": %u", line->line);
        append_weight(text, "self", line->self, tree);
        append_weight(text, "calls", line->calls, tree);
        buffer_append_byte(text, '}');
    }
    buffer_printf(text, "],\n \"instructions\": [%s",
                  annotation->has_code ? "" : "],\n \"addresses\": [");
    vector_for_each (instruction, &annotation->instructions) {
        buffer_append_string(text,
                             instruction == annotation->instructions.items ? "\n  " : ",\n  ");
        append_json_instruction(instruction, tree, text);
    }
    buffer_append_string(text, "]}\n");
}

static void append_share(struct buffer *text, uint64_t part, uint64_t whole)
{
    buffer_printf(text, "%*s ", SHARE_COLUMNS,
                  part ? format_share((double)part, (double)whole).text : "");
}

/* Moves LINE to TEXT. */
static void end_line(struct buffer *line, struct buffer *text)
{
    while (line->length && line->data[line->length - 1] == ' ')
        line->length--;
    text_append_printable(text, buffer_string(line));
    buffer_append_byte(text, '\n');
    text->failed |= line->failed;
    buffer_clear(line);
}

static void append_row(const struct listing *listing, const struct listing_row *row, bool arrows,
                       bool ascii, struct buffer *text)
{
    cleanup_buffer struct buffer line = {0};
    append_share(&line, row->self, listing->annotation->self);
    append_share(&line, row->calls, listing->annotation->total);
    buffer_append_byte(&line, ' ');
    listing_append_address(listing, row, &line);
    buffer_append_byte(&line, ' ');
    if (arrows)
        listing_append_arrows(listing, row, ascii, &line);
    buffer_append_byte(&line, ' ');
    listing_append_text(listing, row, &line);
    listing_append_remark(listing, row, &line);
    end_line(&line, text);
}

/* A long function would scroll its hottest instruction out of sight, so that comes first. */
static void append_hottest(const struct listing *listing, struct buffer *text)
{
    int row = listing_hot_row(listing, -1, 1, (struct listing_scope){listing->annotation->inlined});
    if (row < 0 || !listing->annotation->has_code)
        return;
    buffer_append_string(text, "\nHottest instruction:\n");
    const struct listing_row *hottest = &listing->rows.items[row];
    if (listing->annotation->has_all_lines)
        append_row(listing, &(struct listing_row){LISTING_ORIGIN, hottest->instruction}, false,
                   false, text);
    append_row(listing, hottest, false, false, text);
}

static struct error *append_listing(const struct annotation *annotation, const struct tree *tree,
                                    bool ascii, struct buffer *text)
{
    cleanup(listing_deinit) struct listing listing = {0};
    cleanup_buffer struct buffer line = {0};
    TRY(listing_make(&listing, annotation));
    buffer_append_string(&line, annotation->function);
    if (*annotation->module)
        buffer_printf(&line, "  (%s)", annotation->module);
    end_line(&line, text);
    double all = (double)tree->total[0];
    buffer_printf(&line, "%s: self %s (%s), total %s (%s)", tree->event,
                  tree_format_weight(tree, annotation->self).text,
                  format_share((double)annotation->self, all).text,
                  tree_format_weight(tree, annotation->total).text,
                  format_share((double)annotation->total, all).text);
    end_line(&line, text);
    append_hottest(&listing, text);
    buffer_printf(text, "\n%*s %*s\n", SHARE_COLUMNS, "self", SHARE_COLUMNS, "calls");
    vector_for_each (row, &listing.rows)
        append_row(&listing, row, true, ascii, text);
    return NULL;
}

/* The function of that name; else the only one whose name holds it. */
static struct error *find_function(const struct tree *tree, const char *wanted, const char **name)
{
    enum { MOST_LISTED = 5 };
    cleanup_vector function_rows rows = {0};
    cleanup_buffer struct buffer similar = {0};
    TRY(tree_function_rows(tree, &rows));
    size_t count = 0;
    vector_for_each (row, &rows) {
        const struct function *function = &tree->functions.items[row->function];
        if (!frame_kind_is_code(function->kind) || !strstr(function->name, wanted) ||
            (count && string_equal(function->name, *name)))
            continue;
        *name = function->name;
        /* A script's function has its file after its name. */
        if (string_equal(function->name, wanted) ||
            (starts_with(function->name, wanted) &&
             starts_with(function->name + strlen(wanted), " (")))
            return NULL;
        if (count++ < MOST_LISTED)
            buffer_printf(&similar, "%s%s", count > 1 ? ", " : "", function->name);
    }
    if (count > 1)
        return error_create(ERROR_INPUT, "several functions match %s; name one of: %s%s", wanted,
                            buffer_string(&similar), count > MOST_LISTED ? ", ..." : "");
    return count
               ? NULL
               : error_create(ERROR_INPUT,
                              "no function named %s has samples; `wick report` lists those that do",
                              wanted);
}

static struct error *print_annotation(const struct view *view, const struct view_flags *flags,
                                      const char *wanted, bool json)
{
    struct annotation_request request = {.module = "",
                                         .prefers_own = true,
                                         .no_inline = flags->export.view.no_inline,
                                         .symbols = &flags->load.symbols};
    cleanup(annotation_deinit) struct annotation annotation = {0};
    cleanup_buffer struct buffer text = {0};
    if (wanted)
        TRY(find_function(view->tree, wanted, &request.name));
    TRY(annotation_make(&annotation, view, &request));
    if (!annotation.function)
        return error_create(ERROR_INPUT, "there are no samples in %s to annotate",
                            wanted ?: "any function");
    if (!annotation.instructions.count && !annotation.lines.count && annotation.notes.count)
        return error_create(ERROR_INPUT, "%s: %s; annotate a .wick, perf.data or pprof file",
                            annotation.function, annotation.notes.items[0]);
    vector_for_each (note, &annotation.notes)
        say("%s", *note);
    if (json)
        append_json(&annotation, view->tree, &text);
    else
        TRY(append_listing(&annotation, view->tree,
                           flags->ascii || abilities_from_environment().ascii, &text));
    return print_result(&text);
}

static struct error *annotate(const struct invocation *invocation)
{
    cleanup_console struct console console;
    cleanup_view_flags struct view_flags flags = {0};
    console_init(&console);
    TRY(view_flags_init(&flags, invocation, &console));
    size_t count = invocation->operands.count;
    if (count > 2)
        return error_create(ERROR_USAGE, "give one file and at most one function; quote a name "
                                         "that has spaces");
    cleanup(profile_destroy_pointer) struct profile *profile = NULL;
    cleanup(view_destroy_pointer) struct view *view = NULL;
    TRY(load_inputs(&flags, invocation->operands.items, MIN(count, 1), &profile));
    flags.export.view.annotate = false;
    TRY(view_create_for_rows(profile, &flags.export.view, ROWS_FUNCTION, &view));
    say_event_choice(profile, flags.export.view.event);
    return print_annotation(view, &flags, count > 1 ? invocation->operands.items[1] : NULL,
                            option_given(invocation, "json"));
}

static int run(const struct invocation *invocation)
{
    return exit_status_of(annotate(invocation));
}

static const struct option_group options = {
    "Output",
    (const struct option_row[]){
        {"json", 0, NULL, "print one JSON object, with every line and instruction"},
        {"ascii", 0, NULL, "draw jumps with ASCII characters only"},
        {0},
    },
};

const struct command annotate_command = {
    .name = "annotate",
    .operands = "FILE [FUNCTION]",
    .summary = "Print a function's lines and instructions, each with its share.",
    .description =
        "Prints the source and the disassembly of a function, or of the hottest one. A part of "
        "its name will do, if only one function has it. Self is an instruction's share of the "
        "function's own weight; calls is the share of its total that went to what the "
        "instruction called. In the viewer, the key A shows the same.",
    .examples =
        {
            {"wick annotate profile.wick", "The hottest function."},
            {"wick annotate perf.data parse_line", "That function, from perf's recording."},
            {"wick annotate profile.wick --from 2s --to 3s --json", "One second, for a script."},
        },
    .groups = {&options, &view_option_group, &side_option_group, &input_option_group,
               &symbol_option_group},
    .run = run,
};
