/* The table of functions, or of modules, tasks or lines. A search narrows it. */
#include "base/search/ranking.h"
#include "tui/view/function_table.h"
#include "tui/view/list.h"

/* In a comparison, the first four are the change of self, old and new self, and that of total. */
enum column { BY_SELF, BY_TOTAL, BY_NEW, BY_TOTAL_CHANGE, BY_NAME, BY_MODULE, COLUMN_COUNT };
enum { BY_CHANGE = BY_SELF, BY_OLD = BY_TOTAL, SHARE_BAR_WIDTH = 11 };

struct row {
    struct function_row weights;
    bool significant;
};

struct table {
    VECTOR(struct row) rows;
    ranking shown;
    enum column column;
    bool inverted, sorted;
    uint64_t largest, weight_revision, search_revision;
    struct list list;
    /* For rows other than functions, of which the other views know nothing. */
    struct path chosen;
    struct matches matches;
    struct rectangle headings[COLUMN_COUNT];
};

static void deinit(void *state)
{
    struct table *table = state;
    vector_deinit(&table->rows);
    vector_deinit(&table->shown);
    path_deinit(&table->chosen);
    matches_deinit(&table->matches);
}

static struct path *chosen_row(struct viewer *viewer, struct table *table)
{
    return viewer->scene->table ? &table->chosen : &viewer->chosen;
}

static const struct matches *matching_rows(struct viewer *viewer, struct table *table)
{
    if (!viewer->scene->table)
        return viewer_matches(viewer);
    viewer_check(viewer,
                 matches_update(&table->matches, &viewer->search, scene_table(viewer->scene),
                                viewer->scene_revision, viewer->weight_revision));
    return &table->matches;
}

static bool has_column(const struct scene *scene, enum column column)
{
    if (column == BY_MODULE)
        return !scene->table || scene->query.rows == ROWS_LINE;
    return scene->diff || (column != BY_NEW && column != BY_TOTAL_CHANGE);
}

static uint64_t self_change(const struct function_row *row)
{
    return DISTANCE(row->self, row->old_self);
}

static struct error *gather(struct table *table, const struct scene *scene)
{
    cleanup_vector function_rows plain = {0};
    table->rows.count = table->largest = 0;
    if (scene->diff) {
        vector_for_each (row, &scene->diff->functions) {
            struct function_row weights = {row->function, row->new_self, row->new_total,
                                           row->old_self, row->old_total};
            TRY_ALLOC(vector_push(&table->rows, (struct row){weights, row->significant}));
        }
    } else {
        TRY(scene_table_rows(scene, &plain));
        vector_for_each (row, &plain)
            TRY_ALLOC(vector_push(&table->rows, (struct row){*row}));
    }
    vector_for_each (row, &table->rows)
        table->largest = MAX(table->largest, self_change(&row->weights));
    return NULL;
}

static uint64_t key_of(const struct scene *scene, enum column column,
                       const struct function_row *row)
{
    switch (column) {
    case BY_TOTAL:
        return ~(scene->diff ? row->old_self : row->total);
    case BY_NEW:
        return ~row->self;
    case BY_TOTAL_CHANGE:
        return ~DISTANCE(row->total, row->old_total);
    case BY_NAME:
        return scene->name_ranks.items[row->function];
    case BY_MODULE:
        return scene->module_ranks.items[row->function];
    default:
        return 0; /* the rows come in this order */
    }
}

static struct error *refresh(struct viewer *viewer, struct table *table)
{
    const struct matches *matches = matching_rows(viewer, table);
    bool weighed = table->weight_revision == viewer->weight_revision;
    if (weighed && table->sorted && table->search_revision == viewer->search.revision)
        return NULL;
    table->shown.count = 0;
    if (!weighed)
        TRY(gather(table, viewer->scene));
    for (uint32_t i = 0; i < table->rows.count; i++) {
        const struct function_row *row = &table->rows.items[i].weights;
        if (!viewer->search.pattern || matches_function(matches, row->function))
            TRY_ALLOC(vector_push(&table->shown,
                                  (struct keyed){key_of(viewer->scene, table->column, row), i}));
    }
    TRY_ALLOC(ranking_sort(&table->shown));
    table->sorted = true;
    table->weight_revision = viewer->weight_revision;
    table->search_revision = viewer->search.revision;
    return NULL;
}

