#include "annotate/annotation.h"

#include "annotate/text/disassembler.h"

#include <inttypes.h>

enum { MOST_PIECES = 256, MOST_SOURCES = 1024 };

typedef VECTOR(struct function_code *) code_vector;

struct maker {
    struct annotation *annotation;
    const struct profile *profile;
    const struct annotation_request *request;
    struct weigher weigher;
    struct function_key key;
    struct function_weights weights;
    code_vector pieces;
    struct source_frames found;
    struct buffer text;
    size_t unknown_instructions;
};

static void drop_pieces(struct maker *maker)
{
    vector_for_each (piece, &maker->pieces)
        function_code_destroy(*piece);
    vector_deinit(&maker->pieces);
}

static void maker_deinit(struct maker *maker)
{
    drop_pieces(maker);
    weigher_deinit(&maker->weigher);
    vector_deinit(&maker->weights.locations);
    source_frames_deinit(&maker->found);
    buffer_deinit(&maker->text);
}

static const char *keep(struct annotation *annotation, const char *text)
{
    const char *copy = arena_copy_string(&annotation->arena, text);
    annotation->out_of_memory |= !copy;
    return copy ?: "";
}

printf_like(2, 3) static void add_note(struct maker *maker, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_clear(&maker->text);
    buffer_vprintf(&maker->text, format, arguments);
    va_end(arguments);
    const char *note = keep(maker->annotation, buffer_string(&maker->text));
    maker->annotation->out_of_memory |= !vector_push(&maker->annotation->notes, note);
}

static const struct location *location_of(const struct maker *maker,
                                          const struct location_weight *weight)
{
    return &maker->profile->locations.items[weight->location];
}

/* The piece that holds a location's address, or NULL. */
static const struct function_code *find_piece(const struct maker *maker, uint64_t address)
{
    vector_for_each (piece, &maker->pieces)
        if (address - (*piece)->start < (*piece)->size)
            return *piece;
    return NULL;
}

static struct error *add_piece(struct maker *maker, uint64_t address)
{
    cleanup(function_code_destroy_pointer) struct function_code *code = NULL;
    if (maker->pieces.count < MOST_PIECES && !find_piece(maker, address))
        TRY(build_files_code(&maker->annotation->files, maker->profile, address, &code));
    TRY_ALLOC(!code || vector_push(&maker->pieces, code));
    (void)TAKE(code);
    return NULL;
}

/* The request has an ELF address, and locations mostly count in file offsets. */
static struct error *add_requested_piece(struct maker *maker)
{
    const struct annotation_request *request = maker->request;
    const struct build_files *files = &maker->annotation->files;
    uint64_t offset = request->address, left;
    vector_for_each (code, &maker->profile->code.functions)
        if ((*code)->build == request->build && request->address - (*code)->address < (*code)->size)
            return add_piece(maker, (*code)->start + (request->address - (*code)->address));
    if (files->file.object &&
        (files->module.virtual_addresses ||
         elf_address_to_offset(files->file.object, request->address, &offset, &left)))
        return add_piece(maker, offset);
    return NULL;
}

static int compare_pieces(const void *a, const void *b)
{
    return COMPARE((*(struct function_code *const *)a)->address,
                   (*(struct function_code *const *)b)->address);
}

static struct error *find_pieces(struct maker *maker)
{
    if (maker->request->build && maker->request->build == maker->annotation->build)
        TRY(add_requested_piece(maker));
    vector_for_each (weight, &maker->weights.locations)
        if (location_of(maker, weight)->has_address)
            TRY(add_piece(maker, location_of(maker, weight)->address));
    vector_sort(&maker->pieces, compare_pieces);
    return NULL;
}

/* KNOWN is an origin that was made before, which the new one often equals in part or in whole. */
static const struct origin *add_origin(struct annotation *annotation, struct origin origin,
                                       const struct origin *known)
{
    for (; known; known = known->outer) {
        if (known->outer != origin.outer || !string_equal(known->file, origin.file) ||
            !string_equal(known->function, origin.function))
            continue;
        if (known->line == origin.line)
            return known;
        break;
    }
    struct origin *copy = arena_allocate(&annotation->arena, sizeof(*copy));
    annotation->out_of_memory |= !copy;
    if (copy)
        *copy = (struct origin){known ? known->file : keep(annotation, origin.file), origin.line,
                                known ? known->function : keep(annotation, origin.function),
                                origin.outer};
    return copy;
}

