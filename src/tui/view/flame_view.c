/* The flame graph: alone, or two side by side. */
#include "tui/draw/layout.h"
#include "tui/draw/paint.h"
#include "tui/input/edits.h"
#include "tui/view/list.h"
#include "tui/viewpoint.h"

struct pane {
    struct layout layout;
    struct rectangle area;
    struct matches matches; /* unless the tree is the scene's own */
    uint64_t revision;
};

struct flame {
    struct pane panes[2];
    struct viewpoint viewpoints[2]; /* the two sides of a comparison share the first */
    size_t pane_count;
    bool hovering;
    int hover_x, hover_y;
};

static void deinit(void *state)
{
    struct flame *flame = state;
    for (size_t i = 0; i < 2; i++) {
        layout_deinit(&flame->panes[i].layout);
        matches_deinit(&flame->panes[i].matches);
        viewpoint_deinit(&flame->viewpoints[i]);
    }
}

static struct viewpoint *viewpoint_of(const struct viewer *viewer, struct flame *flame, size_t pane)
{
    return &flame->viewpoints[viewer->scene->whole ? pane : 0];
}

/* Brings the panes and viewpoints up to date with the scene. */
static void refresh(struct viewer *viewer, struct flame *flame)
{
    const struct scene *scene = viewer->scene;
    flame->pane_count = scene->query.beside ? 2 : 1;
    for (size_t i = 0; i < flame->pane_count; i++) {
        struct pane *pane = &flame->panes[i];
        const struct tree *tree = i && scene->whole ? scene->whole->tree : scene_graph(scene);
        enum measure measure = !scene->diff || !scene->query.beside ? MEASURE_BOTH
                               : i                                  ? MEASURE_NEW
                                                                    : MEASURE_OLD;
        if (pane->revision != viewer->weight_revision ||
            pane->layout.by_weight != viewer->by_weight)
            layout_reset(&pane->layout, tree, measure, viewer->by_weight);
        pane->revision = viewer->weight_revision;
        viewpoint_find(viewpoint_of(viewer, flame, i), tree, &scene->query,
                       viewer->weight_revision);
    }
}

/* The pane that has the keys. Of a comparison, it is a side that has the selected frame. */
static size_t active_pane(struct viewer *viewer, struct flame *flame)
{
    refresh(viewer, flame);
    size_t index = flame->pane_count > 1 && viewer->on_second_pane;
    const struct layout *layout = &flame->panes[index].layout;
    if (flame->pane_count > 1 && viewer->scene->diff &&
        node_weight(layout->tree, flame->viewpoints[0].selected, layout->measure) <= 0)
        return !index;
    return index;
}

uint32_t flame_zoomed(struct viewer *viewer, const struct tree **tree)
{
    struct flame *flame = viewer->view_states[VIEW_FLAME];
    size_t index = active_pane(viewer, flame);
    *tree = flame->panes[index].layout.tree;
    return viewpoint_of(viewer, flame, index)->zoomed;
}

static const struct matches *matches_in(struct viewer *viewer, struct pane *pane)
{
    if (pane->layout.tree == scene_tree(viewer->scene))
        return viewer_matches(viewer);
    viewer_check(viewer, matches_update(&pane->matches, &viewer->search, pane->layout.tree,
                                        viewer->scene_revision, viewer->weight_revision));
    return &pane->matches;
}

static struct rectangle box_line(const struct viewer *viewer, const struct pane *pane,
                                 const struct viewpoint *viewpoint, const struct box *box)
{
    int row = (int)box->depth - viewpoint->scroll;
    if (row < 0 || row >= pane->area.height)
        return (struct rectangle){0};
    int y = pane->area.y + (viewer->icicle ? row : pane->area.height - 1 - row);
    return (struct rectangle){pane->area.x + box->x, y, box->width, 1};
}

static const struct box *box_at(const struct viewer *viewer, struct flame *flame, int x, int y,
                                size_t *index)
{
    for (*index = 0; *index < flame->pane_count; ++*index) {
        const struct pane *pane = &flame->panes[*index];
        vector_for_each (box, &pane->layout.boxes)
            if (rectangle_holds(box_line(viewer, pane, viewpoint_of(viewer, flame, *index), box), x,
                                y))
                return box;
    }
    return NULL;
}

