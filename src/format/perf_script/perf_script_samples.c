#include "format/perf_script/perf_script_samples.h"

#include "base/input_limits.h"
#include "format/perf_data/perf_recording.h"
#include "model/eviction.h"

enum { LONGEST_TRAILER = 32 };

/* What is known of a frame of the open sample, beside its location. */
struct frame_note {
    uint32_t address;
    bool inlined;
};

struct path_step {
    uint32_t stack, location;
};

struct perf_samples {
    struct line_reader *lines;
    struct profile *profile;
    const struct perf_script_options *options;
    enum perf_headers headers;

    /* The sample that is being read. Its frames come leaf first. */
    bool open, any_inlined;
    bool frame_in_header;        /* its one frame is dropped if a call chain follows */
    struct script_header header; /* without its spans */
    struct buffer comm;
    bool java;
    size_t event;
    u32_vector locations; /* held */
    VECTOR(struct frame_note) notes;
    uint8_t previous_kind;

    /* What whole lines have been like, to judge a last one that has no newline. */
    bool had_chain, had_module, had_header;
    bool event_had_chain[LIMIT_EVENTS]; /* each event has call chains or not, as it was recorded */

    /* Void once the profile is compacted. */
    uint32_t thread;
    VECTOR(struct path_step) last_path;    /* root first */
    VECTOR(struct path_step) last_callees; /* by stack: the step that was last taken from it */
    struct map inlined_locations, source_locations;

    VECTOR(struct frame) frames;
    struct buffer name;
};

static struct error *forget_ids(void *context)
{
    struct perf_samples *self = context;
    self->thread = 0;
    self->last_path.count = self->last_callees.count = 0;
    map_deinit(&self->inlined_locations);
    map_deinit(&self->source_locations);
    return NULL;
}

struct error *perf_samples_create(struct line_reader *lines,
                                  const struct perf_script_options *options,
                                  enum perf_headers headers, struct perf_samples **result)
{
    cleanup(perf_samples_destroy_pointer) struct perf_samples *self = calloc(1, sizeof(*self));
    TRY_ALLOC(self);
    self->lines = lines;
    self->profile = lines->import->profile;
    self->options = options;
    self->headers = headers;
    TRY(profile_hold(self->profile, TABLE_LOCATIONS, &self->locations));
    TRY(profile_watch(self->profile, forget_ids, self));
    *result = TAKE(self);
    return NULL;
}

void perf_samples_destroy(struct perf_samples *samples)
{
    if (!samples)
        return;
    profile_release(samples->profile, &samples->locations);
    profile_release(samples->profile, samples);
    buffer_deinit(&samples->comm);
    vector_deinit(&samples->locations);
    vector_deinit(&samples->notes);
    vector_deinit(&samples->last_path);
    vector_deinit(&samples->last_callees);
    map_deinit(&samples->inlined_locations);
    map_deinit(&samples->source_locations);
    vector_deinit(&samples->frames);
    buffer_deinit(&samples->name);
    free(samples);
}

static uint32_t intern_span(struct perf_samples *self, struct span text)
{
    return profile_intern_text(self->profile, text.start, span_length(text));
}

static struct error *intern_symbol(struct perf_samples *self, const struct perf_symbol *symbol,
                                   uint32_t *location)
{
    self->frames.count = 0;
    for (struct span names = symbol->names; !span_empty(names);) {
        struct span name = {names.start, span_find(names, '\n')};
        names.start = name.end + 1;
        if (self->java && span_find(name, '/'))
            span_drop_start(&name, "L");
        struct frame frame = {
            .name = intern_span(self, name),
            .kind = symbol->kind,
            .flags =
                (symbol->unnamed ? FRAME_UNNAMED : 0) | (self->frames.count ? FRAME_INLINED : 0),
        };
        TRY_ALLOC(vector_push(&self->frames, frame));
    }
    struct module row = {.path = intern_span(self, symbol->module), .kind = symbol->kind};
    uint32_t module = row.path ? profile_intern_module(self->profile, &row) : 0;
    if (symbol->located) {
        /* The name stands in for the generation: two builds of a program may share a path. */
        *location = profile_intern_location(self->profile, module, symbol->address,
                                            self->frames.items[0].name);
        TRY(profile_check(self->profile));
        profile_set_frames(self->profile, *location, self->frames.items, self->frames.count,
                           NAMING_SETTLED);
    } else {
        *location =
            profile_intern_named(self->profile, module, self->frames.items, self->frames.count);
    }
    return profile_check(self->profile);
}

/* Copies a location's frames to `frames`, to be changed. */
static bool copy_frames(struct perf_samples *self, uint32_t location)
{
    const struct location *row = &self->profile->locations.items[location];
    if (!vector_resize(&self->frames, row->frame_count))
        return false;
    memcpy(self->frames.items, &self->profile->frames.items[row->first_frame],
           row->frame_count * sizeof(struct frame));
    return true;
}

