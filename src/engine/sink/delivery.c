#include "engine/sink/delivery.h"

#include "model/copy.h"

#include <inttypes.h>

struct error *delivery_add_sink(struct delivery *delivery, const struct sink_options *options)
{
    TRY_ALLOC(vector_reserve(&delivery->sinks, delivery->sinks.count + 1));
    TRY(sink_start(options, &delivery->sinks.items[delivery->sinks.count]));
    delivery->sinks.count++;
    delivery->forms |= options->forms;
    return NULL;
}

struct error *delivery_finish(struct delivery *delivery)
{
    struct error *error = NULL;
    vector_for_each (sink, &delivery->sinks)
        error = error_first(error, sink_finish(*sink));
    vector_deinit(&delivery->sinks);
    wick_writer_destroy(TAKE(delivery->writer));
    output_deinit(&delivery->encoded);
    return error;
}

bool delivery_is_full(const struct delivery *delivery, size_t limit)
{
    vector_for_each (sink, &delivery->sinks)
        if (sink_is_full(*sink, limit))
            return true;
    return false;
}

bool delivery_has_failed(const struct delivery *delivery)
{
    vector_for_each (sink, &delivery->sinks)
        if (sink_has_failed(*sink))
            return true;
    return false;
}

static void set_date(struct profile *profile, const char *key, uint64_t date)
{
    char text[24];
    snprintf(text, sizeof(text), "%" PRIu64, date);
    profile_set_attribute(profile, key, text);
}

/* Dates PROFILE by TIME, which may be later than the interval's start if old samples expired. */
static void date_from(const struct delivery *delivery, struct profile *profile, uint64_t time)
{
    uint64_t first = profile_recording_date(profile);
    uint64_t date = delivery->start_date + (time - delivery->start_time);
    if (date != first)
        set_date(profile, ATTRIBUTE_RECORDING_STARTED, first);
    set_date(profile, ATTRIBUTE_STARTED, date);
}

void delivery_begin_interval(struct delivery *delivery, struct profile *profile, uint64_t date,
                             bool numbered)
{
    delivery->serial = numbered ? ++delivery->last_serial : 0;
    delivery->start_time = profile->start_time;
    delivery->start_date = date;
    date_from(delivery, profile, profile->start_time);
}

static struct error *push_to_all(const struct delivery *delivery, struct interval *interval)
{
    vector_for_each (sink, &delivery->sinks)
        TRY(sink_push(*sink, interval));
    return NULL;
}

static struct error *encode(struct delivery *delivery, const struct profile *profile,
                            struct interval *piece)
{
    struct buffer *encoded = &delivery->encoded.buffer;
    if (!delivery->writer) {
        delivery->encoded.fd = -1;
        TRY(wick_writer_create(&delivery->encoded, &delivery->writer));
    }
    /* The stream still has the samples that a live view has let expire. */
    struct profile streamed = *profile;
    streamed.start_time = delivery->start_time;
    TRY(wick_writer_update(delivery->writer, &streamed));
    if (piece->form == INTERVAL_LAST_PIECE) {
        TRY(wick_writer_end(delivery->writer));
        wick_writer_destroy(TAKE(delivery->writer));
    }
    buffer_append(&piece->stream, encoded->data, encoded->length);
    buffer_clear(encoded);
    return error_first(buffer_check(encoded), buffer_check(&piece->stream));
}

struct error *delivery_send_piece(struct delivery *delivery, struct profile *profile,
                                  enum interval_form form)
{
    vector_for_each (event, &profile->events)
        event->barrier = event->count;
    if (!(delivery->forms & form))
        return NULL;
    date_from(delivery, profile, delivery->start_time);
    cleanup(interval_destroy_pointer) struct interval *piece =
        interval_create(form, delivery->serial);
    TRY_ALLOC(piece);
    TRY(encode(delivery, profile, piece));
    return push_to_all(delivery, piece);
}

struct error *delivery_send_profile(struct delivery *delivery, struct profile *profile,
                                    enum interval_form form, bool finished)
{
    date_from(delivery, profile, profile->start_time);
    if (!(delivery->forms & form))
        return NULL;
    cleanup(interval_destroy_pointer) struct interval *interval =
        interval_create(form, form == INTERVAL_COPY ? ++delivery->last_serial : delivery->serial);
    TRY_ALLOC(interval);
    if (!finished)
        TRY(profile_snapshot(profile, &interval->snapshot));
    interval->profile = interval->snapshot ?: profile;
    return push_to_all(delivery, interval);
}
