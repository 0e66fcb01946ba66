#include "annotate/listing.h"

#include <inttypes.h>

enum {
    LONGEST_ARROW = 120, /* rows; a longer one tells nothing, and takes a lane from short ones */
    CONTEXT_LINES = 3,
    NAME_COLUMNS = 8,
};

/* The ways that a lane's line leaves a cell. */
enum { GOES_UP = 1, GOES_DOWN = 2, GOES_RIGHT = 4, GOES_LEFT = 8 };

void listing_deinit(struct listing *listing)
{
    vector_deinit(&listing->rows);
    vector_deinit(&listing->instruction_rows);
    *listing = (struct listing){0};
}

static struct error *add_row(struct listing *listing, struct listing_row row)
{
    TRY_ALLOC(vector_push(&listing->rows, row));
    return NULL;
}

static struct error *add_instructions(struct listing *listing)
{
    const struct annotation *annotation = listing->annotation;
    vector_for_each (instruction, &annotation->instructions) {
        bool is_first = instruction == annotation->instructions.items;
        if (instruction->starts_piece && !is_first)
            TRY(add_row(listing, (struct listing_row){LISTING_GAP}));
        if (annotation->has_all_lines &&
            (is_first || instruction[-1].origin != instruction->origin))
            TRY(add_row(listing, (struct listing_row){LISTING_ORIGIN, instruction}));
        TRY_ALLOC(vector_push(&listing->instruction_rows, (uint32_t)listing->rows.count));
        TRY(add_row(listing,
                    (struct listing_row){LISTING_INSTRUCTION, instruction,
                                         .self = instruction->self, .calls = instruction->calls}));
        listing->address_width = snprintf(NULL, 0, "%" PRIx64, instruction->address);
    }
    return NULL;
}

/* With the file's text, a few lines around each sampled one. */
static struct error *add_lines(struct listing *listing)
{
    const struct annotation *annotation = listing->annotation;
    uint64_t next = 0;
    vector_for_each (line, &annotation->lines) {
        const struct source_file *source = annotation_source(annotation, line->file);
        uint64_t around = source ? CONTEXT_LINES : 0,
                 first = line->line - MIN(line->line - 1, around);
        uint64_t last =
            MAX(line->line, source ? MIN(line->line + around, source->starts.count) : 0);
        if (line == annotation->lines.items || !string_equal(line[-1].file, line->file)) {
            TRY(add_row(listing, (struct listing_row){LISTING_FILE, .file = line->file}));
            next = first;
        } else if (first > next + around) {
            if (source)
                TRY(add_row(listing, (struct listing_row){LISTING_GAP}));
            next = first;
        }
        for (; next <= last; next++) {
            const struct annotated_line *own =
                annotation_line(annotation, line->file, (uint32_t)next);
            TRY(add_row(listing,
                        (struct listing_row){LISTING_LINE, NULL, line->file, (uint32_t)next,
                                             own ? own->self : 0, own ? own->calls : 0}));
        }
    }
    listing->address_width = 5;
    return NULL;
}

int listing_row_at(const struct listing *listing, uint64_t address)
{
    const struct annotation *annotation = listing->annotation;
    const struct annotated_instruction *found =
        listing->instruction_rows.count ? annotation_instruction_at(annotation, address) : NULL;
    return found ? (int)listing->instruction_rows.items[found - annotation->instructions.items]
                 : -1;
}

struct arrow {
    int from, to;
};

static int compare_arrows(const void *first, const void *second)
{
    const struct arrow *a = first, *b = second;
    return COMPARE(abs(a->to - a->from), abs(b->to - b->from)) ?: COMPARE(a->from, b->from);
}