/* perf gives an inlined frame no module; it is that of the frame that it lies in. */
static struct error *inline_into(struct perf_samples *self, uint32_t caller, uint32_t *location)
{
    struct profile *profile = self->profile;
    const struct location *outer = &profile->locations.items[caller];
    uint32_t module = outer->module;
    uint64_t *known = map_insert(&self->inlined_locations, pack_pair(*location, module));
    TRY_ALLOC(known);
    if (!*known) {
        TRY_ALLOC(copy_frames(self, *location));
        vector_for_each (frame, &self->frames) {
            frame->flags |= FRAME_INLINED;
            if (module && !self->options->as_script)
                frame->kind = profile->modules.items[module].kind;
        }
        *known = profile_intern_named(profile, module, self->frames.items, self->frames.count);
        TRY(profile_check(profile));
    }
    *location = (uint32_t)*known;
    return NULL;
}

/* "name:file.c:12", or "name:libc.so.6" from "libc.so.6[27249]". */
static uint32_t name_with_source(struct perf_samples *self, uint32_t name, struct span source)
{
    buffer_clear(&self->name);
    buffer_append_string(&self->name, profile_string(self->profile, name));
    size_t plain = self->name.length;
    buffer_append_byte(&self->name, ':');
    bool bracketed = false;
    for (const char *at = source.start; at < source.end; at++) {
        bracketed |= *at == '[';
        if (!bracketed)
            buffer_append_byte(&self->name, *at);
        bracketed &= *at != ']';
    }
    if (self->name.length <= plain + 1)
        return name;
    return profile_intern_text(self->profile, self->name.data, self->name.length);
}

static struct error *take_source(struct perf_samples *self, struct span line)
{
    struct script_source_line source;
    script_source_line_parse(line, &source);
    vector_last(&self->notes)->inlined |= source.inlined;
    self->any_inlined |= source.inlined;
    uint32_t *location = vector_last(&self->locations);
    const struct location row = self->profile->locations.items[*location];
    bool wanted = self->options->as_script ? self->options->source_lines : !span_empty(source.file);
    if (!wanted || row.has_address)
        return NULL;
    uint64_t key = pack_pair(*location, intern_span(self, source.text));
    uint64_t *known = map_insert(&self->source_locations, key);
    TRY_ALLOC(known);
    if (!*known) {
        TRY_ALLOC(copy_frames(self, *location));
        struct frame *frame = vector_last(&self->frames);
        frame->file = intern_span(self, source.file);
        frame->line = source.line;
        if (self->options->source_lines && (row.module || !(frame->flags & FRAME_UNNAMED)))
            frame->name = name_with_source(self, frame->name, source.text);
        *known =
            profile_intern_named(self->profile, row.module, self->frames.items, self->frames.count);
        TRY(error_first(profile_check(self->profile), buffer_check(&self->name)));
    }
    *location = (uint32_t)*known;
    return NULL;
}

static struct error *push_location(struct perf_samples *self, uint32_t location,
                                   struct frame_note note)
{
    if (self->locations.count == LIMIT_STACK_DEPTH)
        return line_too_deep(self->lines);
    TRY_ALLOC(vector_push(&self->locations, location) && vector_push(&self->notes, note));
    self->any_inlined |= note.inlined;
    return NULL;
}

static struct error *push_frame(struct perf_samples *self, struct perf_scanner *scanner,
                                struct perf_frame_token token)
{
    struct perf_symbol *symbol = &scanner->symbols.items[token.symbol];
    uint32_t *location = &symbol->locations[self->java];
    if (unlikely(!*location)) {
        TRY(intern_symbol(self, symbol, location));
        self->had_module |= symbol->has_module;
    }
    return push_location(self, *location, (struct frame_note){token.address, symbol->inlined});
}

/* Neighbouring samples share most of their path, and most callers call what they did last time. */
static struct error *intern_path(struct perf_samples *self, uint32_t *result)
{
    size_t count = self->locations.count, depth = 0;
    const uint32_t *locations = self->locations.items;
    TRY_ALLOC(vector_reserve(&self->last_path, count));
    if (self->last_callees.count < self->profile->stacks.count + count)
        TRY_ALLOC(vector_resize(&self->last_callees, self->profile->stacks.count + count));
    struct path_step *path = self->last_path.items;
    uint32_t stack = 0;
    for (size_t shared = MIN(count, self->last_path.count);
         depth < shared && path[depth].location == locations[count - 1 - depth]; depth++)
        stack = path[depth].stack;
    for (; depth < count; depth++) {
        struct path_step *step = &self->last_callees.items[stack];
        uint32_t location = locations[count - 1 - depth];
        if (step->location != location)
            *step =
                (struct path_step){profile_intern_stack(self->profile, stack, location), location};
        path[depth] = *step;
        stack = step->stack;
    }
    self->last_path.count = count;
    *result = stack;
    return NULL;
}

