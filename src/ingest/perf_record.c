#include "ingest/perf_record.h"

#include "model/event.h"

#include <elf.h>
#include <sys/sysmacros.h>

/* These are newer than the oldest kernel headers that wick builds with. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
enum {
    TYPE_CALLCHAIN_DEFERRED = 22,
    BRANCH_COUNTERS = 1 << 19,
    MISC_LOST_SAMPLES_FILTERED = 1 << 15,
};

enum { WORD = 8, BRANCH_WORDS = 3, MAP_BUILD_ID_SIZE = 20 };

/* The fields that end every record but a sample, under sample_id_all. */
#define TRAILER_FIELDS                                                                             \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |                 \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

struct perf_layout perf_layout_from_attr(const struct perf_event_attr *attr, unsigned machine)
{
    return (struct perf_layout){
        .sample_type = attr->sample_type,
        .read_format = attr->read_format,
        .branch_sample_type = attr->branch_sample_type,
        .user_register_mask = attr->sample_regs_user,
        .period = attr->freq ? 1 : attr->sample_period,
        .sample_id_all = attr->sample_id_all,
        .machine = machine,
    };
}

uint64_t perf_register_mask(unsigned machine)
{
    if (machine == EM_X86_64)
        return 0xff01ff;
    return machine == EM_AARCH64 ? (UINT64_C(1) << 33) - 1 : 0;
}

enum { REGISTER_UNUSED = -1, REGISTER_PC = -2 };

/* From perf's number of a register to DWARF's. */
static int dwarf_register(unsigned machine, int number)
{
    /* ax, bx, cx, dx, si, di, bp, sp, ip */
    static const int x86_64[] = {0, 3, 2, 1, 4, 5, 6, 7, REGISTER_PC};
    if (machine == EM_AARCH64)
        return number < 32 ? number : number == 32 ? REGISTER_PC : REGISTER_UNUSED;
    if (machine != EM_X86_64)
        return REGISTER_UNUSED;
    if (number < (int)ARRAY_SIZE(x86_64))
        return x86_64[number];
    return number >= 16 && number < 24 ? number - 8 : REGISTER_UNUSED;
}

/* The bytes that these one-word fields take up. */
static size_t size_of_fields(uint64_t fields)
{
    return WORD * (size_t)__builtin_popcountll(fields);
}

static uint64_t optional_word(struct cursor *cursor, uint64_t present)
{
    return present ? cursor_u64(cursor) : 0;
}

/* COUNT items of SIZE bytes each, whatever COUNT is. */
static struct cursor slice_items(struct cursor *cursor, uint64_t count, size_t size)
{
    return cursor_slice(cursor, count > PERF_RECORD_SIZE_MAX ? UINT64_MAX : count * size);
}

static void read_task(struct cursor *cursor, struct record *record)
{
    record->pid = cursor_u32(cursor);
    record->tid = cursor_u32(cursor);
}

static void read_cpu(struct cursor *cursor, struct record *record)
{
    uint32_t cpu = cursor_u32(cursor);
    record->cpu = (uint16_t)MIN(cpu, CPU_UNKNOWN);
    cursor_u32(cursor);
}

static size_t counter_size(uint64_t format)
{
    uint64_t fields = PERF_FORMAT_ID | PERF_READ_LOST;
    if (!(format & PERF_FORMAT_GROUP))
        fields |= PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    return WORD + size_of_fields(format & fields);
}

