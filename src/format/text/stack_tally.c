#include "format/text/stack_tally.h"

static void abandon_open_stack(struct stack_tally *tally)
{
    tally->others += tally->open_frames;
    tally->open_frames = tally->open_clear_frames = 0;
}

void stack_tally_add_frame(struct stack_tally *tally, enum frame_likeness likeness)
{
    tally->others += likeness == NOT_LIKE_A_FRAME;
    tally->open_frames += likeness != NOT_LIKE_A_FRAME;
    tally->open_clear_frames += likeness == LIKE_A_FRAME;
    tally->after_count = false;
}

void stack_tally_add(struct stack_tally *tally, struct span line)
{
    uint64_t count;
    line = span_trim(line);
    if (span_empty(line)) {
        tally->set_apart += tally->after_count;
        tally->after_count = false;
        abandon_open_stack(tally);
    } else if (span_decimal(line, &count)) {
        tally->after_count = tally->open_frames > 0;
        tally->stacks += tally->open_frames > 0;
        tally->others += !tally->open_frames;
        tally->frames += tally->open_frames;
        tally->clear_frames += tally->open_clear_frames;
        tally->open_frames = tally->open_clear_frames = 0;
    } else {
        stack_tally_add_frame(tally, frame_likeness_of(line));
    }
}

bool stack_tally_convinces(const struct stack_tally *tally)
{
    bool clear = 2 * tally->clear_frames > tally->frames;
    bool set_apart = tally->set_apart + tally->after_count >= tally->stacks;
    /* The last stack may be cut, by the end of the file or of what was read of it. */
    size_t others = tally->others + (tally->open_frames > tally->frames ? tally->open_frames : 0);
    return tally->stacks && (clear || (set_apart && tally->frames > tally->stacks)) &&
           others <= 1 + tally->frames / 8;
}