static uint32_t intern_thread(struct perf_samples *self)
{
    const struct script_header *header = &self->header;
    if (!self->comm.length && !(header->fields & PERF_FIELD_TID))
        return 0;
    struct thread thread = {
        .pid =
            header->fields & PERF_FIELD_PID || self->options->as_script ? header->pid : header->tid,
        .tid = header->tid,
        .name = profile_intern_text(self->profile, self->comm.data, self->comm.length),
    };
    if (thread.pid == thread.tid)
        thread.process_name = thread.name;
    return profile_intern_thread(self->profile, &thread);
}

static struct error *close_sample(struct perf_samples *self)
{
    if (!self->open)
        return NULL;
    /* perf also calls a function inlined when only its symbol has another name. */
    for (size_t i = self->any_inlined ? self->notes.count - 1 : 0; i--;) {
        const struct frame_note *note = &self->notes.items[i];
        if (note[0].inlined && note[0].address == note[1].address)
            TRY(inline_into(self, self->locations.items[i + 1], &self->locations.items[i]));
    }
    if (!self->thread)
        self->thread = intern_thread(self);
    const struct script_header *header = &self->header;
    struct sample sample = {
        .time = header->time,
        .weight = header->fields & PERF_FIELD_PERIOD ? header->period : 1,
        .thread = self->thread,
        .cpu =
            header->fields & PERF_FIELD_CPU ? (uint16_t)MIN(header->cpu, CPU_UNKNOWN) : CPU_UNKNOWN,
    };
    TRY(intern_path(self, &sample.stack));
    profile_add_sample(self->profile, self->event, &sample);
    self->open = self->any_inlined = false;
    self->locations.count = self->notes.count = 0;
    return NULL;
}

static struct error *choose_event(struct perf_samples *self, const struct script_header *header)
{
    struct profile *profile = self->profile;
    bool has_period = header->fields & PERF_FIELD_PERIOD;
    struct span name = header->event;
    if (span_empty(name))
        name = span_of(has_period ? UNIT_EVENTS : UNIT_SAMPLES);
    name.end = name.start + MIN(span_length(name), EVENT_TEXT_SIZE - 1);
    if (!profile->events.count || !span_is(name, profile->events.items[self->event].name)) {
        char text[EVENT_TEXT_SIZE];
        snprintf(text, sizeof(text), "%.*s", (int)span_length(name), name.start);
        ptrdiff_t found = profile_find_event(profile, text);
        if (found < 0)
            TRY(profile_add_event(profile, text, has_period ? perf_unit_of(text) : UNIT_SAMPLES,
                                  &self->event));
        else
            self->event = (size_t)found;
    }
    profile->events.items[self->event].flags |=
        (header->fields & PERF_FIELD_TIME ? EVENT_TIMED : 0) |
        (header->fields & PERF_FIELD_CPU ? EVENT_HAS_CPU : 0);
    return NULL;
}

static struct error *open_sample(struct perf_samples *self, const struct script_header *header)
{
    TRY(close_sample(self));
    size_t length = span_length(header->comm);
    if (header->pid != self->header.pid || header->tid != self->header.tid ||
        length != self->comm.length ||
        (length && memcmp(header->comm.start, self->comm.data, length) != 0)) {
        self->thread = 0;
        buffer_clear(&self->comm);
        buffer_append(&self->comm, header->comm.start, length);
        TRY(buffer_check(&self->comm));
        self->java = self->options->as_script && span_starts(header->comm, "java");
    }
    self->header = *header;
    self->header.comm = self->header.event = self->header.frame = (struct span){0};
    self->open = self->had_header = true;
    self->frame_in_header = false;
    return choose_event(self, header);
}

/* Whether the text's last line, which has no newline, lacks what the lines before it had. */
static bool is_cut(const struct perf_samples *self, const struct perf_scanner *scanner,
                   const struct perf_token *token, const struct script_header *header)
{
    bool lacks_chain = self->had_chain && !token->frame.symbol;
    if (header && self->had_header && (lacks_chain || header->fields != self->header.fields))
        return true;
    if (token->frame.symbol)
        return self->had_module && !scanner->symbols.items[token->frame.symbol].has_module;
    return header && self->had_module;
}