static size_t times_size(uint64_t format)
{
    return size_of_fields(format &
                          (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

static struct cursor read_counters(struct cursor *body, uint64_t format)
{
    uint64_t count = 1;
    if (format & PERF_FORMAT_GROUP) {
        count = cursor_u64(body);
        cursor_skip(body, times_size(format));
    }
    return slice_items(body, count, counter_size(format));
}

bool perf_record_next_counter(const struct perf_layout *layout, struct cursor *counters,
                              uint64_t *id, uint64_t *value)
{
    uint64_t format = layout->read_format;
    struct cursor counter = cursor_slice(counters, counter_size(format));
    *value = cursor_u64(&counter);
    if (!(format & PERF_FORMAT_GROUP))
        cursor_skip(&counter, times_size(format));
    *id = optional_word(&counter, format & PERF_FORMAT_ID);
    return !counter.failed;
}

void perf_record_split_chain(struct perf_record *result, size_t count, bool in_kernel)
{
    struct sample_record *sample = &result->record.sample;
    uint64_t *chain = result->chain;
    uint64_t context = in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
    size_t kernel = 0, user = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t entry = chain[i];
        if (entry >= PERF_CONTEXT_MAX) {
            context = entry;
        } else if (context == PERF_CONTEXT_USER) {
            chain[kernel + user++] = entry;
        } else if (context == PERF_CONTEXT_KERNEL && !user) {
            chain[kernel++] = entry;
        } else if (context == CONTEXT_USER_DEFERRED) {
            result->details.deferred = true;
            result->details.cookie = entry;
            break;
        }
    }
    /* A walk of frame pointers may end on the null return address of the first frame. */
    while (user > 1 && !chain[kernel + user - 1])
        user--;
    sample->kernel_chain = chain;
    sample->kernel_depth = kernel;
    sample->user_chain = chain + kernel;
    sample->user_depth = user;
}

static void read_chain(struct cursor *body, bool in_kernel, struct perf_record *result)
{
    struct cursor entries = slice_items(body, cursor_u64(body), WORD);
    size_t count = entries.size / WORD;
    for (size_t i = 0; i < count; i++)
        result->chain[i] = cursor_u64(&entries);
    perf_record_split_chain(result, count, in_kernel);
}

/* With `--call-graph lbr`, the branches are the user stack's open calls, innermost first. */
static void read_branches(struct cursor *body, uint64_t type, struct perf_record *result)
{
    uint64_t count = cursor_u64(body);
    optional_word(body, type & PERF_SAMPLE_BRANCH_HW_INDEX);
    struct cursor branches = slice_items(body, count, BRANCH_WORDS * WORD);
    if (type & BRANCH_COUNTERS)
        slice_items(body, count, WORD);
    if (!(type & PERF_SAMPLE_BRANCH_CALL_STACK) || !cursor_left(&branches))
        return;
    struct sample_record *sample = &result->record.sample;
    uint64_t *chain = result->chain + sample->kernel_depth;
    size_t depth = MIN(sample->user_depth, 1);
    while (cursor_left(&branches)) {
        uint64_t from = cursor_u64(&branches), to = cursor_u64(&branches);
        cursor_u64(&branches);
        if (!depth)
            chain[depth++] = to;
        chain[depth++] = from + 1; /* as a return address would, it lies past the call's start */
    }
    sample->user_chain = chain;
    sample->user_depth = depth;
}

/* True if the registers hold a program counter. */
static bool read_registers(struct cursor *body, const struct perf_layout *layout,
                           struct user_registers *registers)
{
    bool has_pc = false;
    *registers = (struct user_registers){0};
    for (uint64_t mask = layout->user_register_mask; mask; mask &= mask - 1) {
        uint64_t value = cursor_u64(body);
        int number = dwarf_register(layout->machine, __builtin_ctzll(mask));
        if (number == REGISTER_PC) {
            registers->pc = value;
            has_pc = true;
        } else if (number != REGISTER_UNUSED) {
            registers->values[number] = value;
            registers->valid |= 1U << number;
        }
    }
    return has_pc;
}

static void read_user_state(struct cursor *body, const struct perf_layout *layout,
                            struct perf_record *result)
{
    struct sample_record *sample = &result->record.sample;
    struct user_registers *registers = &result->registers;
    uint64_t abi = cursor_u64(body);
    if (abi == PERF_SAMPLE_REGS_ABI_NONE || !read_registers(body, layout, registers))
        return;
    unsigned sp = layout->machine == EM_X86_64 ? 7 : 31;
    if (abi == PERF_SAMPLE_REGS_ABI_64 && layout->sample_type & PERF_SAMPLE_STACK_USER &&
        registers->valid & 1U << sp) {
        uint64_t room = cursor_u64(body);
        sample->stack = cursor_bytes(body, room);
        uint64_t filled = optional_word(body, room);
        sample->stack_size = MIN(filled, room);
        sample->stack_address = registers->values[sp];
        sample->stack_cut = filled >= room;
        sample->registers = registers;
    } else if (!sample->user_depth && !result->details.deferred) {
        sample->user_chain = &registers->pc;
        sample->user_depth = 1;
    }
}

/* The fields between the user stack and this one are of no use, so it is found from the end. */
static uint64_t read_cgroup(struct cursor body, uint64_t type)
{
    if (!(type & PERF_SAMPLE_CGROUP) || type & PERF_SAMPLE_AUX)
        return 0;
    uint64_t last = PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE;
    cursor_seek(&body, body.size - size_of_fields(type & last));
    /*
     * For an exiting task, which has no stack left, some kernels write one word of 0 too many
     * before this. No cgroup has that id, so the next word, if there is room for one, is the id.
     */
    return cursor_u64(&body) ?: cursor_u64(&body);
}

static void decode_sample(const struct perf_layout *layout, struct cursor *body, unsigned mode,
                          struct perf_record *result)
{
    struct record *record = &result->record;
    struct sample_record *sample = &record->sample;
    uint64_t type = layout->sample_type;
    bool in_kernel = mode == PERF_RECORD_MISC_KERNEL;
    record->type = RECORD_SAMPLE;
    result->details.guest = mode > PERF_RECORD_MISC_USER;
    result->id = optional_word(body, type & PERF_SAMPLE_IDENTIFIER);
    uint64_t ip = optional_word(body, type & PERF_SAMPLE_IP);
    if (type & PERF_SAMPLE_TID)
        read_task(body, record);
    record->time = optional_word(body, type & PERF_SAMPLE_TIME);
    result->details.address = optional_word(body, type & PERF_SAMPLE_ADDR);
    if (type & PERF_SAMPLE_ID)
        result->id = cursor_u64(body);
    result->details.stream_id = optional_word(body, type & PERF_SAMPLE_STREAM_ID);
    if (type & PERF_SAMPLE_CPU)
        read_cpu(body, record);
    sample->weight = type & PERF_SAMPLE_PERIOD ? cursor_u64(body) : layout->period;
    if (type & PERF_SAMPLE_READ)
        result->details.counters = read_counters(body, layout->read_format);
    if (type & PERF_SAMPLE_CALLCHAIN)
        read_chain(body, in_kernel, result);
    if (type & PERF_SAMPLE_RAW) {
        result->details.raw_size = cursor_u32(body);
        result->details.raw = cursor_bytes(body, result->details.raw_size);
    }
    if (type & PERF_SAMPLE_BRANCH_STACK)
        read_branches(body, layout->branch_sample_type, result);
    if (type & PERF_SAMPLE_REGS_USER)
        read_user_state(body, layout, result);
    record->cgroup = read_cgroup(*body, type);

    bool has_frames = sample->kernel_depth || sample->user_depth || sample->registers;
    if (type & PERF_SAMPLE_IP && !has_frames && !result->details.guest &&
        !result->details.deferred) {
        result->chain[0] = ip;
        perf_record_split_chain(result, 1, in_kernel);
    }
}

static void read_file_identity(struct cursor *body, unsigned misc, struct map_record *map)
{
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        size_t size = cursor_u8(body);
        cursor_skip(body, 3);
        map->build_id = cursor_bytes(body, MAP_BUILD_ID_SIZE);
        map->build_id_size = MIN(size, MAP_BUILD_ID_SIZE);
    } else {
        uint32_t major_number = cursor_u32(body), minor_number = cursor_u32(body);
        map->device = makedev(major_number, minor_number);
        map->inode = cursor_u64(body);
        cursor_u64(body); /* the inode's generation */
    }
    cursor_u64(body); /* protection and flags */
}

static enum perf_record_kind decode_map(struct cursor *body, uint32_t type, unsigned misc,
                                        struct record *record)
{
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    record->type = RECORD_MAP;
    read_task(body, record);
    record->map.start = cursor_u64(body);
    record->map.length = cursor_u64(body);
    record->map.offset = cursor_u64(body);
    if (type == PERF_RECORD_MMAP2)
        read_file_identity(body, misc, &record->map);
    record->map.path = cursor_string(body);
    if (mode == PERF_RECORD_MISC_KERNEL)
        record->pid = RECORD_KERNEL_PID;
    bool wanted = mode <= PERF_RECORD_MISC_USER && !(misc & PERF_RECORD_MISC_MMAP_DATA);
    return wanted ? PERF_KIND_RECORD : PERF_KIND_OTHER;
}

static void decode_fork_or_exit(struct cursor *body, uint32_t type, unsigned misc,
                                struct record *record)
{
    record->type = type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
    record->pid = cursor_u32(body);
    record->fork.parent_pid = cursor_u32(body);
    record->tid = cursor_u32(body);
    record->fork.parent_tid = cursor_u32(body);
    record->fork.existing = misc & PERF_RECORD_MISC_FORK_EXEC;
}

static enum perf_record_kind decode_kernel_symbol(struct cursor *body, struct record *record)
{
    record->type = RECORD_KERNEL_SYMBOL;
    record->kernel_symbol.address = cursor_u64(body);
    record->kernel_symbol.size = cursor_u32(body);
    cursor_u16(body);
    bool removed = cursor_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    record->kernel_symbol.name = cursor_string(body);
    return removed ? PERF_KIND_OTHER : PERF_KIND_RECORD;
}

static enum perf_record_kind decode_sideband(struct cursor *body, uint32_t type, unsigned misc,
                                             struct perf_record *result)
{
    struct record *record = &result->record;
    struct perf_details *details = &result->details;
    switch (type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return decode_map(body, type, misc, record);
    case PERF_RECORD_COMM:
        record->type = RECORD_NAME;
        read_task(body, record);
        record->name.text = cursor_string(body);
        record->name.exec = misc & PERF_RECORD_MISC_COMM_EXEC;
        return PERF_KIND_RECORD;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        decode_fork_or_exit(body, type, misc, record);
        return PERF_KIND_RECORD;
    case PERF_RECORD_KSYMBOL:
        return decode_kernel_symbol(body, record);
    case PERF_RECORD_CGROUP:
        record->type = RECORD_CGROUP;
        record->new_cgroup.id = cursor_u64(body);
        record->new_cgroup.path = cursor_string(body);
        return PERF_KIND_RECORD;
    case PERF_RECORD_LOST:
        result->id = cursor_u64(body);
        details->lost = cursor_u64(body);
        details->lost_in_ring = true;
        return PERF_KIND_LOST;
    case PERF_RECORD_LOST_SAMPLES:
        details->lost = cursor_u64(body);
        return misc & MISC_LOST_SAMPLES_FILTERED ? PERF_KIND_OTHER : PERF_KIND_LOST;
    case PERF_RECORD_THROTTLE:
        record->time = cursor_u64(body);
        result->id = cursor_u64(body);
        return PERF_KIND_THROTTLE;
    case PERF_RECORD_SWITCH_CPU_WIDE:
        details->other_pid = cursor_u32(body);
        details->other_tid = cursor_u32(body);
        __attribute__((fallthrough));
    case PERF_RECORD_SWITCH:
        details->switch_out = misc & PERF_RECORD_MISC_SWITCH_OUT;
        details->preempted = misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        return PERF_KIND_SWITCH;
    case TYPE_CALLCHAIN_DEFERRED:
        details->cookie = cursor_u64(body);
        read_chain(body, false, result);
        return PERF_KIND_DEFERRED_CHAIN;
    default:
        return PERF_KIND_OTHER;
    }
}

static size_t trailer_size(const struct perf_layout *layout)
{
    return layout->sample_id_all ? size_of_fields(layout->sample_type & TRAILER_FIELDS) : 0;
}

static void read_trailer(struct cursor *trailer, uint64_t type, struct perf_record *result)
{
    if (type & PERF_SAMPLE_TID)
        read_task(trailer, &result->record);
    result->record.time = optional_word(trailer, type & PERF_SAMPLE_TIME);
    result->id = optional_word(trailer, type & PERF_SAMPLE_ID);
    optional_word(trailer, type & PERF_SAMPLE_STREAM_ID);
    if (type & PERF_SAMPLE_CPU)
        read_cpu(trailer, &result->record);
    if (type & PERF_SAMPLE_IDENTIFIER)
        result->id = cursor_u64(trailer);
}

static struct cursor record_cursor(const struct perf_layout *layout, const void *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, MIN(size, PERF_RECORD_SIZE_MAX));
    cursor.big_endian = layout->big_endian;
    return cursor;
}

