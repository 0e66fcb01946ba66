#include "format/ctf/ctf_stream.h"

#include <errno.h>
#include <sys/stat.h>

#define PACKET_MAGIC 0xc1fc1fc1U

/* An event comes from one of perf's records, which hold less than 64 KiB. */
enum { EVENT_SIZE_LIMIT = 1 << 17, WINDOW_SIZE = 2 * EVENT_SIZE_LIMIT };

/* The bytes from `offset` to at most END. `origin` counts from the packet's start. */
static struct error *look_ahead(struct ctf_stream *stream, uint64_t end, struct cursor *cursor)
{
    uint64_t window_end = stream->window_offset + stream->window_size;
    if (window_end < MIN(stream->offset + EVENT_SIZE_LIMIT, stream->size)) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pread(stream->fd, stream->window, WINDOW_SIZE, (off_t)stream->offset));
        if (count < 0)
            return error_from_errno(errno, "cannot read a CTF stream");
        stream->window_offset = stream->offset;
        stream->window_size = (size_t)count;
        window_end = stream->offset + (size_t)count;
    }
    *cursor = cursor_over(stream->window + (stream->offset - stream->window_offset),
                          MIN(window_end, end) - stream->offset);
    cursor->origin = stream->offset - stream->packet_start;
    return NULL;
}

static void align(struct cursor *cursor, uint32_t alignment)
{
    if (alignment > 1)
        cursor_skip(cursor,
                    (alignment - (cursor->origin + cursor->position) % alignment) % alignment);
}

static void decode_struct(struct cursor *cursor, const struct ctf_struct *type,
                          struct ctf_event *event)
{
    uint64_t numbers[CTF_FIELD_LIMIT];
    align(cursor, type->alignment);
    for (size_t i = 0; i < type->fields.count; i++) {
        const struct ctf_field *field = &type->fields.items[i];
        uint64_t count = field->count;
        if (field->count_field != CTF_SCALAR)
            count = MIN(numbers[field->count_field], UINT32_MAX);
        align(cursor, field->alignment);
        cursor->big_endian = field->big_endian;
        numbers[i] = 0;
        if (!field->size) {
            for (; count && !cursor->failed; count--) {
                const char *text = cursor_string(cursor);
                event->text = field->role == CTF_TEXT ? text : event->text;
            }
            continue;
        }
        struct cursor items = cursor_slice(cursor, count * field->size);
        if (field->role == CTF_CHAIN && field->size == sizeof(uint64_t))
            event->chain = items;
        numbers[i] = event->numbers[field->role] = cursor_unsigned(&items, field->size);
    }
}

static struct error *start_packet(struct ctf_stream *stream)
{
    struct ctf_event packet = {0};
    struct cursor cursor;
    stream->offset = stream->packet_start = stream->packet_end;
    TRY(look_ahead(stream, stream->size, &cursor));
    decode_struct(&cursor, &stream->metadata->packet_header, &packet);
    decode_struct(&cursor, &stream->metadata->packet_context, &packet);
    uint64_t content = packet.numbers[CTF_CONTENT_BITS] / 8;
    uint64_t size = packet.numbers[CTF_PACKET_BITS] / 8;
    stream->damaged = cursor.failed || packet.numbers[CTF_MAGIC] != PACKET_MAGIC ||
                      content < cursor.position || content > size;
    if (stream->damaged)
        return NULL;
    stream->content_end = stream->offset + content;
    stream->packet_end = stream->offset + size;
    stream->offset += cursor.position;
    stream->cpu = packet.numbers[CTF_CPU];
    return NULL;
}

static bool find_class(const struct ctf_metadata *metadata, uint64_t id, size_t *index)
{
    const struct ctf_event_class *classes = metadata->classes.items;
    /* perf numbers them in order. */
    *index = id < metadata->classes.count && classes[id].id == id ? id : 0;
    while (*index < metadata->classes.count && classes[*index].id != id)
        ++*index;
    return *index < metadata->classes.count;
}

struct error *ctf_stream_next(struct ctf_stream *stream)
{
    const struct ctf_metadata *metadata = stream->metadata;
    while (!stream->damaged && stream->offset >= stream->content_end &&
           stream->packet_end < stream->size)
        TRY(start_packet(stream));
    stream->ended = stream->damaged || stream->offset >= stream->content_end;
    if (stream->ended) {
        stream->damaged |= stream->packet_end > stream->size;
        return NULL;
    }
    struct ctf_event *event = &stream->event;
    struct cursor cursor;
    TRY(look_ahead(stream, stream->content_end, &cursor));
    *event = (struct ctf_event){.text = "", .numbers[CTF_CPU] = stream->cpu};
    decode_struct(&cursor, &metadata->event_header, event);
    bool known = find_class(metadata, event->numbers[CTF_ID], &event->class);
    if (known)
        decode_struct(&cursor, &metadata->classes.items[event->class].payload, event);
    stream->ended = stream->damaged = !known || cursor.failed || !cursor.position;
    stream->offset += stream->damaged ? 0 : cursor.position;
    return NULL;
}

struct error *ctf_stream_init(const struct ctf_metadata *metadata, int fd,
                              struct ctf_stream *stream)
{
    struct stat status;
    *stream = (struct ctf_stream){.metadata = metadata, .fd = fd, .window = malloc(WINDOW_SIZE)};
    TRY_ALLOC(stream->window);
    if (fstat(fd, &status) != 0)
        return error_from_errno(errno, "cannot read a CTF stream");
    stream->size = (uint64_t)status.st_size;
    return ctf_stream_next(stream);
}

void ctf_stream_deinit(struct ctf_stream *stream)
{
    close_pointer(&stream->fd);
    free(stream->window);
}