static const struct row *row_at(const struct table *table, int index)
{
    if (index < 0 || (size_t)index >= table->shown.count)
        return NULL;
    size_t rank = table->inverted ? table->shown.count - 1 - (size_t)index : (size_t)index;
    return &table->rows.items[table->shown.items[rank].item];
}

static void paint_heading(struct viewer *viewer, struct table *table, struct rectangle area,
                          enum column column, const char *title)
{
    const struct theme *theme = &viewer->theme;
    bool rising = table->inverted != (column >= BY_NAME), current = table->column == column;
    const char *arrow = rising ? theme_glyph(theme, "▲", "^") : theme_glyph(theme, "▼", "v");
    char text[32];
    snprintf(text, sizeof(text), "%s%s", title, current ? arrow : " ");
    table->headings[column] = area;
    struct style style = current ? style_on(theme->more, theme->strong) : theme->dim;
    if (column < BY_NAME)
        grid_write_right(&viewer->grid, &area, style, text);
    else
        grid_write(&viewer->grid, &area, style, text);
}

static int share_bar_width(struct rectangle line)
{
    return line.width >= 100 ? SHARE_BAR_WIDTH : 0;
}

static void paint_headings(struct viewer *viewer, struct table *table, struct rectangle line)
{
    const struct tree *tree = scene_tree(viewer->scene);
    int width = weight_width(tree), bar = share_bar_width(line), change = width + SHARE_WIDTH + 2;
    bool diff = tree->old_total;
    paint_heading(viewer, table, cut_left(&line, diff ? change : width + SHARE_WIDTH), BY_SELF,
                  diff ? "Change of self" : "Self");
    cut_left(&line, bar);
    paint_heading(viewer, table, cut_left(&line, diff ? width : width + SHARE_WIDTH), BY_TOTAL,
                  diff ? "Old" : "Total");
    paint_heading(viewer, table, cut_left(&line, diff ? width : 0), BY_NEW, "New");
    paint_heading(viewer, table, cut_left(&line, diff ? SHARE_WIDTH + 1 : 0), BY_TOTAL_CHANGE,
                  "Total");
    cut_left(&line, 1);
    static const char *const titles[] = {"Function", "Module", "Process", "Thread", "Line"};
    struct rectangle module = cut_module_column(&line);
    if (has_column(viewer->scene, BY_MODULE))
        paint_heading(viewer, table, module, BY_MODULE, "Module");
    paint_heading(viewer, table, line, BY_NAME,
                  titles[viewer->scene->table ? viewer->scene->query.rows : ROWS_FUNCTION]);
}

static void paint_row(struct viewer *viewer, struct table *table, int index)
{
    const struct row *row = row_at(table, index);
    const struct function_row *weights = &row->weights;
    const struct tree *tree = scene_tree(viewer->scene);
    struct rectangle line = list_line(&table->list, index);
    struct style ground = paint_row_ground(viewer, line, index == table->list.cursor);
    int width = weight_width(tree), bar = share_bar_width(line);
    double share = (double)self_change(weights) / (double)MAX(table->largest, 1);
    if (tree->old_total) {
        uint64_t old = weights->old_self, new = weights->self;
        struct style style = style_on(change_style(viewer, old, new, row->significant), ground);
        paint_number(viewer, &line, width + 1, style, format_difference(tree, old, new).text);
        paint_number(viewer, &line, SHARE_WIDTH + 1, style, format_growth(old, new).text);
        paint_share_bar(viewer, &line, bar, style, share);
        paint_number(viewer, &line, width, ground, tree_format_weight(tree, old).text);
        paint_number(viewer, &line, width, ground, tree_format_weight(tree, new).text);
        paint_number(viewer, &line, SHARE_WIDTH + 1, style_on(viewer->theme.dim, ground),
                     format_growth(weights->old_total, weights->total).text);
    } else {
        paint_weight(viewer, &line, ground, weights->self, tree->total[0]);
        paint_share_bar(viewer, &line, bar, style_on((struct style){viewer->theme.running}, ground),
                        share);
        paint_weight(viewer, &line, ground, weights->total, tree->total[0]);
    }
    cut_left(&line, 1);
    paint_function(viewer, line, ground,
                   &scene_table(viewer->scene)->functions.items[weights->function],
                   matches_function(matching_rows(viewer, table), weights->function));
}

