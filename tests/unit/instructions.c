/*
 * A probe in the middle of an instruction would corrupt its program, and a missed write to the
 * stack pointer would give false callers. objdump is the judge, on all of both C libraries.
 */
#include "machine/instruction.h"
#include "support/unit.h"

#include <inttypes.h>

struct listed {
    uint64_t address;
    uint8_t code[LONGEST_INSTRUCTION + 4];
    size_t length;
    const char *name, *operands;
};

static bool is_among(const char *word, const char *list)
{
    char padded[64];
    snprintf(padded, sizeof(padded), " %s ", word);
    return strstr(list, padded);
}

/* Takes "ADDRESS:\tBYTES\tNAME OPERANDS # COMMENT". */
static bool parse_line(char *line, size_t word, struct listed *listed)
{
    char *rest, *text;
    *listed = (struct listed){strtoull(line, &rest, 16)};
    if (!starts_with(rest, ":\t") || !(text = strchr(rest + 2, '\t')))
        return false;
    *text++ = '\0';
    for (rest += 2; rest[strspn(rest, " ")]; listed->length += word)
        memcpy(listed->code + listed->length, &(uint32_t){(uint32_t)strtoul(rest, &rest, 16)},
               word);
    do
        listed->name = strsep(&text, " \t\n");
    while (text && is_among(listed->name, " rep repz repnz lock notrack bnd cs data16 rex.W "));
    listed->operands = text ? text + strspn(text, " \t") : "";
    return true;
}

static enum flow listed_flow(const char *name)
{
    if (is_among(name, " ret "))
        return FLOW_RETURN;
    if (is_among(name, " call bl blr "))
        return FLOW_CALL;
    if (is_among(name, " jmp b br "))
        return FLOW_JUMP;
    if (is_among(name, " hlt ud2 int3 brk "))
        return FLOW_TRAP;
    return name[0] == 'j' || starts_with(name, "b.") || is_among(name, " xbegin cbz cbnz tbz tbnz ")
               ? FLOW_BRANCH
               : FLOW_NEXT;
}

/* The DWARF number of the general register that the first operand is, or -1. */
static int first_register(const struct instruction_set *set, const char *operands)
{
    static const char *const x86[] = {
        " rax eax ax al ah ", " rdx edx dx dl dh ", " rcx ecx cx cl ch ", " rbx ebx bx bl bh ",
        " rsi esi si sil ",   " rdi edi di dil ",   " rbp ebp bp bpl ",   " rsp esp "};
    char word[32];
    snprintf(word, sizeof(word), "%.*s", (int)strcspn(operands, ", \n"), operands);
    for (int i = 0; set == &instructions_x86_64 && i < (int)ARRAY_SIZE(x86); i++)
        if (is_among(word, x86[i]))
            return i;
    if (set == &instructions_aarch64 && string_equal(word, "sp"))
        return (int)set->stack_pointer;
    bool is_numbered = word[0] && strchr(set == &instructions_x86_64 ? "r" : "xw", word[0]) &&
                       word[1] >= '0' && word[1] <= '9';
    return is_numbered ? (int)strtol(word + 1, NULL, 10) : -1;
}

static bool only_reads_first_operand(const struct listed *listed)
{
    return (starts_with(listed->name, "st") && !strchr(listed->name, 'x')) ||
           is_among(listed->name, " cmp test bt push mul imul div idiv xchg nop cmn tst ccmp ccmn "
                                  "ldaddl ldaddal ldadda ldadd ldclr ldclra ldclrl ldclral ldset "
                                  "ldseta ldsetl ldsetal swp swpa swpl swpal incsspq whilelo ");
}

static void check(const struct instruction_set *set, const struct listed *listed)
{
    struct instruction found;
    char target[32];
    bool agrees = set->decode(listed->code, sizeof(listed->code), listed->address, &found) &&
                  found.length == listed->length && found.flow == listed_flow(listed->name);
    if (agrees && (found.target || found.reference)) {
        snprintf(target, sizeof(target), "%" PRIx64 " <", found.target | found.reference);
        agrees = strstr(listed->operands, target);
    }
    int written = first_register(set, listed->operands);
    if (agrees && found.flow == FLOW_NEXT && written >= 0 && !only_reads_first_operand(listed)) {
        for (unsigned i = 0; i < found.effect_count; i++)
            if (found.effects[i].kind != EFFECT_STORE && found.effects[i].kind != EFFECT_COMPARE)
                found.overwrites |= register_bit(found.effects[i].subject);
        agrees = found.overwrites >> written & 1;
    }
    if (!agrees)
        fail_msg("%" PRIx64 ": %s %s", listed->address, listed->name, listed->operands);
}

static void compare_with(const struct instruction_set *set, const char *command)
{
    FILE *listing = popen(command, "r"); /* NOLINT(cert-env33-c) */
    require(listing);
    size_t count = 0;
    struct listed listed;
    for (char line[1024]; fgets(line, sizeof(line), listing);) {
        /* objdump joins fwait with the instruction after it. */
        if (!parse_line(line, set->alignment, &listed) || is_among(listed.name, " udf .inst ") ||
            (set == &instructions_x86_64 && listed.code[0] == 0x9b))
            continue;
        check(set, &listed);
        count++;
    }
    assert_int_equal(pclose(listing), 0);
    assert_true(count > 100000);
}

TEST(all_of_the_c_library_of_x86_64_is_decoded_as_objdump_does)
{
    if (access("/lib/x86_64-linux-gnu/libc.so.6", R_OK) != 0)
        skip();
    compare_with(&instructions_x86_64, "x86_64-linux-gnu-objdump -d -M intel --insn-width=15 "
                                       "/lib/x86_64-linux-gnu/libc.so.6");
}

TEST(all_of_the_c_library_of_aarch64_is_decoded_as_objdump_does)
{
    compare_with(&instructions_aarch64,
                 "aarch64-linux-gnu-objdump -d /usr/aarch64-linux-gnu/lib/libc.so.6");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_of_the_c_library_of_x86_64_is_decoded_as_objdump_does),
        cmocka_unit_test(all_of_the_c_library_of_aarch64_is_decoded_as_objdump_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
