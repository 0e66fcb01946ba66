/* The stand-in for flamegraph.pl. */
#include "base/clock.h"
#include "cli/view_flags.h"
#include "compat/chart.h"
#include "compat/name_attributes.h"
#include "compat/overlay.h"
#include "compat/palette.h"
#include "format/stream/input.h"
#include "model/difference.h"
#include "render/svg.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#define PALETTE_FILE "palette.map"

/* flamegraph.pl's status when it has nothing to draw, and the count below which it warns. */
enum { EXIT_NO_STACKS = 2, FEW_SAMPLES = 100 };

struct job {
    const struct invocation *invocation;
    struct svg_style style;
    struct palette_options colors;
    double total; /* --total, or 0 */
    struct arena texts;
    struct name_attributes attributes;
    struct palette_map map;

    const struct importer *importer;
    struct profile *profile;
    struct view *view, *old_view;
    struct tree *own_tree;
    const struct tree *tree;
    uint64_t *gaps;
};

static void job_deinit(struct job *job)
{
    arena_deinit(&job->texts);
    name_attributes_deinit(&job->attributes);
    palette_map_deinit(&job->map);
    tree_destroy(job->own_tree);
    view_destroy(job->view);
    view_destroy(job->old_view);
    profile_destroy(job->profile);
    free(job->gaps);
}

/* Leaves *RESULT alone if the option is absent or empty. */
static struct error *read_text(struct job *job, const char *name, const char **result)
{
    const char *value = option_value(job->invocation, name);
    if (!value || !*value)
        return NULL;
    cleanup_buffer struct buffer plain = {0};
    append_without_entities(&plain, value);
    TRY_ALLOC(!plain.failed && (*result = arena_copy_string(&job->texts, buffer_string(&plain))));
    return NULL;
}

/* The number may be followed by SUFFIX. */
static struct error *read_real(const struct job *job, const char *name, double lowest,
                               double highest, const char *suffix, double *result)
{
    const char *text = option_value(job->invocation, name);
    if (!text)
        return NULL;
    char *end;
    *result = strtod(text, &end);
    if (end > text && (!*end || string_equal(end, suffix)) && *result >= lowest &&
        *result <= highest)
        return NULL;
    return error_create(ERROR_USAGE, "--%s can't be '%s'; give a number from %g to %g", name, text,
                        lowest, highest);
}

static struct error *read_geometry(struct job *job)
{
    struct svg_style *style = &job->style;
    uint64_t width = 1200, height = 16;
    TRY(option_unsigned(job->invocation, "width", 2 * SVG_MARGIN + 1, 1000000, &width));
    TRY(option_unsigned(job->invocation, "height", 1, 1000, &height));
    style->width = (unsigned)width;
    style->frame_height = (unsigned)height;
    TRY(read_real(job, "fontsize", 1, 1000, "", &style->font_size));
    TRY(read_real(job, "fontwidth", 0.01, 100, "", &style->font_width));
    TRY(read_real(job, "minwidth", 0, 1e6, "%", &style->least_width));
    TRY(read_real(job, "factor", 1e-30, 1e30, "", &style->counting.factor));
    TRY(read_real(job, "total", 0, 1e19, "", &job->total));
    const char *least = option_value(job->invocation, "minwidth");
    style->omit_narrow = least != NULL;
    style->least_is_percent = least && ends_with(least, "%");
    style->icicle = option_given(job->invocation, "inverted");
    return NULL;
}

/* The picture is written in ASCII, which every encoding of single bytes holds. */
static struct error *check_encoding(const char *name)
{
    static const char *const wide[] = {"UTF-16", "UTF16", "UTF-32", "UTF32", "UCS", "ISO-10646"};
    bool valid = isalpha((uint8_t)*name);
    for (const char *at = name; *at; at++)
        valid &= isalnum((uint8_t)*at) || strchr("._-", *at);
    for (size_t i = 0; i < ARRAY_SIZE(wide); i++)
        valid &= strncasecmp(name, wide[i], strlen(wide[i])) != 0;
    if (valid)
        return NULL;
    return error_create(ERROR_USAGE,
                        "--encoding can't be '%s'; name one that holds ASCII as single bytes, such "
                        "as UTF-8 or ISO-8859-1",
                        name);
}

static struct error *read_words(struct job *job)
{
    struct svg_style *style = &job->style;
    style->title = option_given(job->invocation, "flamechart") ? "Flame Chart"
                   : style->icicle                             ? "Icicle Graph"
                                                               : "Flame Graph";
    TRY(read_text(job, "title", &style->title));
    TRY(read_text(job, "subtitle", &style->subtitle));
    TRY(read_text(job, "notes", &style->notes));
    TRY(read_text(job, "fonttype", &style->font));
    TRY(read_text(job, "countname", &style->counting.name));
    TRY(read_text(job, "nametype", &style->name_type));
    TRY(read_text(job, "encoding", &style->encoding));
    return style->encoding ? check_encoding(style->encoding) : NULL;
}

