#include "format/perf_script/perf_script_scan.h"

#include "format/text/printed_names.h"

#include <inttypes.h>

/* Lines differ by address, so there is no end to them; the hot ones soon come back. */
enum { MOST_REMEMBERED_BYTES = 32 << 20, MOST_INLINED = 1024, BATCH_LINES = 32 };

static bool is_unknown(struct span field)
{
    return span_empty(field) || span_is(field, "[unknown]");
}

static enum frame_kind kind_of(const struct perf_script_options *options,
                               const struct script_frame *frame)
{
    if (!is_unknown(frame->module))
        return printed_module_kind(frame->module);
    if (options->as_script && (frame->inlined || !span_empty(frame->module)))
        return FRAME_USER;
    return is_kernel_address(frame->address) ? FRAME_KERNEL : FRAME_USER;
}

static void append_unknown(const struct perf_script_options *options,
                           const struct script_frame *frame, struct buffer *name)
{
    struct span module = is_unknown(frame->module) ? span_of("unknown") : frame->module;
    const char *slash = span_find_last(module, '/');
    module.start = slash ? slash + 1 : module.start;
    int length = (int)span_length(module);
    if (frame->blank && options->as_script && !options->unknown_addresses)
        buffer_append_byte(name, ' ');
    else if (span_empty(frame->symbol) && is_unknown(frame->module))
        buffer_printf(name, "0x%" PRIx64, frame->address);
    else if (span_empty(frame->symbol))
        buffer_printf(name, "%.*s+0x%" PRIx64, length, module.start, frame->address);
    else if (options->unknown_addresses)
        buffer_printf(name, "[%.*s <%" PRIx64 ">]", length, module.start, frame->address);
    else
        buffer_printf(name, span_starts(module, "[") && !options->as_script ? "%.*s" : "[%.*s]",
                      length, module.start);
    buffer_append_byte(name, '\n');
}

static void append_names(const struct perf_script_options *options, struct span symbol,
                         enum frame_kind kind, struct buffer *names)
{
    for (size_t count = 0; !span_empty(symbol); count++) {
        struct span function = symbol;
        if (count < MOST_INLINED)
            function = take_inline_function(&symbol);
        else
            symbol.start = symbol.end;
        if (options->as_script)
            append_script_function(names, function, kind);
        else
            append_printed_function(names, function, kind);
        if (options->as_script && count && !span_search(function, "_[i]"))
            buffer_append_string(names, "_[i]");
        buffer_append_byte(names, '\n');
    }
}

static bool keep_text(struct perf_scanner *scanner, struct span text, struct span *copy)
{
    const char *kept =
        arena_copy_text(&scanner->texts, span_empty(text) ? "" : text.start, span_length(text));
    *copy = span_over(kept, span_length(text));
    return kept != NULL;
}

static bool add_symbol(struct perf_scanner *scanner, const struct script_frame *frame,
                       struct perf_symbol symbol)
{
    cleanup_buffer struct buffer names = {0};
    if (symbol.unnamed)
        append_unknown(scanner->options, frame, &names);
    else
        append_names(scanner->options, frame->symbol, symbol.kind, &names);
    struct span module = frame->module;
    if (is_unknown(module))
        module.end = module.start;
    else if (span_starts(module, "[kernel.kallsyms]"))
        module = span_of("[kernel]");
    return !names.failed &&
           keep_text(scanner, span_over(names.data, names.length), &symbol.names) &&
           keep_text(scanner, module, &symbol.module) && vector_push(&scanner->symbols, symbol);
}

/* Gives 0 when memory runs out. */
static uint32_t find_symbol(struct perf_scanner *scanner, const struct script_frame *frame)
{
    const struct perf_script_options *options = scanner->options;
    struct perf_symbol symbol = {
        .address = frame->address,
        .unnamed = is_unknown(frame->symbol),
        .inlined = frame->inlined,
        .has_module = frame->inlined || !span_empty(frame->module),
        .located = options->locate && !is_unknown(frame->module) && *frame->module.start != '[',
    };
    bool by_address = symbol.located || span_empty(frame->symbol) ||
                      (symbol.unnamed && options->unknown_addresses);
    struct buffer *key = &scanner->scratch;
    buffer_clear(key);
    buffer_append(key, frame->symbol.start, span_length(frame->symbol));
    buffer_append_byte(key, '\n');
    buffer_append(key, frame->module.start, span_length(frame->module));
    buffer_append(key, &frame->address, by_address ? sizeof(frame->address) : 0);
    bool traits[] = {frame->blank, by_address, frame->inlined, is_kernel_address(frame->address)};
    buffer_append(key, traits, sizeof(traits));
    struct span text = span_over(key->data, key->length);
    uint64_t hash = span_hash(text), id = text_cache_find(&scanner->symbol_keys, text, hash);
    if (id || key->failed)
        return key->failed ? 0 : (uint32_t)id;
    symbol.kind = (uint8_t)kind_of(options, frame);
    symbol.located &= symbol.kind == FRAME_USER || symbol.kind == FRAME_LIBRARY;
    if (!add_symbol(scanner, frame, symbol))
        return 0;
    text_cache_add(&scanner->symbol_keys, text, hash, scanner->symbols.count - 1);
    return (uint32_t)scanner->symbols.count - 1;
}

