#include "format/text/printed_names.h"

#include "symbol/demangle.h"

enum { RUST_HASH_DIGITS = 16 };

static struct span file_name(struct span path)
{
    const char *slash = span_find_last(path, '/');
    return (struct span){slash ? slash + 1 : path.start, path.end};
}

/* Brackets hold the kernel and its modules, and mappings that have no file. */
static enum frame_kind bracketed_kind(struct span path)
{
    static const struct {
        const char *prefix;
        enum frame_kind kind;
    } mappings[] = {
        {"[vdso", FRAME_LIBRARY},     {"[vsyscall]", FRAME_LIBRARY}, {"[vectors]", FRAME_LIBRARY},
        {"[sigpage]", FRAME_LIBRARY}, {"[JIT", FRAME_JIT},           {"[unknown]", FRAME_USER},
        {"[anon", FRAME_USER},        {"[heap]", FRAME_USER},        {"[stack", FRAME_USER},
        {"[vvar", FRAME_USER},        {"[uprobes]", FRAME_USER},
    };
    for (size_t i = 0; i < ARRAY_SIZE(mappings); i++)
        if (span_starts(path, mappings[i].prefix))
            return mappings[i].kind;
    return FRAME_KERNEL;
}

enum frame_kind printed_module_kind(struct span path)
{
    if (span_starts(path, "["))
        return bracketed_kind(path);
    struct span name = file_name(path);
    if (span_starts(name, "vmlinux") || span_ends(name, "vmlinux") || span_ends(name, ".ko") ||
        span_search(name, ".ko.") || span_starts(path, "bpf_prog_") ||
        span_starts(path, "bpf_trampoline_"))
        return FRAME_KERNEL;
    if ((span_starts(name, "perf-") && span_ends(name, ".map")) ||
        (span_starts(name, "jitted-") && span_ends(name, ".so")))
        return FRAME_JIT;
    return span_ends(name, ".so") || span_search(name, ".so.") || span_ends(name, ".dylib")
               ? FRAME_LIBRARY
               : FRAME_USER;
}

bool is_kernel_address(uint64_t address)
{
    /* The last page holds no code, only what a failed unwind leaves behind. */
    return address >> 48 == 0xffff && address < UINT64_MAX - 4095;
}

struct span take_inline_function(struct span *symbol)
{
    struct span first = *symbol;
    symbol->start = symbol->end;
    if (!span_search(first, "->"))
        return first;
    /* In C++ and Rust, an arrow is an operator's name, or lies in brackets or between spaces. */
    size_t depth = 0;
    for (const char *at = first.start + 1; at + 2 < first.end; at++) {
        if (at[0] == '-' && at[1] == '>') {
            struct span before = {first.start, at++};
            if (depth || is_blank(at[1]) || span_ends(before, "operator"))
                continue;
            symbol->start = at + 1;
            return before;
        }
        depth += *at == '<' || *at == '(';
        depth -= depth && (*at == '>' || *at == ')');
    }
    return first;
}

static struct span before_parenthesis(struct span symbol)
{
    const char *open = span_find(symbol, '(');
    return (struct span){symbol.start, open && open > symbol.start ? open : symbol.end};
}

/* "Ljava/io/File;::exists" or "Ljava/io/File;.exists()Z" */
static bool is_java_method(struct span symbol)
{
    const char *semicolon = span_find(symbol, ';');
    return span_starts(symbol, "L") && semicolon &&
           !span_find((struct span){symbol.start, semicolon}, ':') &&
           !span_find((struct span){symbol.start, semicolon}, '[');
}

void append_printed_function(struct buffer *name, struct span symbol, enum frame_kind kind)
{
    if (is_java_method(symbol)) {
        symbol = before_parenthesis(symbol);
        symbol.start += span_find(symbol, '/') != NULL;
    } else if (kind != FRAME_JIT || span_starts(symbol, "_Z")) {
        demangle_append(name, symbol.start, span_length(symbol));
        return;
    }
    buffer_append(name, symbol.start, span_length(symbol));
}

static bool is_half_demangled_rust(struct span symbol)
{
    uint64_t hash;
    if (span_search(symbol, "$LT$") || span_search(symbol, "$u7b$"))
        return true;
    return span_length(symbol) > RUST_HASH_DIGITS &&
           span_ends((struct span){symbol.start, symbol.end - RUST_HASH_DIGITS}, "::h") &&
           span_hex((struct span){symbol.end - RUST_HASH_DIGITS, symbol.end}, &hash);
}

void append_script_function(struct buffer *name, struct span symbol, enum frame_kind kind)
{
    size_t start = name->length;
    if (is_half_demangled_rust(symbol)) {
        demangle_append(name, symbol.start, span_length(symbol));
        return;
    }
    if (kind == FRAME_JIT || is_java_method(symbol)) {
        symbol = before_parenthesis(symbol);
        buffer_append(name, symbol.start, span_length(symbol));
    } else if (span_find(symbol, '(')) {
        demangle_append(name, symbol.start, span_length(symbol));
    } else {
        buffer_append(name, symbol.start, span_length(symbol));
    }
    size_t kept = start;
    for (size_t i = start; i < name->length; i++)
        if (name->data[i] != '"' && name->data[i] != '\'')
            name->data[kept++] = name->data[i];
    name->length = kept;
}

void read_annotations(struct span name, struct frame *frame)
{
    for (;;) {
        if (span_drop_end(&name, "_[k]"))
            frame->kind = FRAME_KERNEL;
        else if (span_drop_end(&name, "_[j]"))
            frame->kind = FRAME_JIT;
        else if (span_drop_end(&name, "_[i]"))
            frame->flags |= FRAME_INLINED;
        else
            return;
    }
}

size_t count_name_words(struct span text)
{
    const char *operator_name = span_search(text, "operator");
    if (operator_name)
        text.end = operator_name + strlen("operator");
    size_t words = 1, depth = 0;
    bool has_letter = false;
    for (const char *at = text.start; at < text.end; at++) {
        has_letter |= is_letter(*at) || *at == '?' || (uint8_t)*at >= 0x80;
        if (*at == '(' || *at == '[' || *at == '<' || *at == '{')
            depth++;
        else if (*at == ')' || *at == ']' || *at == '}' || (*at == '>' && depth))
            depth -= depth > 0;
        else if (*at == '"' || (!depth && (*at == ',' || *at == '=')))
            return SIZE_MAX;
        else
            words += !depth && is_blank(*at) && at + 1 < text.end && !strchr(" \t([", at[1]);
    }
    return has_letter && (!depth || operator_name) && !span_ends(text, ":") ? words : SIZE_MAX;
}

struct span java_class_without_address(struct span name)
{
    for (const char *at = name.end; at > name.start + 1; at--) {
        if (!strchr("/.+", at[-1]))
            continue;
        if (at == name.end || !is_digit(*at))
            break;
        name.end = at - 1;
    }
    return name;
}