static struct error *take_frame(struct perf_samples *self, struct perf_scanner *scanner,
                                const struct perf_token *token)
{
    bool lone = token->kind == PERF_LINE_LONE_FRAME && self->headers == PERF_HEADERS_NONE;
    if (unlikely(lone || !self->open)) {
        if (self->headers != PERF_HEADERS_NONE) {
            line_skip(self->lines, perf_token_line(scanner, token));
            return NULL;
        }
        TRY(open_sample(self, &(struct script_header){0}));
    }
    if (self->frame_in_header)
        self->locations.count = self->notes.count = 0;
    self->frame_in_header = false;
    self->had_chain |= !lone;
    self->event_had_chain[self->event] |= !lone;
    return push_frame(self, scanner, token->frame);
}

static struct error *take_header(struct perf_samples *self, struct perf_scanner *scanner,
                                 const struct perf_token *token, const struct script_header *header)
{
    bool after_chain = self->open && self->locations.count && !self->frame_in_header;
    if (token->kind == PERF_LINE_BARE_HEADER &&
        (self->headers != PERF_HEADERS_BARE || after_chain)) {
        /* Further fields, such as a page size, take the place of the blank line after a chain. */
        struct span line = perf_token_line(scanner, token);
        if (!after_chain || !is_blank(*line.start) ||
            span_length(span_trim(line)) > LONGEST_TRAILER)
            line_skip(self->lines, line);
        else
            TRY(close_sample(self));
        return NULL;
    }
    TRY(open_sample(self, header));
    self->frame_in_header = token->frame.symbol != 0;
    return token->frame.symbol ? push_frame(self, scanner, token->frame) : NULL;
}

static void take_comment(struct perf_samples *self, struct span line)
{
    const char *key = span_drop_start(&line, "# os release : ") ? ATTRIBUTE_KERNEL
                      : span_drop_start(&line, "# arch : ")     ? ATTRIBUTE_ARCHITECTURE
                                                                : NULL;
    if (key)
        profile_set_attribute(self->profile, key,
                              profile_string(self->profile, intern_span(self, line)));
}

static void take_record(struct perf_samples *self, struct span line)
{
    uint64_t lost;
    if (span_search(line, "PERF_RECORD_LOST") && self->profile->events.count &&
        span_decimal(span_take_last_word(&line), &lost))
        self->profile->events.items[self->event].lost += lost;
}

static struct error *take_token(struct perf_samples *self, struct perf_scanner *scanner,
                                const struct perf_token *token, const struct script_header *header)
{
    switch (token->kind) {
    case PERF_LINE_FRAME:
    case PERF_LINE_LONE_FRAME:
        return take_frame(self, scanner, token);
    case PERF_LINE_HEADER:
    case PERF_LINE_BARE_HEADER:
        return take_header(self, scanner, token, header);
    case PERF_LINE_BLANK:
        return close_sample(self);
    case PERF_LINE_EXTRA:
        return self->headers == PERF_HEADERS_FULL ? NULL : close_sample(self);
    case PERF_LINE_COMMENT:
        take_comment(self, perf_token_line(scanner, token));
        return NULL;
    case PERF_LINE_RECORD:
        take_record(self, perf_token_line(scanner, token));
        return close_sample(self);
    case PERF_LINE_SOURCE:
        if (self->locations.count && self->previous_kind != PERF_LINE_SOURCE)
            return take_source(self, perf_token_line(scanner, token));
        break;
    default:
        break;
    }
    line_skip(self->lines, perf_token_line(scanner, token));
    return NULL;
}

struct error *perf_samples_add(struct perf_samples *samples, struct perf_scanner *scanner)
{
    bool unterminated = !span_ends(span_over(scanner->chunk.data, scanner->chunk.length), "\n");
    samples->lines->unterminated = unterminated;
    size_t headers = 0;
    vector_for_each (token, &scanner->tokens) {
        bool is_header = token->kind == PERF_LINE_HEADER || token->kind == PERF_LINE_BARE_HEADER;
        const struct script_header *header = is_header ? &scanner->headers.items[headers++] : NULL;
        samples->lines->number++;
        /* Blanks without a newline are what is left of a line's padding. */
        if (unlikely(unterminated) &&
            ((token->kind == PERF_LINE_BLANK && *scanner->chunk.data == '\t') ||
             is_cut(samples, scanner, token, header)))
            samples->profile->truncated = true;
        else
            TRY(take_token(samples, scanner, token, header));
        samples->previous_kind = token->kind;
    }
    return NULL;
}

struct error *perf_samples_finish(struct perf_samples *samples)
{
    bool cut = samples->profile->truncated || input_was_cut(samples->lines->import->input);
    if (samples->open && samples->event_had_chain[samples->event] &&
        (cut || samples->previous_kind == PERF_LINE_HEADER)) {
        /* A chain is printed leaf first, so what is missing is its root. */
        samples->profile->truncated = true;
        uint32_t marker = profile_intern_marker(samples->profile, TRUNCATED_NAME, FRAME_MARKER);
        TRY(push_location(samples, marker, (struct frame_note){0}));
    }
    return close_sample(samples);
}