static struct error *read_text_file(const char *path, struct buffer *text)
{
    cleanup(input_destroy_pointer) struct input *input = NULL;
    const char *bytes;
    size_t size;
    TRY(input_open(path, NULL, &input));
    if (input_is_directory(input))
        return error_create(ERROR_INPUT, "%s is a folder; a file is needed", path);
    TRY(input_peek_all(input, &bytes, &size));
    if (size && memchr(bytes, 0, size))
        return error_create(ERROR_INPUT, "%s is not text", path);
    buffer_append(text, bytes, size);
    buffer_append_byte(text, '\0');
    return buffer_check(text);
}

static struct error *read_name_attributes(struct job *job)
{
    const char *path = option_value(job->invocation, "nameattr");
    if (!path || !*path)
        return NULL;
    cleanup_buffer struct buffer text = {0};
    TRY(read_text_file(path, &text));
    job->style.find_markup = name_attributes_find;
    job->style.markup_context = &job->attributes;
    struct error *error = name_attributes_parse(&job->attributes, text.data);
    return error ? error_wrap(error, "%s", path) : NULL;
}

static struct error *read_colors(struct job *job)
{
    const struct invocation *invocation = job->invocation;
    int palette = option_choice(invocation, "colors");
    job->colors = (struct palette_options){
        .palette = palette < 0 ? PALETTE_HOT : (enum palette)palette,
        .shading = option_given(invocation, "hash")     ? SHADE_BY_ENDS
                   : option_given(invocation, "random") ? SHADE_BY_CHANCE
                                                        : SHADE_BY_NAME,
        .seed = clock_now(),
        .negate = option_given(invocation, "negate"),
        .map = option_given(invocation, "cp") ? &job->map : NULL,
    };
    job->style.counting.negate = job->colors.negate;
    TRY(palette_background(job->colors.palette, option_value(invocation, "bgcolors"),
                           job->style.background));
    if (!job->colors.map || access(PALETTE_FILE, F_OK) != 0)
        return NULL;
    cleanup_buffer struct buffer text = {0};
    TRY(read_text_file(PALETTE_FILE, &text));
    struct error *error = palette_map_parse(&job->map, text.data);
    return error ? error_wrap(error, PALETTE_FILE) : NULL;
}

static struct error *read_options(struct job *job)
{
    job->style = (struct svg_style){.name_type = "Function:",
                                    .font = "Verdana, 'DejaVu Sans', sans-serif",
                                    .font_size = 12,
                                    .font_width = 0.59,
                                    .least_width = 0.1,
                                    .counting.factor = 1};
    TRY(read_input_format(job->invocation, &job->importer));
    TRY(read_geometry(job));
    TRY(read_words(job));
    TRY(read_name_attributes(job));
    return read_colors(job);
}

static struct error *make_tree(struct job *job)
{
    const struct profile *profile = job->profile;
    struct view_options options = {
        .event = option_value(job->invocation, "event"),
        .reverse = option_given(job->invocation, "reverse"),
        .annotate = palette_reads_annotations(job->colors.palette),
        .by_name = true,
        .folded_names = true,
    };
    const struct event *columns = profile_find_difference(profile, options.event);
    if (columns) {
        options.event = columns[0].name;
        TRY(view_create(profile, &options, &job->old_view));
        options.event = columns[1].name;
    }
    say_event_choice(profile, options.event);
    TRY(view_create(profile, &options, &job->view));

    if (option_given(job->invocation, "flamechart"))
        TRY(chart_create(job->view, job->old_view, &job->own_tree, &job->gaps));
    else if (job->old_view)
        TRY(tree_overlay(job->old_view->tree, job->view->tree, false, &job->own_tree));
    job->tree = job->own_tree ? job->own_tree : job->view->tree;
    return NULL;
}

static struct error *load(struct job *job)
{
    cleanup_console struct console console;
    console_init(&console);
    struct view_flags flags = {.load.reporter = &console.reporter};
    const struct invocation *invocation = job->invocation;
    flags.load.importer = job->importer;
    TRY(load_inputs(&flags, invocation->operands.items, invocation->operands.count, &job->profile));
    TRY(make_tree(job));
    if (!job->tree->total[0])
        return error_create(ERROR_INPUT, "the input has no stack with a weight above 0; check that "
                                         "the profiler took samples");
    return NULL;
}

static void choose_amounts(struct job *job)
{
    const struct tree *tree = job->tree;
    if (!job->style.counting.name)
        job->style.counting.name = tree->unit;
    double step = (double)power_of_ten(tree->scale), weight = (double)tree->total[0] / step;
    if (string_equal(job->style.counting.name, UNIT_SAMPLES) && weight < FEW_SAMPLES)
        say("the stack count is low (%g), so the shares are rough", weight);
    if (job->total >= weight && job->total * step < 0x1p64)
        job->style.whole = (uint64_t)round(job->total * step);
    else if (job->total > 0)
        say("--total %.15g is ignored: it is %s the input's own total, %.15g", job->total,
            job->total < weight ? "less than" : "too far above", weight);
}

static struct error *save_palette_map(const struct palette_map *map)
{
    cleanup_output struct output output = {0};
    TRY(output_open(PALETTE_FILE, &(struct output_options){.owner = identity_of_invoker()},
                    &output));
    TRY(palette_map_append(&output.buffer, map));
    return output_commit(&output);
}

