/* A probe in the middle of an instruction would corrupt its program, so objdump is the judge. */
#include "capture/probe/control_flow.h"
#include "capture/target/system.h"
#include "support/unit.h"

#include <dlfcn.h>
#include <inttypes.h>

/* Takes "ADDRESS:\tBYTES\tTEXT". Gives whether that is an instruction that is decoded. */
static bool check_line(char *line)
{
    char *rest, *text;
    uint64_t address = strtoull(line, &rest, 16);
    if (!starts_with(rest, ":\t") || !(text = strchr(rest + 2, '\t')))
        return false;
    *text++ = '\0';
    uint8_t code[LONGEST_CODE + 4] = {0};
    size_t length = 0, word = THIS_MACHINE == EM_X86_64 ? 1 : 4;
    for (rest += 2; rest[strspn(rest, " ")]; length += word)
        memcpy(code + length, &(uint32_t){(uint32_t)strtoul(rest, &rest, 16)}, word);
    struct control_flow flow;
    /* objdump joins fwait with the instruction after it. */
    if (!decode_control_flow(THIS_MACHINE, code, address, &flow) || (word == 1 && code[0] == 0x9b))
        return false;
    char target[32];
    snprintf(target, sizeof(target), " %" PRIx64 " <", flow.target);
    for (char *tab; (tab = strchr(text, '\t'));)
        *tab = ' ';
    bool returns = starts_with(text, "ret") || starts_with(text, "repz ret");
    bool jumps = starts_with(text, "b ") || starts_with(text, "br ") || strstr(text, "jmp ");
    if (flow.length != length || flow.returns != returns || flow.goes_on != !(returns || jumps) ||
        (flow.target && !strstr(text, target)))
        unit_fail(__FILE__, __LINE__, text);
    return true;
}

TEST(the_c_library_is_decoded_as_objdump_does)
{
    Dl_info library;
    require(dladdr(stdin, &library));
    cleanup_free char *command = string_printf("objdump -d --insn-width=15 %s", library.dli_fname);
    FILE *listing = popen(command, "r"); /* NOLINT(cert-env33-c) */
    require(listing);
    size_t lines = 0, decoded = 0;
    for (char line[1024]; fgets(line, sizeof(line), listing);) {
        lines += strstr(line, ":\t") != NULL;
        decoded += check_line(line);
    }
    assert_int_equal(pclose(listing), 0);
    assert_true(lines > 100000 && decoded > lines / 100 * 99);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_c_library_is_decoded_as_objdump_does)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