/* Lays the pane out, and gives how many rows its boxes fill, from the root. */
static int lay_out(struct viewer *viewer, struct pane *pane, struct viewpoint *viewpoint)
{
    const struct tree *tree = pane->layout.tree;
    viewpoint_scroll(viewpoint, tree, pane->area.height);
    struct viewport viewport = {
        .zoomed = viewpoint->zoomed,
        .selected = viewpoint->selected,
        .width = pane->area.width,
        .weight = node_weight(tree, viewpoint->zoomed, MEASURE_BOTH),
        .last_depth = (uint32_t)MAX(viewpoint->scroll + pane->area.height,
                                    depth_of(tree, viewpoint->selected) + 1),
    };
    if (pane->layout.measure != MEASURE_BOTH)
        viewport.weight = MAX(node_weight(tree, viewpoint->zoomed, MEASURE_OLD),
                              node_weight(tree, viewpoint->zoomed, MEASURE_NEW));
    viewer_check(viewer, layout_boxes(&pane->layout, &viewport));
    return pane->layout.boxes.count ? (int)vector_last(&pane->layout.boxes)->depth + 1 : 0;
}

/* Draws the boxes that are in sight, and gives a bit for each family of colours among them. */
static unsigned paint_boxes(struct viewer *viewer, struct flame *flame, size_t index,
                            const struct box *hovered)
{
    struct pane *pane = &flame->panes[index];
    const struct viewpoint *viewpoint = viewpoint_of(viewer, flame, index);
    const struct tree *tree = pane->layout.tree;
    const struct matches *matches = matches_in(viewer, pane);
    bool has_keys = !viewer->scene->whole || index == viewer->on_second_pane;
    unsigned families = 0;
    vector_for_each (box, &pane->layout.boxes) {
        struct rectangle line = box_line(viewer, pane, viewpoint, box);
        if (!line.height)
            continue;
        uint64_t total = tree->total[box->node];
        struct short_text remark = {""};
        if (box->width > 8 && tree->old_total)
            remark = format_growth(tree->old_total[box->node], total);
        else if (box->width > 8)
            remark = format_share((double)total, (double)tree->total[0]);
        bool matched = matches_function(matches, tree->nodes.items[box->node].function);
        struct frame_look look = {
            .selected = has_keys && box->node == viewpoint->selected,
            .hovered = box == hovered,
            .matched = matched,
            .faded = !matched &&
                     (matches->nodes.count || (int)box->depth < depth_of(tree, viewpoint->zoomed)),
            .thin = box->thin,
            .remark = remark.text,
        };
        paint_frame(viewer, line, tree, box->node, look);
        families |= 1U << node_family(tree, box->node);
    }
    return families;
}

/* The row at the far end from the base says what the colours mean, and what is out of sight. */
static void paint_margin(struct viewer *viewer, struct rectangle line, unsigned families,
                         int scroll, bool deeper)
{
    const struct theme *theme = &viewer->theme;
    const char *up = theme_glyph(theme, "▲", "^"), *down = theme_glyph(theme, "▼", "v");
    if (deeper)
        grid_printf(&viewer->grid, &line, theme->dim, " %s deeper ", viewer->icicle ? down : up);
    if (scroll)
        grid_printf(&viewer->grid, &line, theme->dim, " %s %d to the root ",
                    viewer->icicle ? up : down, scroll);
    for (int family = FAMILY_COUNT; family-- && theme->abilities.colors != COLORS_NONE;) {
        const char *name = family_name(family);
        if (!(families >> family & 1) || family == FAMILY_MARKER ||
            (int)strlen(name) + 4 > line.width)
            continue;
        struct rectangle item = cut_right(&line, (int)strlen(name) + 4);
        cut_left(&item, 1);
        grid_write(&viewer->grid, &item,
                   (struct style){theme_color(theme, family, family_color(family))},
                   theme_glyph(theme, "■ ", "# "));
        grid_write(&viewer->grid, &item, theme->dim, name);
    }
}

