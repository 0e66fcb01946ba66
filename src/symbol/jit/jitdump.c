#include "symbol/jit/jitdump.h"

#include "base/cursor.h"

enum {
    MAGIC = 0x4a695444,
    HEADER_SIZE = 40,
    PREFIX_SIZE = 16,
    FLAG_COUNTER_TIMES = 1,
    FIELDS_MAX = 48,
    UNWINDING_RECORD_MAX = 256 << 10,
};

enum { RECORD_CODE_LOAD = 0, RECORD_CODE_MOVE = 1, RECORD_UNWINDING = 4 };

static uint64_t read_header(struct jitdump_state *state, struct cursor header)
{
    if (cursor_left(&header) < HEADER_SIZE)
        return 0;
    uint32_t magic = cursor_u32(&header);
    state->big_endian = header.big_endian = magic != MAGIC;
    cursor_skip(&header, 4); /* the version */
    uint32_t size = cursor_u32(&header);
    cursor_skip(&header, 4 + 4 + 4); /* the machine, padding and the process */
    state->header_timestamp = cursor_u64(&header);
    state->has_counter_times = cursor_u64(&header) & FLAG_COUNTER_TIMES;
    state->started = true;
    state->damaged = size < HEADER_SIZE || (state->big_endian && magic != __builtin_bswap32(MAGIC));
    return size;
}

static void read_load(struct jitdump_state *state, struct jit_time time, struct cursor body,
                      struct jit_map *map)
{
    cursor_skip(&body, 4 + 4 + 8); /* the process, the thread, and the address once more */
    struct jit_code code = {.start = cursor_u64(&body), .time = time};
    code.size = cursor_u64(&body);
    code.unwinding = state->next_unwinding;
    state->next_unwinding = (struct jit_unwinding){0};
    cursor_skip(&body, 8); /* its number */
    if (cursor_left(&body))
        jit_map_add_named(map, code, (const char *)body.data + body.position, cursor_left(&body));
}

static void read_move(struct jit_time time, struct cursor body, struct jit_map *map)
{
    cursor_skip(&body, 4 + 4 + 8);
    const struct jit_code *old = jit_map_find(map, cursor_u64(&body), time.likely).code;
    if (!old)
        return;
    struct jit_code code = *old;
    code.time = time;
    code.start = cursor_u64(&body);
    code.size = cursor_u64(&body);
    if (!body.failed)
        jit_map_add(map, code);
}

/* The data is an .eh_frame, and then its header, which tells nothing more. */
static void read_unwinding(struct jitdump_state *state, struct cursor body, struct jit_map *map)
{
    uint64_t size = cursor_u64(&body), header_size = cursor_u64(&body);
    cursor_skip(&body, 8); /* how much of it is in the process's memory */
    const uint8_t *bytes = header_size < size ? cursor_bytes(&body, size - header_size) : NULL;
    state->next_unwinding =
        bytes ? jit_map_keep_unwinding(map, bytes, size - header_size) : (struct jit_unwinding){0};
}

uint64_t jitdump_read(struct jitdump_state *state, struct jit_clock *clock, const void *bytes,
                      size_t size, struct jit_map *map)
{
    uint64_t position = state->started ? 0 : read_header(state, cursor_over(bytes, size));
    jit_clock_calibrate(clock);
    while (state->started && !state->damaged && position + PREFIX_SIZE <= size) {
        struct cursor record = cursor_over((const char *)bytes + position, size - position);
        record.big_endian = state->big_endian;
        uint32_t type = cursor_u32(&record), length = cursor_u32(&record);
        uint64_t timestamp = cursor_u64(&record);
        if ((state->damaged = length < PREFIX_SIZE))
            break;
        uint32_t most = type == RECORD_UNWINDING ? UNWINDING_RECORD_MAX : FIELDS_MAX + JIT_NAME_MAX;
        struct cursor body = cursor_slice(&record, MIN(length - PREFIX_SIZE, most));
        if (record.failed)
            break;
        position += length;
        if (type == RECORD_CODE_LOAD && !state->has_records) {
            state->has_records = true;
            jit_clock_decide(clock, state->has_counter_times, state->header_timestamp, timestamp);
        }
        if (type == RECORD_CODE_LOAD)
            read_load(state, jit_clock_convert(clock, timestamp), body, map);
        else if (type == RECORD_CODE_MOVE)
            read_move(jit_clock_convert(clock, timestamp), body, map);
        else if (type == RECORD_UNWINDING)
            read_unwinding(state, body, map);
    }
    return position;
}