bool perf_record_decode(const struct perf_layout *layout, const void *bytes, size_t size,
                        struct perf_record *result)
{
    struct cursor cursor = record_cursor(layout, bytes, size);
    uint32_t type = cursor_u32(&cursor);
    unsigned misc = cursor_u16(&cursor);
    cursor_u16(&cursor);
    memset(&result->record, 0, sizeof(result->record));
    result->record.cpu = CPU_UNKNOWN;
    result->details = (struct perf_details){0};
    result->id = 0;
    if (type == PERF_RECORD_SAMPLE) {
        result->kind = PERF_KIND_RECORD;
        decode_sample(layout, &cursor, misc & PERF_RECORD_MISC_CPUMODE_MASK, result);
        return !cursor.failed;
    }
    struct cursor body = cursor_slice(&cursor, cursor_left(&cursor) - trailer_size(layout));
    if (layout->sample_id_all)
        read_trailer(&cursor, layout->sample_type, result);
    result->kind = decode_sideband(&body, type, misc, result);
    return result->kind == PERF_KIND_OTHER || !body.failed;
}

/* The word that follows the fields BEFORE in a sample, or precedes the fields AFTER in a trailer.
 */
static uint64_t peek_field(const struct perf_layout *layout, const void *bytes, size_t size,
                           uint64_t before, uint64_t after)
{
    struct cursor cursor = record_cursor(layout, bytes, size);
    if (cursor_u32(&cursor) == PERF_RECORD_SAMPLE)
        cursor_seek(&cursor, PERF_HEADER_SIZE + size_of_fields(layout->sample_type & before));
    else if (layout->sample_id_all && size >= PERF_HEADER_SIZE + trailer_size(layout))
        cursor_seek(&cursor, size - WORD - size_of_fields(layout->sample_type & after));
    else
        return 0;
    return cursor_u64(&cursor);
}

uint64_t perf_record_id(const struct perf_layout *layout, const void *bytes, size_t size)
{
    if (layout->sample_type & PERF_SAMPLE_IDENTIFIER)
        return peek_field(layout, bytes, size, 0, 0);
    if (!(layout->sample_type & PERF_SAMPLE_ID))
        return 0;
    return peek_field(layout, bytes, size,
                      PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR,
                      PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
}

uint64_t perf_record_time(const struct perf_layout *layout, const void *bytes, size_t size)
{
    if (!(layout->sample_type & PERF_SAMPLE_TIME))
        return 0;
    return peek_field(layout, bytes, size,
                      PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID,
                      TRAILER_FIELDS & ~(uint64_t)(PERF_SAMPLE_TID | PERF_SAMPLE_TIME));
}
