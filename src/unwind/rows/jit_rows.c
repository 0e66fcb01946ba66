#include "unwind/rows/jit_rows.h"

#include "unwind/rows/cfi_rows.h"

struct row_search {
    uint64_t address;
    struct unwind_row *row;
};

static bool keep_row(void *context, uint64_t start, const struct unwind_row *row)
{
    struct row_search *search = context;
    if (start <= search->address)
        memcpy(search->row, row, row_size(row));
    return start < search->address;
}

bool jit_row(const struct architecture *architecture, const struct jit_frame_data *data,
             uint64_t address, struct unwind_row *row)
{
    const struct object_section section = {
        data->bytes, data->size, data->code_start + ((data->code_size + 7) & ~UINT64_C(7))};
    cleanup(cfi_deinit) struct cfi cfi = {0};
    struct cfi_function function;
    struct address_range gap = {0, UINT64_MAX};
    row->cfa.kind = RULE_SAME;
    if (!cfi_init(&cfi, &section, true, NULL) || !cfi_find(&cfi, address, &function, &gap))
        return false;
    cfi_compile_rows(&cfi, &function, architecture, keep_row, &(struct row_search){address, row});
    return row->cfa.kind == RULE_IS_REGISTER || row->cfa.kind == RULE_IS_EXPRESSION;
}
