#include "runtime/hotspot/sites.h"

#include "runtime/hotspot/scopes.h"

enum { MAP_ENTRY_BYTES = 32 };

void sites_deinit(struct sites *sites)
{
    code_cache_deinit(&sites->code);
    java_methods_deinit(&sites->methods);
    vector_deinit(&sites->interpreter.codelets);
    row_store_deinit(&sites->rows);
    arena_deinit(&sites->arena);
    map_deinit(&sites->by_pc);
    map_deinit(&sites->interpreted);
    *sites = (struct sites){0};
}

void sites_tidy(struct sites *sites, struct jvm *jvm)
{
    if (jvm->bytes + sites->interpreted.count * MAP_ENTRY_BYTES > MOST_JVM_BYTES) {
        sites_deinit(sites);
        jvm->bytes = 0;
    }
    if (sites->epoch == jvm->common.profile->epoch)
        return;
    sites->epoch = jvm->common.profile->epoch;
    map_deinit(&sites->interpreted);
    size_t position = 0;
    for (const struct map_slot *slot; (slot = map_next(&sites->by_pc, &position));) {
        struct site *site = map_value_pointer(slot->value);
        site->native = site->java = 0;
    }
}

static bool follows_call(const struct blob *blob, const struct jvm *jvm, uint64_t pc)
{
    enum { LONGEST_CALL = 8 };
    unsigned alignment = instruction_set_find(jvm->file->architecture->machine)->alignment;
    struct instruction call;
    for (unsigned length = alignment; length <= LONGEST_CALL; length += alignment)
        if (blob_decode(blob, jvm, pc - length, &call) && call.flow == FLOW_CALL &&
            call.length == length)
            return true;
    return false;
}

static void describe(struct sites *sites, struct jvm *jvm, struct site *site)
{
    const struct blob *blob = site->blob;
    uint64_t pc = site->pc;
    site->is_return = !site->interrupted;
    if (blob->kind == BLOB_INTERPRETER) {
        site->choices =
            interpreter_rows(&sites->interpreter, blob, jvm, pc, &sites->rows, &site->phase);
        return;
    }
    if (blob->kind == BLOB_CONTINUATIONS)
        return;
    site->is_call_stub =
        blob->kind == BLOB_STUBS && pc == read_word(jvm->memory, jvm->layout.call_stub_return);
    if (site->is_return && !site->is_call_stub && pc != blob->deopt_handlers[0] &&
        pc != blob->deopt_handlers[1])
        site->is_return = blob_lists(blob, jvm, pc) || follows_call(blob, jvm, pc);
    if (site->is_return || site->interrupted)
        site->choices = blob_rows(blob, jvm, pc, site->interrupted, &sites->rows);
}

struct site *site_at(struct sites *sites, struct jvm *jvm, uint64_t pc, bool interrupted)
{
    uint64_t key = pc << 1 | interrupted;
    struct site *site = map_get_pointer(&sites->by_pc, key);
    if (likely(site && site->pc == pc && blob_is_current(&sites->code, jvm, site->blob)))
        return site;
    struct blob *blob = code_cache_find(&sites->code, jvm, pc);
    site = blob ? arena_allocate(&sites->arena, sizeof(*site)) : NULL;
    if (!site || !map_set_pointer(&sites->by_pc, key, site))
        return NULL;
    jvm->bytes += sizeof(*site) + MAP_ENTRY_BYTES;
    *site = (struct site){blob, pc, .interrupted = interrupted};
    describe(sites, jvm, site);
    return site;
}

bool runs_virtual_thread(const struct java_method *method)
{
    return method && string_equal(method->name, "jdk.internal.vm.Continuation.run");
}

void site_name(struct sites *sites, struct jvm *jvm, struct site *site)
{
    const struct blob *blob = site->blob;
    if (blob->kind != BLOB_COMPILED) {
        bool is_dispatch = site->is_call_stub || blob->kind == BLOB_INTERPRETER;
        site->native = jvm_location(jvm, is_dispatch ? DISPATCH_MODULE : STUB_MODULE,
                                    site->is_call_stub ? "call_stub" : blob->name, 0);
        return;
    }
    const struct java_method *innermost = NULL;
    site->java = blob_locate(blob, &sites->methods, jvm, site->pc, site->interrupted, &innermost);
    if (!site->java)
        return;
    site->runs_virtual_thread = runs_virtual_thread(innermost);
    const struct profile *profile = jvm->common.profile;
    const struct frame outermost = {
        profile->frames.items[profile->locations.items[site->java].first_frame].name,
        .kind = FRAME_JIT};
    site->native = jvm_intern(jvm, DISPATCH_MODULE, &outermost, 1);
}

uint32_t interpreted_location(struct sites *sites, const struct jvm *jvm,
                              const struct interpreted_frame *frame)
{
    uint64_t *known =
        map_insert(&sites->interpreted, pack_pair(frame->method->serial, frame->index));
    if (known && !*known) {
        const struct frame named = java_method_frame(frame->method, jvm, frame->index);
        *known = jvm_intern(jvm, JAVA_MODULE, &named, 1);
    }
    return known ? (uint32_t)*known : 0;
}