static void paint_title(struct viewer *viewer, struct rectangle line, const struct pane *pane,
                        size_t index)
{
    const struct scene *scene = viewer->scene;
    const struct query *query = &scene->query;
    const struct tree *tree = pane->layout.tree;
    struct short_text total =
        tree_format_weight(tree, scene->diff && !index ? tree->old_total[0] : tree->total[0]);
    char title[256];
    if (scene->diff)
        snprintf(title, sizeof(title), "%s: %s", index ? "New" : "Old", total.text);
    else
        snprintf(title, sizeof(title), "%s, %s: %s",
                 !index && query->range.to ? format_range(viewer, query->range).text
                                           : "Whole profile",
                 grouping_title(index ? query->whole_group : query->options.group), total.text);
    bool strong = scene->diff || index == viewer->on_second_pane;
    paint_rule(viewer, line, strong ? viewer->theme.strong : viewer->theme.dim, title);
}

static const char *why_empty(const struct viewer *viewer, const struct pane *pane)
{
    if (pane->layout.measure != MEASURE_BOTH)
        return pane->layout.measure == MEASURE_OLD ? "this code is new" : "this code is gone";
    if (viewer->scene->quality.samples)
        return "no samples pass the filters and the range of time; u undoes, U drops them all";
    bool live = viewer->options->session && !viewer->feed.drained;
    return live ? "waiting for samples" : "this event has no samples";
}

static void draw(struct viewer *viewer, void *state, struct rectangle area)
{
    struct flame *flame = state;
    refresh(viewer, flame);
    struct rectangle margins[2];
    int rows[2] = {0}, width = flame->pane_count > 1 ? (area.width - 1) / 2 : area.width;
    for (size_t i = 0; i < flame->pane_count; i++) {
        struct pane *pane = &flame->panes[i];
        pane->area = cut_left(&area, width);
        cut_left(&area, area.width - width);
        if (flame->pane_count > 1)
            paint_title(viewer, cut_top(&pane->area, 1), pane, i);
        margins[i] = (viewer->icicle ? cut_bottom : cut_top)(&pane->area, pane->area.height > 4);
        rows[i] = lay_out(viewer, pane, viewpoint_of(viewer, flame, i));
    }
    for (size_t i = 0; i < flame->pane_count; i++) {
        struct viewpoint *viewpoint = viewpoint_of(viewer, flame, i);
        int needed = viewer->scene->whole ? rows[i] : MAX(rows[0], rows[1]);
        viewpoint->scroll = MAX(MIN(viewpoint->scroll, needed - flame->panes[i].area.height), 0);
        viewpoint->reveal = false;
    }
    size_t index;
    const struct box *hovered =
        flame->hovering ? box_at(viewer, flame, flame->hover_x, flame->hover_y, &index) : NULL;
    for (size_t i = 0; i < flame->pane_count; i++) {
        const struct pane *pane = &flame->panes[i];
        int scroll = viewpoint_of(viewer, flame, i)->scroll;
        if (!rows[i])
            paint_notice(viewer, pane->area, why_empty(viewer, pane));
        paint_margin(viewer, margins[i], paint_boxes(viewer, flame, i, hovered), scroll,
                     rows[i] > scroll + pane->area.height);
    }
}

static uint32_t neighbour(struct pane *pane, const struct viewpoint *viewpoint, int step)
{
    const struct layout *layout = &pane->layout;
    if (viewpoint->selected == viewpoint->zoomed)
        return viewpoint->selected;
    for (size_t i = 0; i < layout->boxes.count; i++) {
        size_t next = i + (size_t)step;
        if (layout->boxes.items[i].node == viewpoint->selected && next < layout->boxes.count &&
            layout->boxes.items[next].depth == layout->boxes.items[i].depth)
            return layout->boxes.items[next].node;
    }
    return viewpoint->selected;
}

static uint32_t step_to_match(struct viewer *viewer, struct pane *pane, uint32_t node, bool forward)
{
    const struct matches *matches = matches_in(viewer, pane);
    size_t rank;
    uint32_t match = matches_step(matches, pane->layout.tree, node, forward, &rank);
    if (match)
        viewer_say(viewer, "match %s of %s, heaviest first", format_count(rank).text,
                   format_count(matches->nodes.count).text);
    return match ? match : node;
}