static bool recall(const struct perf_scanner *scanner, struct span text, uint64_t hash,
                   struct perf_frame_token *token)
{
    uint64_t known = text_cache_find(&scanner->lines, text, hash);
    *token = (struct perf_frame_token){(uint32_t)(known >> 32), (uint32_t)known};
    return known != 0;
}

static struct error *read_frame(struct perf_scanner *scanner, struct span text,
                                struct perf_frame_token *token)
{
    struct script_frame frame;
    if (script_frame_parse(text, &frame)) {
        *token = (struct perf_frame_token){find_symbol(scanner, &frame), (uint32_t)frame.address};
        TRY_ALLOC(token->symbol);
    }
    return NULL;
}

/* No frame ends in a colon, as most headers do; and each header is new, by its time. */
static bool may_be_frame(struct span line)
{
    return !span_empty(line) && line.end[-1] != ':';
}

static struct error *scan_line(struct perf_scanner *scanner, struct span line, uint64_t hash,
                               struct perf_token *token)
{
    token->kind = PERF_LINE_FRAME;
    if (may_be_frame(line) && recall(scanner, line, hash, &token->frame))
        return NULL;
    struct script_header header;
    token->kind = (uint8_t)perf_line_classify(line, &header);
    switch (token->kind) {
    case PERF_LINE_HEADER:
    case PERF_LINE_BARE_HEADER:
        TRY_ALLOC(vector_push(&scanner->headers, header));
        return read_frame(scanner, header.frame, &token->frame);
    case PERF_LINE_LONE_FRAME:
        return read_frame(scanner, header.frame, &token->frame);
    case PERF_LINE_FRAME:
        TRY(read_frame(scanner, line, &token->frame));
        /* The first frame of a chain is at any address at all; callers come again and again. */
        if (may_be_frame(line) && scanner->tokens.count && token[-1].kind != PERF_LINE_HEADER)
            text_cache_add(&scanner->lines, line, hash,
                           pack_pair(token->frame.symbol, token->frame.address));
        return NULL;
    default:
        return NULL;
    }
}

static struct error *scan_batch(struct perf_scanner *scanner, struct span *rest)
{
    TRY_ALLOC(vector_reserve(&scanner->tokens, scanner->tokens.count + BATCH_LINES));
    struct perf_token *tokens = scanner->tokens.items + scanner->tokens.count;
    struct span lines[BATCH_LINES];
    uint64_t hashes[BATCH_LINES];
    size_t count = 0;
    for (; count < BATCH_LINES && !span_empty(*rest); count++) {
        tokens[count] =
            (struct perf_token){.offset = (uint32_t)(rest->start - scanner->chunk.data)};
        lines[count] = span_take_line(rest);
        hashes[count] = may_be_frame(lines[count]) ? span_hash(lines[count]) : 0;
        text_cache_prefetch_slot(&scanner->lines, hashes[count]);
    }
    for (size_t i = 0; i < count; i++)
        text_cache_prefetch_entry(&scanner->lines, hashes[i]);
    for (size_t i = 0; i < count; i++, scanner->tokens.count++)
        TRY(scan_line(scanner, lines[i], hashes[i], &tokens[i]));
    return NULL;
}

struct error *perf_scanner_scan(struct perf_scanner *scanner)
{
    scanner->tokens.count = scanner->headers.count = 0;
    if (!scanner->symbols.count)
        TRY_ALLOC(vector_resize(&scanner->symbols, 1));
    if (scanner->lines.entries.length > MOST_REMEMBERED_BYTES)
        text_cache_deinit(&scanner->lines);
    struct span rest = span_over(scanner->chunk.data, scanner->chunk.length);
    while (!span_empty(rest))
        TRY(scan_batch(scanner, &rest));
    return NULL;
}

void perf_scanner_forget(struct perf_scanner *scanner)
{
    vector_deinit(&scanner->symbols);
    text_cache_deinit(&scanner->lines);
    text_cache_deinit(&scanner->symbol_keys);
    arena_deinit(&scanner->texts);
}

void perf_scanner_deinit(struct perf_scanner *scanner)
{
    perf_scanner_forget(scanner);
    buffer_deinit(&scanner->chunk);
    buffer_deinit(&scanner->scratch);
    vector_deinit(&scanner->tokens);
    vector_deinit(&scanner->headers);
}
