#include "unwind/rows/row_store.h"

/* Far above any real module's, so that a hostile file can't take all memory. */
enum { MAX_STORE_BYTES = 128 << 20 };

static void mark_if_plain(const struct architecture *architecture, struct unwind_row *row)
{
    const struct unwind_rule *address = row_rule(row, row->return_register);
    const struct unwind_rule *frame = row_rule(row, architecture->frame_pointer);
    row->flags &= ~(uint32_t)ROW_PLAIN;
    bool plain = !(row->flags & ~(uint32_t)ROW_FRAME_RECORD) && row->cfa.kind == RULE_IS_REGISTER &&
                 (row->cfa.number == architecture->stack_pointer ||
                  row->cfa.number == architecture->frame_pointer) &&
                 !row_rule(row, architecture->stack_pointer) && address &&
                 address->kind == RULE_AT_CFA &&
                 (!frame || (frame->kind == RULE_AT_CFA && frame->value));
    row->flags |= plain ? ROW_PLAIN : 0;
    row->return_address_at = plain ? address->value : 0;
    row->frame_pointer_at = plain && frame ? frame->value : 0;
}

static void *copy_into(struct row_store *store, const void *bytes, size_t size)
{
    void *copy = store->arena.bytes > MAX_STORE_BYTES ? NULL : arena_allocate(&store->arena, size);
    return copy ? memcpy(copy, bytes, size) : NULL;
}

const struct unwind_row *row_store_add(struct row_store *store,
                                       const struct architecture *architecture,
                                       const struct unwind_row *row)
{
    size_t size = row_size(row);
    struct unwind_row marked;
    mark_if_plain(architecture, memcpy(&marked, row, size));
    uint64_t hash = hash_bytes(&marked, size);
    id_index_for_each (id, &store->index, hash) {
        const struct unwind_row *known = store->rows.items[id - 1];
        if (known->rule_count == row->rule_count && memcmp(known, &marked, size) == 0)
            return known;
    }
    const struct unwind_row *copy = copy_into(store, &marked, size);
    bool stored = copy && vector_push(&store->rows, copy) &&
                  id_index_add(&store->index, hash, (uint32_t)store->rows.count);
    return stored ? copy : NULL;
}

const struct unwind_row *row_store_add_derived(struct row_store *store,
                                               const struct architecture *architecture,
                                               struct derived_row *derived)
{
    size_t size = sizeof(derived->expressions);
    if (derived->expression_size) {
        memset(derived->expressions + derived->expression_size, 0, size - derived->expression_size);
        uint64_t hash = hash_bytes(derived->expressions, size);
        void *copy = map_get_pointer(&store->expressions, hash);
        if (!copy || memcmp(copy, derived->expressions, size) != 0)
            copy = copy_into(store, derived->expressions, size);
        if (!copy || !map_set_pointer(&store->expressions, hash, copy))
            return NULL;
        derived->row.expressions = copy;
    }
    return row_store_add(store, architecture, &derived->row);
}

void row_store_deinit(struct row_store *store)
{
    arena_deinit(&store->arena);
    vector_deinit(&store->rows);
    id_index_deinit(&store->index);
    map_deinit(&store->expressions);
}
