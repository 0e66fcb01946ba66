#include "runtime/hotspot/scopes.h"

#include "base/search/sorted.h"
#include "runtime/hotspot/numbers.h"

enum { DEEPEST_INLINING = 256 };
/* In instructions. */
enum { FARTHEST_AHEAD = 64, LONGEST_SLOW_PATH = 16 };

struct listed_pc {
    uint64_t pc;
    uint32_t scope; /* where it starts among the scopes; 0 for none */
};

static struct listed_pc listed_at(const struct blob *blob, const struct jvm *jvm, size_t index)
{
    const uint8_t *entry = blob->pcs.bytes + index * jvm->layout.sizeof_pc;
    int32_t offset;
    uint32_t scope;
    memcpy(&offset, entry + jvm->layout.pc_offset, sizeof(offset));
    memcpy(&scope, entry + jvm->layout.pc_scope, sizeof(scope));
    return (struct listed_pc){blob->code_start + (uint64_t)(int64_t)offset, scope};
}

/* All 0 if there is none. */
static struct listed_pc first_listed_from(const struct blob *blob, const struct jvm *jvm,
                                          uint64_t pc)
{
    size_t count = blob->pcs.size / jvm->layout.sizeof_pc;
    size_t before = count_leading(count, i, listed_at(blob, jvm, i).pc < pc);
    return before < count ? listed_at(blob, jvm, before) : (struct listed_pc){0};
}

bool blob_lists(const struct blob *blob, const struct jvm *jvm, uint64_t pc)
{
    return first_listed_from(blob, jvm, pc).pc == pc;
}

/* The scope of the call that the code at PC makes before it can branch; else 0. */
static uint32_t scope_of_first_call(const struct blob *blob, const struct jvm *jvm, uint64_t pc)
{
    struct instruction instruction;
    for (int i = 0; i < LONGEST_SLOW_PATH && blob_decode(blob, jvm, pc, &instruction); i++) {
        pc += instruction.length;
        if (instruction.flow != FLOW_NEXT) {
            struct listed_pc next = first_listed_from(blob, jvm, pc);
            return instruction.flow == FLOW_CALL && next.pc == pc ? next.scope : 0;
        }
    }
    return 0;
}

/*
 * The next listed pc in order of address may be far from an interrupted one in the program: after
 * a loop's poll, it lies outside the loop. So this goes where the code most likely goes, which is
 * back at the end of a loop and straight on at other branches. A check that branches off to a call,
 * as for a null pointer or an array's bounds, tells its own scope by that call's.
 */
static uint32_t scope_ahead(const struct blob *blob, const struct jvm *jvm, uint64_t start)
{
    const struct listed_pc nearest = first_listed_from(blob, jvm, start + 1);
    struct listed_pc next = nearest;
    struct instruction instruction;
    uint64_t pc = start;
    for (int i = 0; i < FARTHEST_AHEAD && blob_decode(blob, jvm, pc, &instruction); i++) {
        bool jumps = instruction_jumps_directly(&instruction);
        if (instruction.flow == FLOW_RETURN)
            break;
        pc += instruction.length;
        if (pc >= next.pc && next.pc)
            return next.scope;
        if (jumps && (instruction.flow == FLOW_JUMP || instruction.target < pc)) {
            pc = instruction.target;
            next = first_listed_from(blob, jvm, pc + 1);
        } else if (jumps) {
            uint32_t scope = scope_of_first_call(blob, jvm, instruction.target);
            if (scope)
                return scope;
        } else if (!instruction_goes_on(&instruction)) {
            break;
        }
    }
    return nearest.scope;
}

static uint32_t scope_at(const struct blob *blob, const struct jvm *jvm, uint64_t pc,
                         bool interrupted)
{
    if (pc < blob->frame_complete)
        return 0;
    return interrupted ? scope_ahead(blob, jvm, pc) : first_listed_from(blob, jvm, pc).scope;
}

/* Methods are numbered from 1. */
static uint64_t method_numbered(const struct blob *blob, uint32_t number)
{
    struct cursor table = cursor_over(blob->methods.bytes, blob->methods.size);
    cursor_seek(&table, ((uint64_t)number - 1) * 8);
    return cursor_unsigned(&table, 8);
}

uint32_t blob_locate(const struct blob *blob, struct java_methods *methods, struct jvm *jvm,
                     uint64_t pc, bool interrupted, const struct java_method **innermost)
{
    struct {
        uint64_t method;
        uint32_t index;
    } scopes[DEEPEST_INLINING];
    size_t count = 0;
    struct cursor cursor = cursor_over(blob->scopes.bytes, blob->scopes.size);
    for (uint32_t next = scope_at(blob, jvm, pc, interrupted); next; count++) {
        if (count == ARRAY_SIZE(scopes))
            return 0;
        cursor_seek(&cursor, next);
        next = cursor_hotspot_number(&cursor, jvm->file->release);
        scopes[count].method =
            method_numbered(blob, cursor_hotspot_number(&cursor, jvm->file->release));
        /* 0 stands for the method's entry, before its first bytecode. */
        uint32_t index = cursor_hotspot_number(&cursor, jvm->file->release);
        scopes[count].index = index ? index - 1 : 0;
    }
    if (!count) {
        scopes[0].method = blob->method;
        scopes[count++].index = pc < blob->frame_complete ? 0 : NO_BYTECODE;
    }
    struct frame frames[DEEPEST_INLINING];
    for (size_t i = 0; i < count; i++) {
        *innermost =
            java_method_held_at(methods, jvm, scopes[count - 1 - i].method, blob->first_read);
        if (!*innermost || cursor.failed)
            return 0;
        frames[i] = java_method_frame(*innermost, jvm, scopes[count - 1 - i].index);
        frames[i].flags |= i ? FRAME_INLINED : 0;
    }
    return jvm_intern(jvm, JAVA_MODULE, frames, count);
}
