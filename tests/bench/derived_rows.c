/*
 * Derives the rows of a program that has unwind tables as if it had none, and compares the two at
 * every instruction. Prints the counts as JSON; with --verbose, each difference too. With
 * --at-calls it compares only there, for tables that are not meant to hold at other instructions.
 */
#include "object/elf.h"
#include "unwind/derive/bare_code.h"
#include "unwind/derive/value_rows.h"
#include "unwind/table.h"

#include <inttypes.h>

struct comparison {
    const struct architecture *architecture;
    struct code_reader *reader;
    struct unwind_table *table;
    struct bare_code *bare;
    bool is_verbose, only_at_calls;
    size_t instructions, derived, wrong, other_start;
};

static bool nothing_is_described(void *context, uint64_t address, struct address_range *range)
{
    (void)context, (void)address;
    *range = (struct address_range){0, UINT64_MAX};
    return false;
}

static const struct unwind_row *no_row(void *context, uint64_t address)
{
    (void)context, (void)address;
    return NULL;
}

static bool has_record(const struct architecture *architecture, const struct unwind_row *row,
                       const struct unwind_row *other)
{
    const struct unwind_rule *saved = row_rule(other, architecture->frame_pointer);
    return row->cfa.number == architecture->frame_pointer && saved && saved->kind == RULE_AT_CFA &&
           saved->value == -row->cfa.value;
}

/* One may go by the frame pointer and the other by the stack pointer, if the record lies right. */
static bool has_same_cfa(const struct architecture *architecture, const struct unwind_row *known,
                         const struct unwind_row *derived)
{
    if (known->cfa.kind == RULE_IS_REGISTER && derived->cfa.kind == RULE_IS_REGISTER &&
        known->cfa.number == derived->cfa.number)
        return known->cfa.value == derived->cfa.value;
    if (derived->cfa.kind == RULE_IS_REGISTER &&
        derived->cfa.number == architecture->frame_pointer && known->cfa.kind == RULE_IS_REGISTER &&
        known->cfa.number == architecture->stack_pointer)
        return has_record(architecture, derived, known);
    /* A realigned frame has several ways back, and only running it could compare them. */
    if (derived->cfa.kind != RULE_IS_REGISTER || known->cfa.kind != RULE_IS_REGISTER ||
        known->cfa.number != architecture->frame_pointer)
        return true;
    return has_record(architecture, known, derived) ||
           derived->cfa.number != architecture->stack_pointer;
}

/* Tables may tell of a save late and of a restore never, but at a call they are exact. */
static bool has_same_saves(const struct comparison *comparison, const struct unwind_row *known,
                           const struct unwind_row *derived, bool at_call)
{
    uint64_t left = restored_registers(comparison->architecture, comparison->reader->set);
    for (; left; left &= left - 1) {
        const struct unwind_rule *a = row_rule(known, (unsigned)__builtin_ctzll(left));
        const struct unwind_rule *b = row_rule(derived, (unsigned)__builtin_ctzll(left));
        bool in_slots = a && b && a->kind == RULE_AT_CFA && b->kind == RULE_AT_CFA;
        if (in_slots ? a->value != b->value : at_call && a && a->kind == RULE_AT_CFA && !b)
            return false;
    }
    return true;
}

static void report(const struct comparison *comparison, const char *what, uint64_t address,
                   uint64_t entry, const struct unwind_row *known, const struct unwind_row *derived)
{
    if (comparison->is_verbose)
        fprintf(stderr, "%s at %" PRIx64 " from %" PRIx64 ": r%d%+d, derived r%d%+d\n", what,
                address, entry, known->cfa.number, known->cfa.value,
                derived ? derived->cfa.number : 0, derived ? derived->cfa.value : 0);
}

static void compare_at(struct comparison *comparison, uint64_t address, uint64_t start,
                       bool at_call)
{
    uint64_t entry;
    const struct unwind_row *known = unwind_table_row(comparison->table, address);
    if (!known || known->flags & (ROW_ROOT | ROW_TRAMPOLINE) || known->cfa.kind == RULE_SAME)
        return;
    const struct unwind_row *derived = bare_code_row(comparison->bare, address, &entry);
    derived = derived ? derived : bare_code_leaf_row(comparison->bare, address);
    bool is_wrong = derived && (derived->flags & ROW_ROOT ||
                                !has_same_cfa(comparison->architecture, known, derived) ||
                                !has_same_saves(comparison, known, derived, at_call));
    comparison->instructions++;
    comparison->derived += derived != NULL;
    comparison->wrong += is_wrong;
    /* A cold part has a table of its own, but is named after its function. */
    bool is_cold =
        !has_no_frame(comparison->architecture, unwind_table_row(comparison->table, start));
    comparison->other_start += derived && !is_cold && entry != start;
    if (!derived || is_wrong || (!is_cold && entry != start))
        report(comparison,
               !derived   ? "none"
               : is_wrong ? "wrong"
                          : "start",
               address, entry, known, derived);
}

static void compare_all(struct comparison *comparison, const struct elf_section *text)
{
    struct instruction instruction;
    for (uint64_t address = text->address, start; address < text->address + text->size;) {
        if (!unwind_table_function_start(comparison->table, address, &start) ||
            !code_decode(comparison->reader, address, &instruction)) {
            address += comparison->reader->set->alignment;
            continue;
        }
        if (!instruction.is_padding &&
            (instruction.flow == FLOW_CALL || !comparison->only_at_calls) &&
            unwind_table_row(comparison->table, start))
            compare_at(comparison, address, start, instruction.flow == FLOW_CALL);
        address += instruction.length;
    }
}

int main(int count, char **arguments)
{
    cleanup(object_destroy_pointer) struct object *object = NULL;
    cleanup(unwind_table_destroy_pointer) struct unwind_table *table = NULL;
    cleanup(row_store_deinit) struct row_store rows = {0};
    if (count < 2)
        return 2;
    struct error *error = object_open(&(struct object_request){arguments[1], getuid()}, &object);
    error = error ? error : unwind_table_create(object, &table);
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        error_destroy(error);
        return 1;
    }
    struct comparison comparison = {architecture_find(object_machine(object)),
                                    unwind_table_reader(table), table};
    for (int i = 2; i < count; i++) {
        comparison.is_verbose |= string_equal(arguments[i], "--verbose");
        comparison.only_at_calls |= string_equal(arguments[i], "--at-calls");
    }
    cleanup(bare_code_destroy_pointer) struct bare_code *bare = bare_code_create(&(
        struct bare_code_options){
        {comparison.architecture, comparison.reader, no_row}, nothing_is_described, object, &rows});
    const struct elf_section *text = elf_find_section(object, ".text");
    if (!(comparison.bare = bare) || !text || !comparison.architecture)
        return 1;
    compare_all(&comparison, text);
    printf("{\"instructions\": %zu, \"derived\": %zu, \"wrong\": %zu, \"other_start\": %zu}\n",
           comparison.instructions, comparison.derived, comparison.wrong, comparison.other_start);
    return 0;
}
