/*
 * objdump is the judge of the text of instructions: on all of both C libraries, and on every
 * encoding that wick's own tables word. The two differ in style, so names and operands are compared
 * word by word, and numbers by value.
 */
#include "annotate/text/aarch64_text.h"
#include "annotate/text/disassembler.h"
#include "annotate/text/x86_vector.h"
#include "base/os/file.h"
#include "support/unit.h"

#include <ctype.h>
#include <elf.h>

enum { MOST_WORDS = 24 };

struct words {
    char list[MOST_WORDS][32];
    size_t count;
};

static bool is_among(const char *word, const char *list)
{
    char padded[64];
    snprintf(padded, sizeof(padded), " %s ", word);
    return strstr(list, padded);
}

/*
 * Leaves out what only one of the two writes: an offset of 0, a scale or a shift of 1, the top of
 * the x87 stack, and prefixes that do nothing.
 */
static struct words split(const char *text)
{
    struct words words = {0};
    if (starts_with(text, "{evex}") || starts_with(text, "{vex}"))
        text = strchr(text, ' ');
    bool shifts = strstr(text, "$1, ") && strchr("sr", text[0]) && strchr("haoc", text[1]) &&
                  strchr("lr", text[2]) && text[3] != 'd';
    bool is_x87 = text[0] == 'f' && strstr(text, "%st");
    while (*text && *text != '<' && !starts_with(text, "# ") && !starts_with(text, "//")) {
        size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyzBRWX0123456789._-+");
        char *word = words.list[words.count];
        snprintf(word, sizeof(words.list[0]), "%.*s", (int)(length ?: 1), text);
        text += length ?: 1;
        bool is_idle = (*text == '(' && is_among(word, " 0x0 0 ")) ||
                       (*text == ')' && string_equal(word, "1") && text[-2] != '(') ||
                       (shifts && words.count == 1 && string_equal(word, "1")) ||
                       (is_x87 && is_among(word, " st 0 ")) ||
                       ((!words.count || *text == ':') &&
                        is_among(word, " cs ds es data16 notrack bnd rex.W addr32 "));
        if ((length || strchr("{}[]!*", *word)) && !is_idle && words.count < MOST_WORDS - 1)
            words.count++;
    }
    return words;
}

static bool is_number(const char *word)
{
    return isdigit(word[*word == '-']);
}

/* A negative constant may be written as its bits. */
static bool same_number(const char *a, const char *b)
{
    char *end, *other_end;
    uint64_t x = strtoull(a, &end, 0), y = strtoull(b, &other_end, 0);
    if (*end || *other_end)
        return strchr(a, '.') && strtod(a, NULL) == strtod(b, NULL);
    uint64_t low = MIN(x, y), high = MAX(x, y);
    return x == y || low == (high | ~(uint64_t)UINT32_MAX) ||
           ((int64_t)high < 0 &&
            (low == (uint32_t)high || low == (uint16_t)high || low == (uint8_t)high));
}

/* Capstone always writes the size after a name, and objdump only where the operands hide it. */
static bool same_name(const char *ours, const char *theirs)
{
    static const char *const equals[] = {" b.lo b.cc ", " b.hs b.cs ",  " lo cc ",
                                         " hs cs ",     " wait fwait ", " rep repz ",
                                         " repe repz ", " repne repnz "};
    size_t length = strlen(theirs);
    for (size_t i = 0; i < ARRAY_SIZE(equals); i++)
        if (is_among(ours, equals[i]) && is_among(theirs, equals[i]))
            return true;
    return starts_with(ours, theirs) && ours[length] && strchr("bwlqxy", ours[length]) &&
           !ours[length + 1];
}

static bool says_the_same(const char *our_text, const char *their_text, bool exactly)
{
    struct words ours = split(our_text), theirs = split(their_text);
    for (size_t i = 0; i < MIN(ours.count, theirs.count); i++) {
        const char *a = ours.list[i], *b = theirs.list[i];
        if (!string_equal(a, b) &&
            !(is_number(a) && is_number(b) ? same_number(a, b) : !exactly && same_name(a, b)))
            return false;
    }
    return ours.count == theirs.count;
}

struct listed {
    uint64_t address;
    uint8_t code[2 * LONGEST_INSTRUCTION];
    size_t length;
    const char *text;
};

/* Takes "ADDRESS:\tBYTES\tTEXT". */
static bool parse_line(char *line, size_t word, struct listed *listed)
{
    char *rest, *text;
    *listed = (struct listed){strtoull(line, &rest, 16)};
    if (!starts_with(rest, ":\t") || !(text = strchr(rest + 2, '\t')))
        return false;
    *text++ = '\0';
    text[strcspn(text, "\n")] = '\0';
    for (rest += 2; rest[strspn(rest, " ")]; listed->length += word)
        memcpy(listed->code + listed->length, &(uint32_t){(uint32_t)strtoul(rest, &rest, 16)},
               word);
    listed->text = text;
    return true;
}

