#include "symbol/demangle.h"

#include "base/text.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

enum {
    /* libiberty's use of the stack grows with the symbol. A longer one stays mangled. */
    MANGLED_MAX = 4096,
    /* Back references let a short symbol stand for a name of any length. */
    DEMANGLED_MAX = 1 << 16,
    RUST_HASH_DIGITS = 16,
};

struct span {
    const char *text;
    size_t length;
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_hex(char c)
{
    return is_digit(c) || (c >= 'a' && c <= 'f');
}

static bool is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static bool is_word(char c)
{
    return is_digit(c) || is_upper(c) || (c >= 'a' && c <= 'z') || c == '_';
}

static bool begins(struct span span, const char *prefix)
{
    size_t length = strlen(prefix);
    return span.length >= length && memcmp(span.text, prefix, length) == 0;
}

static const char *find(struct span span, const char *text)
{
    return memmem(span.text, span.length, text, strlen(text));
}

static bool drop_suffix(struct span *span, const char *suffix)
{
    size_t length = strlen(suffix);
    if (span->length <= length || memcmp(span->text + span->length - length, suffix, length) != 0)
        return false;
    span->length -= length;
    return true;
}

/* "@@GLIBC_2.2.5" and "@GLIBC_2.2.5", but not the "@" of a package's path. */
static void drop_version(struct span *span)
{
    size_t start = span->length;
    bool numbered = false;
    while (start && (is_word(span->text[start - 1]) || span->text[start - 1] == '.')) {
        start--;
        numbered |= is_digit(span->text[start]) || span->text[start] == '_';
    }
    struct span before = {span->text, start};
    if (start < span->length &&
        (drop_suffix(&before, "@@") ||
         (numbered && is_upper(span->text[start]) && drop_suffix(&before, "@"))))
        *span = before;
}

/* ThinLTO's ".llvm.1234" is a hash of the object file, and so differs between builds. */
static void drop_llvm_hash(struct span *span)
{
    struct span before = *span;
    while (before.length && is_digit(before.text[before.length - 1]))
        before.length--;
    if (before.length < span->length && drop_suffix(&before, ".llvm."))
        *span = before;
}

static bool drop_rust_hash(struct span *span)
{
    if (span->length <= RUST_HASH_DIGITS)
        return false;
    struct span before = {span->text, span->length - RUST_HASH_DIGITS};
    for (size_t i = before.length; i < span->length; i++)
        if (!is_hex(span->text[i]))
            return false;
    if (!drop_suffix(&before, "::h"))
        return false;
    *span = before;
    return true;
}

/* Decodes the "$LT$" or "$u20$" that starts REST and gives its length, or 0. */
static size_t decode_rust_escape(struct span rest, uint32_t *character)
{
    static const struct {
        const char *escape;
        uint8_t character;
    } named[] = {{"$LT$", '<'}, {"$GT$", '>'}, {"$LP$", '('}, {"$RP$", ')'},
                 {"$RF$", '&'}, {"$BP$", '*'}, {"$SP$", '@'}, {"$C$", ','}};
    for (size_t i = 0; i < ARRAY_SIZE(named); i++) {
        if (begins(rest, named[i].escape)) {
            *character = named[i].character;
            return strlen(named[i].escape);
        }
    }
    if (!begins(rest, "$u"))
        return 0;
    size_t end = 2;
    for (*character = 0; end < MIN(rest.length, 7) && is_hex(rest.text[end]); end++) {
        char digit = rest.text[end];
        *character = *character * 16 + (uint32_t)(is_digit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return *character >= ' ' && end < rest.length && rest.text[end] == '$' ? end + 1 : 0;
}

static void append_rust_unescaped(struct buffer *name, struct span span)
{
    for (size_t i = 0; i < span.length;) {
        struct span rest = {span.text + i, span.length - i};
        uint32_t character;
        size_t escape = rest.text[0] == '$' ? decode_rust_escape(rest, &character) : 0;
        if (escape) {
            text_append_character(name, character);
            i += escape;
        } else if (begins(rest, "..")) {
            buffer_append_string(name, "::");
            i += 2;
        } else {
            /* A component that would start with an escape is given a leading underscore. */
            if (!begins(rest, "_$") || (i && span.text[i - 1] != ':'))
                buffer_append_byte(name, rest.text[0]);
            i++;
        }
    }
}

static void drop_qualifiers(struct span *span)
{
    const char *clone = find(*span, " [clone ");
    if (clone)
        span->length = (size_t)(clone - span->text);
    while (drop_suffix(span, " const") || drop_suffix(span, " volatile") ||
           drop_suffix(span, " &&") || drop_suffix(span, " &") || drop_suffix(span, " noexcept"))
        continue;
}

/* The position of the last "(" that nothing before END closes, or 0. */
static size_t find_opening(const char *text, size_t end)
{
    size_t depth = 0;
    while (end--) {
        if (text[end] == ')')
            depth++;
        else if (text[end] == '(' && depth-- == 0)
            return end;
    }
    return 0;
}

static bool is_call_operator(struct span span, size_t opening)
{
    size_t length = strlen("operator");
    return span.length == opening + 2 && opening >= length &&
           memcmp(span.text + opening - length, "operator", length) == 0 &&
           (opening == length || !is_word(span.text[opening - length - 1]));
}

static struct span without_parameters(struct span span)
{
    const char *first = memchr(span.text, '(', span.length);
    if (!first || begins(span, "RegExp"))
        return span;
    /* A JVM descriptor has its result after the list: Ljava/util/Map;.get(I)V */
    struct span head = {span.text, (size_t)(first - span.text)};
    if (begins(head, "L") && (find(head, ";.") || find(head, ";::")))
        return head;

    struct span bare = span;
    drop_qualifiers(&bare);
    if (!bare.length || bare.text[bare.length - 1] != ')')
        return span;
    size_t opening = find_opening(bare.text, bare.length - 1);
    if (is_call_operator(bare, opening))
        return bare;
    /* Not lists: "(program)", Go's "main.(*T)", "stub (2)", "a::(anonymous namespace)". */
    if (!opening || strchr(". :", bare.text[opening - 1]))
        return span;
    return (struct span){bare.text, opening};
}

struct sink {
    struct buffer *name;
    size_t limit;
    jmp_buf too_long;
};

static void collect(const char *text, size_t length, void *context)
{
    struct sink *sink = context;
    if (sink->name->failed || sink->name->length + length > sink->limit)
        longjmp(sink->too_long, 1);
    buffer_append(sink->name, text, length);
}

typedef int demangler(const char *, int, demangle_callbackref, void *);

static bool run_demangler(demangler *run, const char *symbol, int options, struct buffer *name)
{
    const size_t start = name->length;
    struct sink sink = {.name = name, .limit = start + DEMANGLED_MAX};
    /* NOLINTNEXTLINE(cert-err52-cpp): libiberty's callback has no other way to stop it. */
    if (setjmp(sink.too_long) == 0) {
        if (run(symbol, options, collect, &sink) && name->length > start)
            return true;
    }
    name->length = start;
    return false;
}

static bool append_demangled(struct buffer *name, struct span span)
{
    if (span.length > MANGLED_MAX || !(begins(span, "_Z") || begins(span, "_R")))
        return false;
    char symbol[MANGLED_MAX + 1];
    memcpy(symbol, span.text, span.length);
    symbol[span.length] = '\0';
    if (run_demangler(rust_demangle_callback, symbol, 0, name))
        return true;
    size_t start = name->length;
    if (!run_demangler(cplus_demangle_v3_callback, symbol, DMGL_NO_RECURSE_LIMIT, name))
        return false;
    /* A thunk's target is printed with its parameters whatever is asked for. */
    struct span whole = {name->data + start, name->length - start};
    name->length = start + without_parameters(whole).length;
    return true;
}

void demangle_append(struct buffer *name, const char *symbol, size_t length)
{
    if (!length)
        return;
    struct span span = {symbol, length};
    bool stub = drop_suffix(&span, "@plt");
    drop_version(&span);
    drop_llvm_hash(&span);
    if (!append_demangled(name, span)) {
        if (drop_rust_hash(&span) || find(span, "$LT$") || find(span, "$u7b$"))
            append_rust_unescaped(name, span);
        else
            buffer_append(name, span.text, without_parameters(span).length);
    }
    if (stub)
        buffer_append_string(name, "@plt");
}