static const struct origin *origin_in_binary(struct maker *maker, uint64_t address,
                                             const struct origin *known)
{
    struct source_frames *found = &maker->found;
    const struct origin *origin = NULL;
    source_frames_clear(found);
    build_files_frames(&maker->annotation->files, address, found);
    for (size_t i = 0; i < found->frames.count && !(i && maker->request->no_inline); i++) {
        const struct source_frame *frame = &found->frames.items[i];
        const char *name = i ? source_frames_text(found, frame->name) : maker->annotation->function;
        origin = add_origin(
            maker->annotation,
            (struct origin){source_frames_text(found, frame->file), frame->line, name, origin},
            known);
    }
    return origin;
}

/* From the frame of the annotated function inwards. NULL if the profile has no line for it. */
static const struct origin *origin_in_profile(struct maker *maker, const struct location *location)
{
    const struct profile *profile = maker->profile;
    const struct frame *frame = &profile->frames.items[location->first_frame];
    const struct frame *end = frame + location->frame_count;
    if (maker->key.by_any_frame)
        frame = location_frame_named(profile, location, maker->key.name);
    const struct origin *origin = NULL;
    for (; frame < end && !(origin && maker->request->no_inline); frame++)
        origin = add_origin(maker->annotation,
                            (struct origin){profile_string(profile, frame->file), frame->line,
                                            profile_string(profile, frame->name), origin},
                            NULL);
    return origin && (origin->line || origin->outer) ? origin : NULL;
}

static const char *append_target(struct maker *maker, const struct function_code *code,
                                 const struct instruction *instruction)
{
    bool is_direct = instruction_has_target(instruction);
    uint64_t address = is_direct ? instruction->target : instruction->reference;
    const char *name = instruction->flow != FLOW_NEXT ? function_code_target(code, address) : NULL;
    if (!is_direct && address && strstr(buffer_string(&maker->text), "(%rip)"))
        buffer_printf(&maker->text, "  # %" PRIx64, address);
    if (name)
        buffer_printf(&maker->text, " <%s>", name);
    else if (is_direct && address - code->address < code->size)
        buffer_printf(&maker->text, " <+0x%" PRIx64 ">", address - code->address);
    return name ? keep(maker->annotation, name) : NULL;
}

static struct error *list_piece(struct maker *maker, const struct function_code *code)
{
    struct annotation *annotation = maker->annotation;
    cleanup(disassembler_destroy_pointer) struct disassembler *disassembler = NULL;
    TRY(disassembler_create(code->machine, &disassembler));
    const struct annotated_instruction *last =
        annotation->instructions.count ? vector_last(&annotation->instructions) : NULL;
    uint64_t listed = last ? last->address + last->length : 0;
    const struct origin *origin = NULL;
    struct instruction instruction;
    /* One symbol may lie within another. */
    for (size_t first = listed - MIN(listed, code->address), at = first; at < code->size;
         at += instruction.length) {
        uint64_t address = code->address + at;
        buffer_clear(&maker->text);
        maker->unknown_instructions += !disassemble(disassembler, code->bytes + at, code->size - at,
                                                    address, &instruction, &maker->text);
        const char *name = append_target(maker, code, &instruction);
        origin = origin_in_binary(maker, address, origin);
        annotation->has_all_lines |= origin != NULL;
        struct annotated_instruction row = {
            .address = address,
            .length = instruction.length,
            .text = keep(annotation, buffer_string(&maker->text)),
            .origin = origin,
            .flow = instruction.flow,
            .is_system_call = instruction.is_system_call,
            .target = instruction_has_target(&instruction) ? instruction.target : 0,
            .target_name = name,
            .starts_piece = at == first};
        TRY_ALLOC(vector_push(&annotation->instructions, row));
    }
    return NULL;
}

static int compare_to_instruction(const void *key, const void *item)
{
    const struct annotated_instruction *instruction = item;
    uint64_t address = *(const uint64_t *)key;
    return address < instruction->address ? -1
                                          : address - instruction->address >= instruction->length;
}

struct annotated_instruction *annotation_instruction_at(const struct annotation *annotation,
                                                        uint64_t address)
{
    if (!annotation->instructions.count)
        return NULL;
    return bsearch(&address, annotation->instructions.items, annotation->instructions.count,
                   sizeof(struct annotated_instruction), compare_to_instruction);
}

static struct error *add_line(struct annotation *annotation, const struct origin *origin,
                              uint64_t self, uint64_t calls)
{
    if (origin && origin->line)
        TRY_ALLOC(vector_push(
            &annotation->lines,
            (struct annotated_line){origin->file, origin->line, origin->function, self, calls}));
    return NULL;
}

static void add_weight(struct maker *maker, struct annotated_instruction *instruction,
                       const struct location_weight *weight)
{
    const struct profile *profile = maker->profile;
    const struct location *callee = &profile->locations.items[weight->callee];
    const struct frame *frame = &profile->frames.items[callee->first_frame];
    if (callee->frame_count && frame_kind_is_code(frame->kind) &&
        weight->calls > instruction->calls) {
        instruction->callee = keep(maker->annotation, profile_string(profile, frame->name));
        instruction->callee_module =
            keep(maker->annotation, profile_module_name(profile, callee->module));
    }
    instruction->self += weight->self;
    instruction->calls += weight->calls;
    if (!instruction->origin)
        instruction->origin = origin_in_profile(maker, location_of(maker, weight));
}