/* OWNERS gives, by row and lane, one more than the row that the arrows there lead to. */
static void draw_arrow(struct listing *listing, struct arrow arrow, int (*owners)[JUMP_LANES])
{
    int top = MIN(arrow.from, arrow.to), bottom = MAX(arrow.from, arrow.to);
    for (unsigned lane = 0; lane < JUMP_LANES; lane++) {
        int row = top;
        while (row <= bottom && (!owners[row][lane] || owners[row][lane] == arrow.to + 1))
            row++;
        if (row <= bottom)
            continue;
        for (row = top; row <= bottom; row++) {
            owners[row][lane] = arrow.to + 1;
            listing->rows.items[row].lanes[lane] |= (row > top ? GOES_UP : 0) |
                                                    (row < bottom ? GOES_DOWN : 0) |
                                                    (row == top || row == bottom ? GOES_RIGHT : 0);
        }
        listing->lanes = MAX(listing->lanes, lane + 1);
        return;
    }
}

/* Short jumps get the lanes nearest to the code, and jumps to one target share a lane. */
static struct error *add_arrows(struct listing *listing)
{
    cleanup_vector VECTOR(struct arrow) arrows = {0};
    cleanup_free int(*owners)[JUMP_LANES] = calloc(listing->rows.count + 1, sizeof(*owners));
    TRY_ALLOC(owners);
    vector_for_each (from, &listing->instruction_rows) {
        struct listing_row *row = &listing->rows.items[*from];
        const struct annotated_instruction *instruction = row->instruction;
        struct arrow arrow = {(int)*from, listing_row_at(listing, instruction->target)};
        if (!instruction->target || instruction->flow == FLOW_CALL || arrow.to < 0)
            continue;
        row->jump = arrow.to > arrow.from ? 1 : -1;
        listing->rows.items[arrow.to].is_target = true;
        TRY_ALLOC(abs(arrow.to - arrow.from) > LONGEST_ARROW || vector_push(&arrows, arrow));
    }
    vector_sort(&arrows, compare_arrows);
    vector_for_each (arrow, &arrows)
        draw_arrow(listing, *arrow, owners);
    return NULL;
}

struct error *listing_make(struct listing *listing, const struct annotation *annotation)
{
    listing_deinit(listing);
    listing->annotation = annotation;
    if (!annotation->has_code && annotation->lines.count)
        return add_lines(listing);
    TRY(add_instructions(listing));
    return add_arrows(listing);
}

static bool is_in_scope(const struct listing_row *row, struct listing_scope scope)
{
    if (!scope.function && !scope.file)
        return true;
    if (!row->instruction)
        return !scope.file || (row->line == scope.line && string_equal(row->file, scope.file));
    for (const struct origin *origin = row->instruction->origin; origin; origin = origin->outer)
        if ((!scope.function || string_equal(origin->function, scope.function)) &&
            (!scope.file || (origin->line == scope.line && string_equal(origin->file, scope.file))))
            return true;
    return false;
}

/* Negative if A is the hotter. No two rows are equal. */
static int compare_heat(const struct listing_row *a, const struct listing_row *b)
{
    return COMPARE(b->self, a->self) ?: COMPARE(b->calls, a->calls) ?: COMPARE(a, b);
}

int listing_hot_row(const struct listing *listing, int from, int step, struct listing_scope scope)
{
    const struct listing_row *rows = listing->rows.items, *first = NULL, *next = NULL;
    bool has_start =
        from >= 0 && (size_t)from < listing->rows.count && (rows[from].self || rows[from].calls);
    step = has_start ? step : 1;
    vector_for_each (row, &listing->rows) {
        if (!(row->self || row->calls) || !is_in_scope(row, scope))
            continue;
        if (!first || step * compare_heat(row, first) < 0)
            first = row;
        if (has_start && step * compare_heat(row, &rows[from]) > 0 &&
            (!next || step * compare_heat(row, next) < 0))
            next = row;
    }
    return first ? (int)((next ?: first) - rows) : -1;
}

void listing_append_address(const struct listing *listing, const struct listing_row *row,
                            struct buffer *text)
{
    if (row->kind == LISTING_INSTRUCTION)
        buffer_printf(text, "%*" PRIx64, listing->address_width, row->instruction->address);
    else if (row->kind == LISTING_LINE)
        buffer_printf(text, "%*u", listing->address_width, row->line);
    else
        buffer_printf(text, "%*s", listing->address_width, "");
}

