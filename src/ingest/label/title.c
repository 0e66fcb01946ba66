#include "ingest/label/title.h"

#include "base/text.h"

#include <fnmatch.h>

enum { LONGEST_NAME = 80 };

static bool matches_any(const char *text, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], text, 0) == 0)
            return true;
    return false;
}

/* For these, what follows -o is a file. Cross tools carry a prefix, and some a version. */
bool program_is_compiler(const char *program)
{
    static const char *const patterns[] = {
        "ld",       "ld.*",  "*-ld",  "*-ld.*",      "lld",         "mold",   "collect2",
        "as",       "*-as",  "cc",    "c++",         "cc1*",        "lto1",   "gcc",
        "g++",      "*-gcc", "*-g++", "*gcc-[0-9]*", "*g++-[0-9]*", "clang*", "rustc",
        "rust-lld", "link",  "zig",   "*-zig"};
    return matches_any(program, patterns, ARRAY_SIZE(patterns));
}

static bool has_ending(const char *name, const char *endings)
{
    const char *dot = strrchr(name, '.');
    char word[16];
    return dot && dot != name &&
           snprintf(word, sizeof(word), " %s ", dot + 1) < (int)sizeof(word) &&
           strstr(endings, word);
}

/* The last part of WORD, if WORD looks like nothing but a path; else NULL. */
static const char *plain_file_name(const char *word)
{
    const char *name = path_base(word);
    if (word[0] == '-' || !name[0] || strlen(name) > LONGEST_NAME || strpbrk(word, "=:@?&;|\n") ||
        strstr(word, " -"))
        return NULL;
    for (const unsigned char *byte = (const unsigned char *)name; *byte; byte++) {
        bool letter = (*byte | 0x20) >= 'a' && (*byte | 0x20) <= 'z';
        if (!letter && *byte < 0x80 && !strchr("0123456789._+-", *byte))
            return NULL;
    }
    return name;
}

/* Whether the word after OPTION is something other than the program's input. */
static bool takes_other_value(const char *program, const char *option)
{
    static const char *const patterns[] = {
        "-o",        "-M[FTQ]",  "-include", "-imacros", "-dumpbase*", "-dumpdir", "-plugin",
        "-T",        "-soname",  "-[IDLU]",  "-isystem", "--require",  "--extern", "-*pass*",
        "-*secret*", "-*token*", "-*key*",   "-*auth*",  "-e"};
    /* GCC's driver takes no value for these, but passes the compiler a file such as slow.d. */
    if (starts_with(program, "cc1") &&
        (string_equal(option, "-MD") || string_equal(option, "-MMD")))
        return true;
    return option[0] == '-' && matches_any(option, patterns, ARRAY_SIZE(patterns));
}

void process_title_append(struct buffer *title, const char *words, size_t size)
{
    static const char sources[] = " c cc cpp cxx c++ C cppm i ii m mm s S asm rs go zig d f f90 "
                                  "java kt scala swift cs hs ml cu y l proto py pl rb lua php js "
                                  "mjs cjs ts sh awk cmake tex ";
    static const char others[] = " h hh hpp hxx o obj a so bc ll rlib jar ";
    const char *source = NULL, *output = NULL, *other = NULL, *previous = "";
    const char *end = size ? memrchr(words, '\0', size) : NULL; /* a cut word is left out */
    if (!end)
        return;
    /* A process may have rewritten its arguments as a title, such as "sshd: user@pts/0". */
    const char *program = plain_file_name(words);
    if (!program)
        return;
    for (const char *word = words + strlen(words) + 1; word < end; word += strlen(word) + 1) {
        const char *name = plain_file_name(word);
        bool input = name && !takes_other_value(program, previous);
        if (name && string_equal(previous, "-o") && program_is_compiler(program))
            output = name;
        else if (input && !source && has_ending(name, sources))
            source = name;
        else if (input && !other && has_ending(name, others))
            other = name;
        previous = word;
    }
    /* An assembler's input is a temporary file. */
    bool assembles = string_equal(program, "as") || ends_with(program, "-as");
    const char *file = output && (assembles || !source) ? output : source ? source : other;
    buffer_append_string(title, program);
    if (file)
        buffer_printf(title, " %s", file);
}

void command_line_append(struct buffer *line, const char *words, size_t size)
{
    cleanup_buffer struct buffer word = {0};
    for (size_t position = 0; position < size; position += word.length + 1) {
        buffer_clear(&word);
        buffer_append(&word, words + position, strnlen(words + position, size - position));
        if (position)
            buffer_append_byte(line, ' ');
        text_append_shell(line, buffer_string(&word));
    }
    line->failed |= word.failed;
}