/* While the kernel works, the program's counter is already past the system call. */
static void place_weight(struct maker *maker, struct annotated_instruction *instruction,
                         struct location_weight weight)
{
    const struct profile *profile = maker->profile;
    const struct location *callee = &profile->locations.items[weight.callee];
    uint8_t kind = profile->frames.items[callee->first_frame].kind;
    if (!instruction->starts_piece && instruction[-1].is_system_call &&
        (kind == FRAME_KERNEL || kind == FRAME_WAIT)) {
        add_weight(maker, instruction - 1,
                   &(struct location_weight){weight.location, 0, weight.calls, weight.callee});
        weight.calls = 0;
    }
    add_weight(maker, instruction, &weight);
}

static struct error *list_code(struct maker *maker)
{
    struct annotation *annotation = maker->annotation;
    uint64_t unplaced = 0;
    vector_for_each (piece, &maker->pieces)
        TRY(list_piece(maker, *piece));
    vector_for_each (weight, &maker->weights.locations) {
        const struct location *location = location_of(maker, weight);
        const struct function_code *piece =
            location->has_address ? find_piece(maker, location->address) : NULL;
        struct annotated_instruction *instruction =
            piece ? annotation_instruction_at(annotation,
                                              piece->address + (location->address - piece->start))
                  : NULL;
        if (instruction)
            place_weight(maker, instruction, *weight);
        else
            unplaced += weight->self;
    }
    vector_for_each (instruction, &annotation->instructions)
        TRY(add_line(annotation, instruction->origin, instruction->self, instruction->calls));
    if (unplaced)
        add_note(maker, "%s of its self weight is in code that is not at hand",
                 format_share((double)unplaced, (double)annotation->self).text);
    if (maker->unknown_instructions)
        add_note(maker, "wick has no name for %zu of its instructions, and shows their bytes",
                 maker->unknown_instructions);
    if (!annotation->has_all_lines && annotation->lines.count)
        add_note(maker, "this build's debug information is not at hand, so only the sampled "
                        "instructions have lines");
    return NULL;
}

static int compare_instructions(const void *a, const void *b)
{
    return COMPARE(((const struct annotated_instruction *)a)->address,
                   ((const struct annotated_instruction *)b)->address);
}

static struct error *list_without_code(struct maker *maker)
{
    struct annotation *annotation = maker->annotation;
    const struct error *failure = annotation->files.failure;
    bool is_script = false;
    vector_for_each (weight, &maker->weights.locations) {
        const struct location *location = location_of(maker, weight);
        struct annotated_instruction row = {.address = location->address, .length = 1, .text = ""};
        add_weight(maker, &row, weight);
        TRY(add_line(annotation, row.origin, row.self, row.calls));
        TRY_ALLOC(!location->has_address || vector_push(&annotation->instructions, row));
        is_script |= maker->profile->frames.items[location->first_frame].flags & FRAME_SCRIPT;
    }
    vector_sort(&annotation->instructions, compare_instructions);
    if (annotation->instructions.count || !maker->weights.locations.count)
        add_note(maker, "its instructions can't be shown: %s",
                 failure ? failure->message
                         : "its file has no code for it that wick can tell from the rest");
    else if (!is_script || !annotation->lines.count)
        add_note(maker, "this profile (%s) has no addresses%s for it, so no instructions are shown",
                 maker->profile->format, annotation->lines.count ? "" : " or lines");
    return NULL;
}

static int compare_lines(const void *first, const void *second)
{
    const struct annotated_line *a = first, *b = second;
    return strcmp(a->file, b->file) ?: COMPARE(a->line, b->line);
}

static void join_lines(struct annotation *annotation)
{
    struct annotated_line *lines = annotation->lines.items;
    size_t kept = 0;
    vector_sort(&annotation->lines, compare_lines);
    vector_for_each (line, &annotation->lines) {
        if (!kept || compare_lines(&lines[kept - 1], line)) {
            lines[kept++] = *line;
        } else {
            lines[kept - 1].self += line->self;
            lines[kept - 1].calls += line->calls;
        }
    }
    annotation->lines.count = kept;
}

const struct annotated_line *annotation_line(const struct annotation *annotation, const char *file,
                                             uint32_t line)
{
    if (!annotation->lines.count)
        return NULL;
    return bsearch(&(struct annotated_line){file, line}, annotation->lines.items,
                   annotation->lines.count, sizeof(struct annotated_line), compare_lines);
}