static struct error *draw(struct job *job)
{
    cleanup(palette_painter_deinit) struct palette_painter painter = {0};
    cleanup(drawing_deinit) struct drawing drawing = {0};
    cleanup_output struct output output = {0};
    choose_amounts(job);
    TRY(palette_painter_init(&painter, job->tree, &job->colors));
    TRY(drawing_init(&drawing, job->tree, false));
    drawing.painter = (struct painter){palette_paint, &painter};
    drawing.gaps = job->gaps;
    drawing.self_first = true; /* as sorting the lines leaves it */
    drawing.hide_annotations = true;
    TRY(output_open(NULL, NULL, &output));
    TRY(write_styled_svg(&drawing, &job->style, &output));
    TRY(output_commit(&output));
    return job->map.changed || job->map.failed ? save_palette_map(&job->map) : NULL;
}

/* Pages that embed flamegraph.pl's output count on getting a picture even now. */
static struct error *draw_failure(const struct job *job)
{
    cleanup_output struct output output = {0};
    TRY(output_open(NULL, NULL, &output));
    if (!isatty(output.fd))
        TRY(write_message_svg("ERROR: No valid input: there are no stacks to draw.", &job->style,
                              &output));
    return output_commit(&output);
}

static int run(const struct invocation *invocation)
{
    cleanup(job_deinit) struct job job = {invocation};
    struct error *error = read_options(&job);
    if (error)
        return exit_status_of(error);
    error = load(&job);
    if (!error)
        return exit_status_of(draw(&job));
    exit_status_of(error_first(error, draw_failure(&job)));
    return EXIT_NO_STACKS;
}

static const struct option_group shape_options = {
    "What to draw",
    (const struct option_row[]){
        {"reverse", 0, NULL, "merge stacks from the leaves"},
        {"inverted", 0, NULL, "put the root at the top"},
        {"flamechart", 0, NULL, "keep the input's order, and merge only neighbours"},
        {"minwidth", 0, "WIDTH", "leave out frames below WIDTH pixels, or WIDTH% of the total"},
        {"total", 0, "COUNT", "the count that the full width stands for"},
        {"factor", 0, "NUMBER", "multiply the counts that are shown"},
        {"event", 0, "NAME", "which event of the profile (default: the first)"},
        {0},
    },
};

static const struct option_group color_options = {
    "Colours",
    (const struct option_row[]){
        {"colors", 0, "PALETTE", "the frames' colours (default: hot)", PALETTE_NAMES},
        {"bgcolors", 0, "COLOR", "the background: yellow, blue, green, grey or #rrggbb"},
        {"hash", 0, NULL, "give names that start alike a like shade"},
        {"random", 0, NULL, "give each frame a shade by chance"},
        {"cp", 0, NULL, "keep each name's colour in ./" PALETTE_FILE},
        {"negate", 0, NULL, "in a difference, make growth blue and shrinking red"},
        {0},
    },
};

static const struct option_group text_options = {
    "Words and sizes",
    (const struct option_row[]){
        {"title", 0, "TEXT", "the heading"},
        {"subtitle", 0, "TEXT", "a line under the heading"},
        {"countname", 0, "TEXT", "what the counts are (default: the input's unit)"},
        {"nametype", 0, "TEXT", "what the names are (default: Function:)"},
        {"nameattr", 0, "FILE", "links, tooltips and XML attributes, by function"},
        {"notes", 0, "TEXT", "a comment inside the file"},
        {"width", 0, "PIXELS", "the picture's width (default: 1200)"},
        {"height", 0, "PIXELS", "a frame's height (default: 16)"},
        {"fonttype", 0, "FONT", "the font family (default: Verdana)"},
        {"fontsize", 0, "PIXELS", "the font's size (default: 12)"},
        {"fontwidth", 0, "SHARE", "a letter's mean width over the font's size (default: 0.59)"},
        {"encoding", 0, "NAME", "the file's encoding (default: UTF-8)"},
        {0},
    },
};

const struct command flamegraph_command = {
    .name = "flamegraph",
    .script = "flamegraph.pl",
    .operands = "[FILE...]",
    .summary = "Draw an SVG as flamegraph.pl does, with its flags.",
    .description =
        "Reads folded stacks, or a profile of any other format, from the files or from standard "
        "input, and writes an SVG to standard output. With two counts on each line, frames are as "
        "wide as the second, red where their own count grew and blue where it shrank.\n\n"
        "Flags may be shortened and may have one dash, as in Perl. A link to wick that is named "
        "flamegraph.pl runs this command.",
    .examples =
        {
            {"wick flamegraph out.folded > flame.svg", "Draw folded stacks."},
            {"perf script | wick flamegraph --color=java > flame.svg",
             "Draw perf's text, with no step between."},
            {"wick flamegraph --cp --colors mem after.folded > after.svg",
             "After a first graph with --cp, paint only the new functions green."},
        },
    .groups = {&shape_options, &color_options, &text_options, &input_option_group},
    .syntax = SYNTAX_PERL,
    .run = run,
};
