#include "render/caption.h"

#include "query/diff/diff.h"

#include <math.h>

static void append_hundredths(struct buffer *text, uint64_t hundredths)
{
    buffer_append_decimal(text, hundredths / 100);
    char decimals[] = {'.', (char)('0' + hundredths / 10 % 10), (char)('0' + hundredths % 10)};
    buffer_append(text, decimals, sizeof(decimals));
}

void append_coordinate(struct buffer *text, double value)
{
    uint64_t hundredths = (uint64_t)llrint(value * 100);
    if (hundredths % 100)
        append_hundredths(text, hundredths);
    else
        buffer_append_decimal(text, hundredths / 100);
}

static void append_percent(struct buffer *text, uint64_t part, uint64_t whole)
{
    double hundredths = whole ? 1e4 * (double)part / (double)whole : 0;
    append_hundredths(text, (uint64_t)llrint(MIN(hundredths, 0x1p62)));
    buffer_append_byte(text, '%');
}

static void append_count(struct buffer *text, const struct tree *tree, uint64_t weight,
                         const struct counting *counting)
{
    double count = (double)weight * counting->factor / (double)power_of_ten(tree->scale);
    if (counting->factor == 1 && tree->scale == 0)
        buffer_append_string(text, format_count(weight).text);
    else if (count < 1 || count >= 0x1p63)
        buffer_printf(text, "%.3g", count);
    else
        buffer_append_string(text, format_count((uint64_t)llrint(count)).text);
    buffer_append_byte(text, ' ');
    buffer_append_string(text, counting->name);
}

static void append_counted(struct buffer *text, const struct tree *tree, uint32_t node,
                           uint64_t whole, const struct counting *counting)
{
    append_count(text, tree, node ? tree->total[node] : whole, counting);
    buffer_append_string(text, node ? ", " : ", 100%");
    if (node == 0)
        return;
    append_percent(text, tree->total[node], whole);
    if (!tree->old_self)
        return;
    uint64_t old = tree->old_self[node], new = tree->self[node];
    buffer_append_string(text, old == new ? "; " : (new > old) != counting->negate ? "; +" : "; -");
    append_percent(text, DISTANCE(old, new), whole);
}

static void append_change(struct buffer *text, const struct tree *tree, uint32_t node)
{
    uint64_t old = tree->old_total[node], new = tree->total[node];
    buffer_printf(text, "%s → %s, ", tree_format_weight(tree, old).text,
                  tree_format_weight(tree, new).text);
    if (old == new) {
        buffer_append_string(text, "no change");
        return;
    }
    if (!old || !new)
        buffer_append_string(text, new ? "new" : "gone");
    else
        buffer_printf(text, "%+.1f%%", 100 * ((double)new - (double)old) / (double)old);
    if (!(tree->nodes.items[node].flags & NODE_SIGNIFICANT))
        buffer_append_string(text, ", within noise");
}

static void append_share(struct buffer *text, const struct tree *tree, uint32_t node,
                         uint64_t whole)
{
    buffer_append_string(text, tree_format_weight(tree, tree->total[node]).text);
    buffer_append_string(text, node ? ", " : ", 100%");
    if (node)
        append_percent(text, tree->total[node], whole);
    if (tree->waiting && tree->waiting[node])
        buffer_printf(text, "; %s waiting", tree_format_weight(tree, tree->waiting[node]).text);
}

void caption_append_amounts(struct buffer *text, const struct tree *tree, uint32_t node,
                            uint64_t whole, const struct counting *counting)
{
    buffer_append_string(text, " (");
    if (counting->name)
        append_counted(text, tree, node, whole, counting);
    else if (tree->old_total)
        append_change(text, tree, node);
    else
        append_share(text, tree, node, whole);
    buffer_append_byte(text, ')');
}

void caption_append_summary(struct buffer *text, const struct tree *tree)
{
    if (*tree->event && !string_equal(tree->event, tree->unit) && !tree->old_total)
        buffer_printf(text, "%s: ", tree->event);
    if (tree->old_total) {
        append_change(text, tree, 0);
        return;
    }
    buffer_append_string(text, tree_format_weight(tree, tree->total[0]).text);
    if (tree->at_peak)
        buffer_printf(text, " at the peak, at %s", format_duration((double)tree->peak_time).text);
    if (tree->waiting)
        buffer_printf(text, ", %s of it waiting",
                      format_share((double)tree->waiting[0], (double)tree->total[0]).text);
}

void caption_append_subtitle(struct buffer *text, const struct picture_options *options)
{
    if (options->subtitle)
        buffer_append_string(text, options->subtitle);
    if (options->diff && options->diff->normalized)
        buffer_printf(text, "%sbefore is scaled to the total of after",
                      options->subtitle ? " · " : "");
}

const char *caption_title(const struct picture_options *options, bool differential)
{
    if (options->title)
        return options->title;
    return differential ? "Differential Flame Graph" : "Flame Graph";
}