static void draw(struct viewer *viewer, void *state, struct rectangle area)
{
    struct table *table = state;
    if (!has_column(viewer->scene, table->column)) {
        table->column = BY_SELF;
        table->sorted = false;
    }
    viewer_check(viewer, refresh(viewer, table));
    paint_headings(viewer, table, cut_top(&area, 1));
    uint32_t chosen = path_find_function(chosen_row(viewer, table), scene_table(viewer->scene));
    table->list.cursor = 0;
    for (int i = 0; chosen && row_at(table, i); i++)
        if (row_at(table, i)->weights.function == chosen)
            table->list.cursor = i;
    list_place(&table->list, area, table->shown.count);
    for (int i = table->list.top; list_line(&table->list, i).height; i++)
        paint_row(viewer, table, i);
    if (!table->shown.count)
        paint_notice(viewer, area,
                     viewer->scene->table ? "no rows to show" : "no functions to show");
}

static void choose(struct viewer *viewer, struct table *table)
{
    const struct row *row = row_at(table, table->list.cursor);
    if (row)
        path_set_function(chosen_row(viewer, table),
                          &scene_table(viewer->scene)->functions.items[row->weights.function]);
}

/* A new order is read from its start. */
static void sort_by(struct viewer *viewer, struct table *table, enum column column)
{
    table->inverted = column == table->column && !table->inverted;
    table->column = column;
    table->sorted = false;
    path_deinit(chosen_row(viewer, table));
}

static void open_callers(struct viewer *viewer)
{
    if (viewer->scene->table)
        viewer_say(viewer, "only a function has callers; B changes the rows");
    else
        viewer_open(viewer, VIEW_CALLERS);
}

static bool move(struct viewer *viewer, void *state, enum motion motion)
{
    struct table *table = state;
    if (motion == MOVE_SORT || motion == MOVE_RIGHT || motion == MOVE_LEFT) {
        enum column column = table->column;
        do
            column = (column + (motion == MOVE_LEFT ? COLUMN_COUNT - 1 : 1)) % COLUMN_COUNT;
        while (!has_column(viewer->scene, column));
        sort_by(viewer, table, column);
        return true;
    }
    if (motion == MOVE_ENTER) {
        open_callers(viewer);
        return true;
    }
    if (motion == MOVE_NEXT_MATCH || motion == MOVE_PREVIOUS_MATCH)
        motion = motion == MOVE_NEXT_MATCH ? MOVE_DOWN : MOVE_UP;
    if (!list_move(&table->list, motion))
        return false;
    choose(viewer, table);
    return true;
}

static void point(struct viewer *viewer, void *state, const struct keystroke *stroke)
{
    struct table *table = state;
    if (stroke->kind != STROKE_PRESS)
        return;
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        if (has_column(viewer->scene, column) &&
            rectangle_holds(table->headings[column], stroke->x, stroke->y))
            sort_by(viewer, table, column);
    int index = list_row_at(&table->list, stroke->x, stroke->y);
    if (index == table->list.cursor) {
        open_callers(viewer);
    } else if (index >= 0) {
        table->list.cursor = index;
        choose(viewer, table);
    }
}

static bool subject(struct viewer *viewer, void *state, struct subject *subject)
{
    struct table *table = state;
    viewer_check(viewer, refresh(viewer, table));
    const struct row *row = row_at(table, table->list.cursor);
    if (row && viewer->scene->query.rows == ROWS_LINE)
        subject->line_row = &scene_table(viewer->scene)->functions.items[row->weights.function];
    if (!row || viewer->scene->table)
        return false;
    *subject = subject_of_row(viewer, &row->weights);
    snprintf(subject->note, sizeof(subject->note), "%s of %s",
             format_count((uint64_t)table->list.cursor + 1).text,
             format_count(table->shown.count).text);
    return true;
}

const struct view_operations functions_view = {
    .name = "Functions",
    .state_size = sizeof(struct table),
    .has_timeline = true,
    .deinit = deinit,
    .draw = draw,
    .move = move,
    .point = point,
    .subject = subject,
};