static uint32_t destination(struct viewer *viewer, struct pane *pane, struct viewpoint *viewpoint,
                            enum motion motion)
{
    const struct tree *tree = pane->layout.tree;
    int up = viewer->icicle ? -1 : 1, page = MAX(pane->area.height - 1, 1);
    switch (motion) {
    case MOVE_UP:
    case MOVE_DOWN:
        return viewpoint_climb(viewpoint, tree, motion == MOVE_UP ? up : -up);
    case MOVE_PAGE_UP:
    case MOVE_PAGE_DOWN:
        return viewpoint_climb(viewpoint, tree, page * (motion == MOVE_PAGE_UP ? up : -up));
    case MOVE_LEFT:
    case MOVE_RIGHT:
        return neighbour(pane, viewpoint, motion == MOVE_LEFT ? -1 : 1);
    case MOVE_PREVIOUS_SIBLING:
    case MOVE_NEXT_SIBLING:
        return layout_sibling(&pane->layout, viewpoint->selected,
                              motion == MOVE_NEXT_SIBLING ? 1 : -1);
    case MOVE_NEXT_MATCH:
    case MOVE_PREVIOUS_MATCH:
        return step_to_match(viewer, pane, viewpoint->selected, motion == MOVE_NEXT_MATCH);
    case MOVE_END:
        return hottest_leaf(tree, viewpoint->selected);
    default:
        return 0;
    }
}

static bool move(struct viewer *viewer, void *state, enum motion motion)
{
    struct flame *flame = state;
    size_t index = active_pane(viewer, flame);
    struct pane *pane = &flame->panes[index];
    struct viewpoint *viewpoint = viewpoint_of(viewer, flame, index);
    const struct tree *tree = pane->layout.tree;
    viewpoint->moved |= motion != MOVE_SORT && motion != MOVE_BACK;
    if (motion == MOVE_WHEEL_UP || motion == MOVE_WHEEL_DOWN) {
        viewpoint->scroll += (motion == MOVE_WHEEL_UP) != viewer->icicle ? WHEEL_ROWS : -WHEEL_ROWS;
        return true;
    }
    flame->hovering = false;
    if (motion == MOVE_BACK)
        return viewpoint_zoom_out(viewpoint, tree);
    if (motion == MOVE_ENTER)
        viewpoint_zoom_in(viewpoint, tree, pane->area.height);
    else if (motion == MOVE_SORT)
        viewer->by_weight = !viewer->by_weight;
    else
        viewpoint_select(viewpoint, tree, destination(viewer, pane, viewpoint, motion));
    return true;
}

static void point(struct viewer *viewer, void *state, const struct keystroke *stroke)
{
    struct flame *flame = state;
    flame->hovering = stroke->kind == STROKE_HOVER;
    flame->hover_x = stroke->x;
    flame->hover_y = stroke->y;
    refresh(viewer, flame);
    size_t index;
    const struct box *box = box_at(viewer, flame, stroke->x, stroke->y, &index);
    if (!box || stroke->kind != STROKE_PRESS)
        return;
    struct viewpoint *viewpoint = viewpoint_of(viewer, flame, index);
    viewer->on_second_pane = index;
    viewpoint->moved = true;
    viewpoint_select(viewpoint, flame->panes[index].layout.tree, box->node);
    viewpoint_zoom_in(viewpoint, flame->panes[index].layout.tree, flame->panes[index].area.height);
}

static bool subject(struct viewer *viewer, void *state, struct subject *subject)
{
    struct flame *flame = state;
    size_t index = active_pane(viewer, flame), hovered;
    const struct box *box =
        flame->hovering ? box_at(viewer, flame, flame->hover_x, flame->hover_y, &hovered) : NULL;
    index = box ? hovered : index;
    const struct viewpoint *viewpoint = viewpoint_of(viewer, flame, index);
    const struct tree *tree = flame->panes[index].layout.tree;
    uint32_t node = box ? box->node : viewpoint->selected, parent = tree->nodes.items[node].parent;
    *subject = subject_of_node(tree, node);
    subject->no_self = viewer->scene->query.options.reverse;
    if (tree->old_total && !subject->significant && tree->old_total[node] != tree->total[node])
        snprintf(subject->note, sizeof(subject->note), "within noise");
    else if (!tree->old_total && parent)
        snprintf(subject->note, sizeof(subject->note), "%s of its parent",
                 format_share((double)tree->total[node], (double)tree->total[parent]).text);
    return true;
}

const struct view_operations flame_view = {
    .name = "Flame",
    .state_size = sizeof(struct flame),
    .has_timeline = true,
    .deinit = deinit,
    .draw = draw,
    .move = move,
    .point = point,
    .subject = subject,
};