/* Two spellings of one instruction, as the start of our text and of objdump's. */
static bool is_other_spelling(const char *ours, const char *theirs)
{
    static const char *const pairs[][2] = {
        {"xchgl", "xchg   %eax,%e"}, {"xchgq", "xchg   %rax,%r"}, {"nop", "xchg   %ax,%ax"},
        {"retq", "repz ret"},        {"sshll", "sxtl"},           {"vpclmulqdq", "vpclmull"},
        {"vpclmulqdq", "vpclmulh"},  {"ushll", "uxtl"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
        if (starts_with(ours, pairs[i][0]) && starts_with(theirs, pairs[i][1]))
            return true;
    return false;
}

/* With OWN_TABLES, the input is made up, and what objdump rejects is passed over. */
static size_t compare_with(unsigned machine, const char *command, bool own_tables)
{
    cleanup(disassembler_destroy_pointer) struct disassembler *disassembler = NULL;
    cleanup_buffer struct buffer text = {0};
    assert_ok(disassembler_create(machine, &disassembler));
    FILE *listing = popen(command, "r"); /* NOLINT(cert-env33-c) */
    require(listing);
    size_t count = 0, wrong = 0;
    struct listed listed;
    struct instruction instruction;
    for (char line[1024]; fgets(line, sizeof(line), listing);) {
        if (!parse_line(line, instruction_set_find(machine)->alignment, &listed) ||
            (own_tables && (listed.address % 32 || strstr(listed.text, "bad") ||
                            strstr(listed.text, "%riz") || strstr(listed.text, "undefined"))))
            continue;
        buffer_clear(&text);
        bool known = disassemble(disassembler, listed.code, listed.length, listed.address,
                                 &instruction, &text);
        const char *ours = buffer_string(&text);
        count++;
        if ((!known || instruction.length != listed.length ||
             !(says_the_same(ours, listed.text, own_tables) ||
               is_other_spelling(ours, listed.text))) &&
            wrong++ < 20)
            print_message("%s  is  %s\n", ours, listed.text);
    }
    assert_int_equal(pclose(listing), 0);
    assert_int_equal(wrong, 0);
    return count;
}

TEST(the_c_and_maths_libraries_of_x86_64_read_as_in_objdump)
{
    if (access("/lib/x86_64-linux-gnu/libc.so.6", R_OK) != 0)
        skip();
    assert_true(compare_with(EM_X86_64,
                             "cd /lib/x86_64-linux-gnu && x86_64-linux-gnu-objdump -d "
                             "--insn-width=15 libc.so.6 libm.so.6 libmvec.so.1",
                             false) > 400000);
}

TEST(the_c_and_maths_libraries_of_aarch64_read_as_in_objdump)
{
    assert_true(compare_with(EM_AARCH64,
                             "cd /usr/aarch64-linux-gnu/lib && "
                             "aarch64-linux-gnu-objdump -d libc.so.6 libm.so.6",
                             false) > 200000);
}

/* Each instruction starts 32 bytes, so that objdump finds the next after one that it rejects. */
static size_t compare_made_up(unsigned machine, const struct buffer *code)
{
    char path[] = "/tmp/wick-code-XXXXXX";
    cleanup_close int fd = mkstemp(path);
    require(fd >= 0 && !write_all(fd, code->data, code->length));
    cleanup_free char *command = string_printf(
        "%s -D -b binary %s; rm %s",
        machine == EM_X86_64 ? "x86_64-linux-gnu-objdump --insn-width=15 -m i386:x86-64"
                             : "aarch64-linux-gnu-objdump -m aarch64",
        path, path);
    return compare_with(machine, command, true);
}

static uint32_t next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 32);
}

TEST(made_up_vector_instructions_read_as_in_objdump)
{
    if (access("/lib/x86_64-linux-gnu/libc.so.6", R_OK) != 0)
        skip();
    cleanup_buffer struct buffer code = {0}, text = {0};
    uint64_t seed = 1;
    for (size_t i = 0; i < 300000; i++) {
        uint8_t bytes[32] = {0};
        for (size_t at = 0; at < 12; at++)
            bytes[at] = (uint8_t)next_random(&seed);
        bool is_evex = i % 4;
        bytes[0] = is_evex ? 0x62 : 0xc4;
        bytes[1] = (uint8_t)((bytes[1] & (is_evex ? 0xf0 : 0xe0)) | (1 + i % 3));
        /* Most instructions have no use for vvvv, and are then valid only with all of it set. */
        bytes[2] |= (is_evex ? 0x04 : 0) | (i % 5 < 3 ? 0x78 : 0);
        bytes[3] |= is_evex && i % 5 < 3 ? 0x08 : 0;
        struct x86_fields fields;
        if (!x86_split(bytes, sizeof(bytes), &fields) ||
            (fields.opcode == 0x11 && !fields.in_memory && bytes[3] & 0x60) || /* objdump's slip */
            !x86_append_vector(bytes, fields.length, &text))
            continue;
        /* Prefixes, and an instruction of one byte, make few lines for objdump to write. */
        memset(bytes + fields.length, 0x66, sizeof(bytes) - fields.length);
        bytes[21] = bytes[31] = 0x90;
        buffer_append(&code, bytes, sizeof(bytes));
    }
    assert_true(compare_made_up(EM_X86_64, &code) > 5000);
}

TEST(made_up_aarch64_instructions_read_as_in_objdump)
{
    cleanup_buffer struct buffer code = {0}, text = {0};
    uint64_t seed = 1;
    for (size_t i = 0; i < 1000000; i++) {
        uint32_t words[8] = {next_random(&seed)};
        /* objdump keeps the name `movz` or `movn` for a constant that has a plainer encoding. */
        bool is_odd_move =
            (words[0] & 0x1f800000) == 0x12800000 && (uint16_t)((words[0] >> 5) + 1) <= 1;
        if (!is_odd_move && aarch64_append_text(words[0], &text))
            buffer_append(&code, words, sizeof(words));
    }
    assert_true(compare_made_up(EM_AARCH64, &code) > 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_c_and_maths_libraries_of_x86_64_read_as_in_objdump),
        cmocka_unit_test(the_c_and_maths_libraries_of_aarch64_read_as_in_objdump),
        cmocka_unit_test(made_up_vector_instructions_read_as_in_objdump),
        cmocka_unit_test(made_up_aarch64_instructions_read_as_in_objdump),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
