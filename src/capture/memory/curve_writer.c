#include "capture/memory/curve_writer.h"

#include "base/clock.h"

#include <math.h>

/* A step lasts this part of the time that the curve covers; longer if the last had many rows. */
enum { STEPS_IN_SPAN = 128, ROWS_IN_STEP = 2000, MOST_STRETCH = 8 };
#define SHORTEST_STEP (10 * MILLISECOND)
/* The credit at first and at most; it grows by as much while the span grows e times. */
#define FULL_CREDIT 20000.0
/* A peak that tops all before by this part is written at once, so that a cut file has it. */
enum { NOTABLE_PART = 100 };

void curve_writer_deinit(struct curve_writer *writer)
{
    vector_deinit(&writer->levels);
    vector_deinit(&writer->in_step);
    vector_deinit(&writer->since_peak);
}

static struct profile *profile_of(const struct curve_writer *writer)
{
    return writer->origins->handles.profile;
}

static const struct event *event_of(const struct curve_writer *writer)
{
    return &profile_of(writer)->events.items[writer->event];
}

/* The step's highest moment so far is the last change's, if nothing was higher before. */
static void note_peak(struct curve_writer *writer)
{
    if (writer->total <= writer->peak)
        return;
    vector_for_each (origin, &writer->since_peak) {
        struct level *level = &writer->levels.items[*origin];
        level->at_peak = level->now;
        level->since_peak = false;
    }
    writer->since_peak.count = 0;
    writer->peak = writer->total;
    writer->peak_time = writer->last_change;
    if (writer->peak > writer->highest_written)
        writer->weight_at_peak = writer->squares / (double)writer->peak;
}

/* Brings the curve to `at_peak`. Falls go first, so that a point that is cut off is not too high.
 */
static void write_point(struct curve_writer *writer, uint64_t time)
{
    const struct event *event = event_of(writer);
    if (event->count)
        time = MAX(time, event->times[event->count - 1] + 1);
    for (int rising = 0; rising <= 1; rising++) {
        vector_for_each (origin, &writer->in_step) {
            struct level *level = &writer->levels.items[*origin];
            if (rising ? level->at_peak <= level->written : level->at_peak >= level->written)
                continue;
            struct sample row =
                origins_row(writer->origins, *origin, time, level->at_peak - level->written);
            profile_add_sample(profile_of(writer), writer->event, &row);
            writer->last_step_rows++;
            if (!level->written)
                origins_retain(writer->origins, *origin);
            level->written = level->at_peak;
            if (!level->written)
                origins_release(writer->origins, *origin);
        }
    }
}

static void end_step(struct curve_writer *writer)
{
    writer->last_step_rows = 0;
    note_peak(writer);
    write_point(writer, writer->peak_time);
    vector_for_each (origin, &writer->in_step)
        writer->levels.items[*origin].at_peak = writer->levels.items[*origin].now;
    write_point(writer, writer->last_change);
    vector_for_each (origin, &writer->in_step) {
        writer->levels.items[*origin].in_step = writer->levels.items[*origin].since_peak = false;
        origins_release(writer->origins, *origin);
    }
    writer->in_step.count = writer->since_peak.count = 0;
    writer->highest_written = MAX(writer->highest_written, writer->peak);
    writer->peak = writer->total;
    writer->credit = MAX(writer->credit - (double)writer->last_step_rows, 0);
}

/* Rotation and a window move a curve's first point, and so keep its steps short. */
static bool step_is_due(struct curve_writer *writer, uint64_t time)
{
    const struct event *event = event_of(writer);
    uint64_t span = event->count ? time - MIN(event->times[0], time) : 0;
    double share = (double)(time - writer->credit_time) / (double)(span + SECOND);
    writer->credit = MIN(writer->credit + FULL_CREDIT * share, FULL_CREDIT);
    writer->credit_time = time;
    uint64_t stretch = CLAMP(writer->last_step_rows / ROWS_IN_STEP, 1, MOST_STRETCH);
    return writer->credit >= 2 * (double)writer->in_step.count ||
           time - writer->step_start >= MAX(span / STEPS_IN_SPAN, SHORTEST_STEP) * stretch;
}

struct error *curve_writer_change(struct curve_writer *writer, uint32_t origin, uint64_t change,
                                  uint64_t time)
{
    if (time > writer->last_change) {
        note_peak(writer);
        if (writer->in_step.count && time >= writer->credit_time && step_is_due(writer, time))
            end_step(writer);
        writer->last_change = time;
    }
    if (!writer->in_step.count)
        writer->step_start = writer->last_change;
    TRY_ALLOC(vector_resize(&writer->levels, writer->origins->references.count));
    struct level *level = &writer->levels.items[origin];
    TRY_ALLOC((level->in_step || vector_push(&writer->in_step, origin)) &&
              (level->since_peak || vector_push(&writer->since_peak, origin)));
    if (!level->in_step)
        origins_retain(writer->origins, origin);
    level->in_step = level->since_peak = true;
    level->now += change;
    writer->total += change;
    writer->squares += (double)(int64_t)change * fabs((double)(int64_t)change);
    return NULL;
}

void curve_writer_update(struct curve_writer *writer, uint64_t time, bool force)
{
    if (!writer->in_step.count)
        return;
    note_peak(writer);
    bool notable = writer->peak > writer->highest_written + writer->highest_written / NOTABLE_PART;
    time = MAX(time, MAX(writer->last_change, writer->credit_time));
    if (step_is_due(writer, time) || notable || force)
        end_step(writer);
}