void listing_append_arrows(const struct listing *listing, const struct listing_row *row, bool ascii,
                           struct buffer *text)
{
    static const char *const lines[] = {" ", "│", "│", "│", "─", "└", "┌", "├",
                                        "─", "┘", "┐", "┤", "─", "┴", "┬", "┼"};
    static const char ascii_lines[] = " |||-`,+-+++-+++";
    bool started = false;
    for (unsigned lane = listing->lanes; lane--;) {
        unsigned cell = row->lanes[lane];
        /* A line that passes over another does not join it. */
        cell = started ? (cell & GOES_RIGHT ? cell | GOES_LEFT : GOES_LEFT | GOES_RIGHT) : cell;
        started |= cell & GOES_RIGHT;
        if (ascii)
            buffer_append_byte(text, ascii_lines[cell]);
        else
            buffer_append_string(text, lines[cell]);
    }
    buffer_append_string(text, row->is_target  ? (ascii ? ">" : "→")
                               : started       ? (ascii ? "-" : "─")
                               : row->jump < 0 ? (ascii ? "^" : "↑")
                               : row->jump     ? (ascii ? "v" : "↓")
                                               : " ");
}

static void append_source(const struct listing *listing, const char *file, uint32_t line,
                          bool trimmed, struct buffer *text)
{
    const struct source_file *source = annotation_source(listing->annotation, file);
    cleanup_buffer struct buffer words = {0};
    if (source)
        source_file_append_line(source, line, &words);
    const char *start = buffer_string(&words);
    buffer_append_string(text, start + (trimmed ? strspn(start, " ") : 0));
}

/* "file.c:12 (3.4%) [inlined f] text" */
static void append_origin(const struct listing *listing, const struct origin *origin,
                          struct buffer *text)
{
    const struct annotation *annotation = listing->annotation;
    const struct annotated_line *line =
        origin ? annotation_line(annotation, origin->file, origin->line) : NULL;
    if (line)
        buffer_printf(text, "%s:%u", path_base(line->file), line->line);
    else
        buffer_append_string(text, "(no line)");
    if (line && line->self)
        buffer_printf(text, " (%s)",
                      format_share((double)line->self, (double)annotation->self).text);
    if (origin && origin->outer)
        buffer_printf(text, " [inlined %s]", origin->function);
    if (line && annotation_source(annotation, line->file)) {
        buffer_append_string(text, "  ");
        append_source(listing, line->file, line->line, true, text);
    }
}

void listing_append_text(const struct listing *listing, const struct listing_row *row,
                         struct buffer *text)
{
    if (row->kind == LISTING_GAP) {
        buffer_append_string(text, "...");
    } else if (row->kind == LISTING_FILE) {
        buffer_append_string(text, row->file);
    } else if (row->kind == LISTING_LINE) {
        append_source(listing, row->file, row->line, false, text);
    } else if (row->kind == LISTING_ORIGIN) {
        append_origin(listing, row->instruction->origin, text);
    } else {
        const char *words = row->instruction->text;
        int length = (int)strcspn(words, " ");
        buffer_printf(text, "%s%-*.*s%s", listing->annotation->has_all_lines ? "  " : "",
                      words[length] ? NAME_COLUMNS - 1 : 0, length, words, words + length);
    }
}

void listing_append_remark(const struct listing *listing, const struct listing_row *row,
                           struct buffer *text)
{
    const struct annotated_instruction *instruction = row->instruction;
    if (row->kind == LISTING_ORIGIN) {
        const struct origin *call = instruction->origin;
        while (call && call->outer)
            call = call->outer;
        if (call != instruction->origin && call->line)
            buffer_printf(text, "  (from line %u)", call->line);
    }
    if (row->kind != LISTING_INSTRUCTION)
        return;
    const char *named = instruction->target_name ?: "";
    if (instruction->callee && !starts_with(named, instruction->callee))
        buffer_printf(text, "  (most in %s)", instruction->callee);
    if (!listing->annotation->has_all_lines && instruction->origin) {
        buffer_append_string(text, "    ");
        append_origin(listing, instruction->origin, text);
    }
}