/* Missing files share one note, since a function may be made of many. */
static struct error *load_sources(struct maker *maker)
{
    struct annotation *annotation = maker->annotation;
    size_t missing = 0;
    const char *first_missing = NULL;
    vector_for_each (line, &annotation->lines) {
        if (!*line->file || annotation->files.sources.count == MOST_SOURCES ||
            (line > annotation->lines.items && string_equal(line[-1].file, line->file)))
            continue;
        const struct checked_source *source =
            build_files_source(&annotation->files, maker->profile, line->file);
        TRY_ALLOC(source);
        if (!source->file.path && !missing++)
            first_missing = source->remark;
        else if (source->file.path && source->remark)
            add_note(maker, "%s is %s: %s", line->file,
                     source->is_shown ? "shown as it is now" : "not shown", source->remark);
    }
    if (missing > 1)
        add_note(maker, "%s; nor can %zu more of its source files be read", first_missing,
                 missing - 1);
    else if (missing)
        add_note(maker, "%s", first_missing);
    return NULL;
}

const struct source_file *annotation_source(const struct annotation *annotation, const char *file)
{
    vector_for_each (source, &annotation->files.sources)
        if ((*source)->is_shown && string_equal((*source)->file.named.data, file))
            return &(*source)->file;
    return NULL;
}

/* A function that was called but never sampled is known only by its module and address. */
static struct error *choose_function(struct maker *maker)
{
    const struct annotation_request *request = maker->request;
    const struct profile *profile = maker->profile;
    TRY(weigher_find_holder(&maker->weigher, request->name, request->module, request->prefers_own,
                            &maker->key));
    const char *name = profile_string(profile, maker->key.name);
    for (uint32_t id = 1; request->build && id < profile->modules.count; id++) {
        if (module_build(&profile->modules.items[id]) != request->build)
            continue;
        name = request->name;
        maker->key =
            (struct function_key){string_table_find(&profile->strings, name, strlen(name)), id};
    }
    maker->annotation->function = *name ? keep(maker->annotation, name) : NULL;
    return NULL;
}

static struct error *weigh(struct maker *maker)
{
    if (maker->key.name)
        TRY(weigher_weigh(&maker->weigher, maker->key, &maker->weights));
    maker->annotation->self = maker->weights.self;
    maker->annotation->total = maker->weights.total;
    return NULL;
}

static struct error *make(struct maker *maker)
{
    struct annotation *annotation = maker->annotation;
    const struct profile *profile = maker->profile;
    const struct module *module = &profile->modules.items[maker->key.module];
    uint32_t asked_id = maker->request->name ? find_frame_name(profile, maker->request->name) : 0;
    const char *asked = asked_id ? profile_string(profile, asked_id) : NULL;
    annotation->module = keep(annotation, module->kind == FRAME_KERNEL
                                              ? "[kernel]"
                                              : profile_module_name(profile, maker->key.module));
    annotation->build = module_build(module);
    TRY(weigh(maker));
    TRY(build_files_open(&annotation->files, profile, maker->key.module, maker->request->symbols));
    TRY(find_pieces(maker));
    annotation->has_code = maker->pieces.count > 0;
    if (asked && !string_equal(asked, annotation->function) && annotation->has_code) {
        annotation->inlined = keep(annotation, asked);
        add_note(maker, "%s is inlined; most of its weight lies in this function", asked);
    } else if (asked && !string_equal(asked, annotation->function)) {
        /* With no code to hold it, an inlined function is as good as any. */
        annotation->function = keep(annotation, asked);
        maker->key.name = asked_id;
        maker->key.by_any_frame = true;
        TRY(weigh(maker));
    }
    TRY(annotation->has_code ? list_code(maker) : list_without_code(maker));
    join_lines(annotation);
    return load_sources(maker);
}

static void clear(struct annotation *annotation)
{
    vector_deinit(&annotation->instructions);
    vector_deinit(&annotation->lines);
    vector_deinit(&annotation->notes);
    arena_deinit(&annotation->arena);
    *annotation = (struct annotation){.files = annotation->files};
}

struct error *annotation_make(struct annotation *annotation, const struct view *view,
                              const struct annotation_request *request)
{
    cleanup(maker_deinit) struct maker maker = {annotation, view->profile, request};
    clear(annotation);
    TRY(weigher_init(&maker.weigher, view));
    TRY(choose_function(&maker));
    struct error *error = annotation->function ? make(&maker) : NULL;
    if (!error && (annotation->out_of_memory || maker.text.failed || maker.found.text.failed))
        error = error_no_memory();
    if (error)
        clear(annotation);
    return error;
}

void annotation_deinit(struct annotation *annotation)
{
    clear(annotation);
    build_files_deinit(&annotation->files);
}
