/* The input is a mapped file, which each language runtime is asked to recognise. */
#include "fuzz.h"
#include "runtime/exports.h"
#include "runtime/runtime.h"

void fuzz_runtime_file(const uint8_t *data, size_t size)
{
    cleanup(object_destroy_pointer) struct object *object = NULL;
    if (!succeeded(object_from_memory(data, size, "input", &object)))
        return;
    cleanup(unwind_table_destroy_pointer) struct unwind_table *table = NULL;
    struct runtime_file *file = NULL;
    PROMISE(succeeded(unwind_table_create(object, &table)));
    PROMISE(succeeded(runtime_recognize(object, table, &file)));
    uint64_t exported = find_export(object, "_PyRuntime").address;
    PROMISE(!exported || find_any_symbol(object, "_PyRuntime").address == exported);
    PROMISE(!file || (file->type && file->version[0] &&
                      strnlen(file->version, sizeof(file->version)) < sizeof(file->version)));
    if (file && getenv("WICK_FUZZ_VERBOSE"))
        fprintf(stderr, "accepted as %s%s\n", file->version, file->supported ? "" : ", unread");
    runtime_file_destroy(file);
}
