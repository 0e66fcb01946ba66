#include "runtime/python/file.h"

#include "machine/instruction.h"

enum { LARGEST_INTERPRETER = 1 << 20, LONGEST_COLD_TAIL = 4096, FINAL_RELEASE = 0xf };

/* Py_Version came with 3.11. An earlier one is known by a function that it was the first to have.
 */
static uint64_t find_version(struct object *object)
{
    static const struct {
        const char *function;
        unsigned major, minor;
    } firsts[] = {{"PyType_GetName", 0, 0}, {"Py_NewRef", 3, 10},    {"PyCMethod_New", 3, 9},
                  {"PyConfig_Clear", 3, 8}, {"PyContext_New", 3, 7}, {"PyOS_FSPath", 3, 6},
                  {"PyCapsule_New", 0, 0}};
    uint64_t version, address = find_any_symbol(object, "Py_Version").address;
    if (address && object_read(object, address, &version, sizeof(version)))
        return version;
    if (find_any_symbol(object, "PyString_FromString").address)
        return 2 << 24 | 7 << 16;
    for (size_t i = 0; i < ARRAY_SIZE(firsts); i++)
        if (find_any_symbol(object, firsts[i].function).address)
            return firsts[i].major << 24 | firsts[i].minor << 16;
    return 0;
}

/* _PyRuntime starts with these from 3.13. */
struct debug_header {
    char cookie[8];
    uint64_t version, free_threaded;
};

static bool take_stated_offsets(struct python_file *file, const struct python_version *row)
{
    uint16_t offsets[sizeof(struct python_layout) / 2], positions[ARRAY_SIZE(offsets)];
    memcpy(offsets, &row->layout, sizeof(offsets));
    memcpy(positions, &row->stated_at, sizeof(positions));
    for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
        uint64_t stated = offsets[i];
        if ((positions[i] &&
             !object_read(file->object, file->runtime + positions[i], &stated, sizeof(stated))) ||
            stated > UINT16_MAX)
            return false;
        offsets[i] = (uint16_t)stated;
    }
    memcpy(&file->layout, offsets, sizeof(offsets));
    /* No file states where this is, so it is used only if the rest is as in the table. */
    if (file->layout.code_size != row->layout.code_size)
        file->layout.code_version = 0;
    const struct python_layout *layout = &file->layout;
    /* A thread state is read as far as its id. */
    return layout->frame_size <= LARGEST_FRAME && layout->code_size <= LARGEST_OBJECT &&
           layout->thread_id + 8 <= LARGEST_OBJECT && layout->thread_next < layout->thread_id &&
           layout->thread_frame < layout->thread_id && layout->ascii_size == row->layout.ascii_size;
}

static void learn_layout(struct python_file *file)
{
    uint64_t version = find_version(file->object);
    unsigned major = version >> 24 & 0xff, minor = version >> 16 & 0xff, level = version >> 4 & 0xf;
    struct debug_header header;
    bool states = file->runtime &&
                  object_read(file->object, file->runtime, &header, sizeof(header)) &&
                  memcmp(header.cookie, "xdebugpy", sizeof(header.cookie)) == 0;
    bool free_threaded = states && header.free_threaded;
    char patch[8] = "";
    if (level)
        snprintf(patch, sizeof(patch), ".%u", (unsigned)(version >> 8 & 0xff));
    bool is_early = level && level != FINAL_RELEASE;
    snprintf(file->common.version, sizeof(file->common.version),
             major ? "CPython %u.%u%s%s%s" : "an old CPython", major, minor, patch,
             is_early ? " prerelease" : "", free_threaded ? " free-threaded" : "");
    /* Such a build has two more words in every object. */
    bool traces_references = minor < 13 && find_export(file->object, "_Py_ForgetReference").address;
    if (major != 3 || is_early || traces_references || !file->runtime || states != (minor >= 13))
        return;
    for (const struct python_version *row = python_versions;
         row < python_versions + python_version_count; row++)
        if (row->layout.minor == minor && row->layout.free_threaded == free_threaded)
            file->common.supported = take_stated_offsets(file, row);
}

/* A jump to the start of another function is a call; one into the middle leads to a cold part. */
static void note_jump(struct python_file *file, uint64_t target)
{
    uint64_t start;
    if (target - file->interpreter.address < file->interpreter.size ||
        !unwind_table_function_start(file->table, target, &start) || start == target)
        return;
    for (struct cold_part *part = file->cold_parts;
         part < file->cold_parts + ARRAY_SIZE(file->cold_parts); part++) {
        if (!part->start || part->start == start) {
            *part = (struct cold_part){start, MAX(part->last_target, target)};
            return;
        }
    }
}

/* A stripped file has no names for them. */
static struct error *find_cold_parts(struct python_file *file)
{
    const struct instruction_set *set = instruction_set_find(object_machine(file->object));
    size_t size = MIN(file->interpreter.size, LARGEST_INTERPRETER);
    cleanup_free uint8_t *code = malloc(size + 1);
    TRY_ALLOC(code);
    if (!set || !object_read(file->object, file->interpreter.address, code, size))
        return NULL;
    struct instruction instruction;
    for (size_t at = 0; at < size;) {
        bool decoded =
            set->decode(code + at, size - at, file->interpreter.address + at, &instruction);
        if (decoded && instruction_jumps_directly(&instruction))
            note_jump(file, instruction.target);
        at += decoded ? instruction.length : set->alignment;
    }
    return NULL;
}

struct error *python_recognize(struct object *object, struct unwind_table *table,
                               struct runtime_file **result)
{
    /* A program that has CPython linked in need not export it. */
    if (!find_export(object, "PyEval_EvalCode").address &&
        !object_has_section(object, ".PyRuntime"))
        return NULL;
    struct export interpreter = find_any_symbol(object, "_PyEval_EvalFrameDefault");
    if (!interpreter.address)
        interpreter = find_export(object, "PyEval_EvalFrameEx");
    if (!interpreter.address)
        return NULL;
    cleanup_free struct python_file *file = malloc(sizeof(*file));
    TRY_ALLOC(file);
    *file = (struct python_file){.object = object,
                                 .table = table,
                                 .runtime = find_any_symbol(object, "_PyRuntime").address,
                                 .interpreter = interpreter};
    learn_layout(file);
    TRY(find_cold_parts(file));
    *result = &TAKE(file)->common;
    return NULL;
}

bool python_is_interpreter(const struct python_file *file, uint64_t address)
{
    if (address - file->interpreter.address < file->interpreter.size)
        return true;
    uint64_t start;
    for (const struct cold_part *part = file->cold_parts;
         part < file->cold_parts + ARRAY_SIZE(file->cold_parts) && part->start; part++)
        if (address >= part->start &&
            (address <= part->last_target ||
             (address < part->last_target + LONGEST_COLD_TAIL &&
              unwind_table_function_start(file->table, address, &start) && start == part->start)))
            return true;
    return false;
}
