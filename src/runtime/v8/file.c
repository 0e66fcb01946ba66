#include "runtime/v8/file.h"

#include "runtime/exports.h"

#define VERSION_PART(name) "_ZN2v88internal7Version6" name "_E"
#define BYTECODE_SIZES "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

enum { ABSENT = 0xfffe, LARGEST_HEADER = 256 };

/* As 100 * major + minor: those of node 18 to 24. What a file does not state was checked on these.
 */
static const int32_t known_versions[] = {1001, 1002, 1007, 1008, 1103, 1108, 1204, 1209, 1306};

struct constants {
    struct object *object;
    bool is_lacking;
};

static bool read_integer(struct object *object, const char *symbol, int32_t *value)
{
    struct export found = find_export(object, symbol);
    *value = 0;
    /* One that is 0 takes no room in the file. */
    if (found.address && !object_read(object, found.address, value, sizeof(*value)))
        *value = 0;
    return found.address != 0;
}

static uint16_t stated_or(const struct constants *constants, const char *name, int otherwise)
{
    char symbol[128];
    int32_t value;
    snprintf(symbol, sizeof(symbol), "v8dbg_%s", name);
    return (uint16_t)(read_integer(constants->object, symbol, &value) ? value : otherwise);
}

/* A constant's name includes its member's type, so some have had two. OLD_NAME may be NULL. */
static uint16_t stated(struct constants *constants, const char *name, const char *old_name)
{
    uint16_t value = stated_or(constants, name, ABSENT);
    if (value == ABSENT && old_name)
        value = stated_or(constants, old_name, ABSENT);
    constants->is_lacking |= value == ABSENT;
    return value;
}

static bool has_usual_basics(const struct constants *constants)
{
    static const struct {
        const char *name;
        int32_t value;
    } basics[] = {{"TaggedSize", 8},
                  {"HeapObjectTag", V8_TAG},
                  {"SmiShiftSize", V8_INTEGER_SHIFT - 1},
                  {"off_fp_context", V8_FRAME_CONTEXT},
                  {"off_fp_function", V8_FRAME_FUNCTION},
                  {"off_fp_bytecode_array", V8_FRAME_BYTECODE},
                  {"off_fp_bytecode_offset", V8_FRAME_POSITION},
                  {"class_Map__instance_type__uint16_t", V8_MAP_TYPE},
                  {"class_FixedArray__data__uintptr_t", V8_ARRAY_ITEMS},
                  {"class_Script__source__Object", V8_SCRIPT_SOURCE},
                  {"class_Script__name__Object", V8_SCRIPT_NAME},
                  {"class_Script__line_ends__Object", V8_SCRIPT_ID - 8},
                  {"scopeinfo_idx_ncontextlocals", V8_SCOPE_LOCAL_COUNT / 8 - 1},
                  {"class_String__length__int32_t", V8_STRING_LENGTH},
                  {"class_ConsString__second__String", V8_STRING_SECOND},
                  {"OneByteStringTag", V8_ONE_BYTE_STRING},
                  {"ThinStringTag", V8_THIN_STRING},
                  {"FirstNonstringType", V8_FIRST_NONSTRING}};
    for (size_t i = 0; i < ARRAY_SIZE(basics); i++)
        if (stated_or(constants, basics[i].name, 0) != (uint16_t)basics[i].value)
            return false;
    return true;
}

static struct v8_layout read_layout(struct constants *constants, int32_t version)
{
    uint16_t script = stated(constants, "class_SharedFunctionInfo__script__Tagged_HeapObject_",
                             "class_SharedFunctionInfo__script_or_debug_info__HeapObject");
    return (struct v8_layout){
        .function_shared = stated(constants, "class_JSFunction__shared__SharedFunctionInfo", NULL),
        .shared_name = script - 16,
        .shared_script = script,
        .shared_flags = stated(constants, "class_SharedFunctionInfo__flags__int", NULL),
        .scope_flags = version < 1209 ? 12 : 8,
        .scope_locals = (uint16_t)(8 + 8 * stated(constants, "scopeinfo_idx_first_vars", NULL)),
        .longer_scope = version < 1204   ? ABSENT
                        : version < 1209 ? 3
                                         : 5,
        .shared_type =
            stated(constants, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", NULL),
        .scope_type = stated(constants, "type_ScopeInfo__SCOPE_INFO_TYPE", NULL),
        .script_type = stated(constants, "type_Script__SCRIPT_TYPE", NULL),
        .debug_type = stated(constants, "type_DebugInfo__DEBUG_INFO_TYPE", NULL),
    };
}

static struct v8_code_layout read_code_layout(struct constants *constants, int32_t version)
{
    uint16_t data = version < 1108 ? 16 : 8;
    uint16_t flags = stated_or(constants, "class_Code__flags__uint32_t", data + 32);
    uint16_t literals = stated_or(constants, "DeoptimizationDataLiteralArrayIndex", 2);
    return (struct v8_code_layout){
        .header_type = stated(constants, "type_InstructionStream__INSTRUCTION_STREAM_TYPE",
                              "type_Code__CODE_TYPE"),
        .header_size = stated(constants, "class_InstructionStream__instruction_start__uintptr_t",
                              "class_Code__instruction_start__uintptr_t"),
        .code_type = stated(constants, "type_Code__CODE_TYPE", NULL),
        .code_data = data,
        .code_positions = data + 8,
        .code_flags = flags,
        .code_size = stated_or(constants, "class_Code__instruction_size__int",
                               flags + (version < 1108 ? 8 : 4)),
        .baseline_kind = stated(constants, "CodeKindBaseline", NULL),
        .data_literals = literals,
        .data_id = literals + 3,
        .data_shared = literals + 4,
        .data_inlinings = literals + 5,
        .bytecode_type = stated(constants, "type_BytecodeArray__BYTECODE_ARRAY_TYPE", NULL),
        .bytecode_start = stated(constants, "class_BytecodeArray__data__uintptr_t", NULL),
        .bytecode_positions = version < 1204 ? 32 : 24,
        .bytes_type = stated(constants, "type_ByteArray__BYTE_ARRAY_TYPE", NULL),
        .trusted_bytes_type =
            stated_or(constants, "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE", ABSENT),
        .wrapper_type = stated_or(
            constants, "type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE", ABSENT),
        .interpreter_data_type =
            stated(constants, "type_InterpreterData__INTERPRETER_DATA_TYPE", NULL),
    };
}

static void learn_layout(struct v8_file *file, int32_t version)
{
    struct constants constants = {file->object};
    bool is_known = false;
    for (size_t i = 0; i < ARRAY_SIZE(known_versions); i++)
        is_known |= version == known_versions[i];
    if (!is_known || !has_usual_basics(&constants))
        return;
    file->layout = read_layout(&constants, version);
    file->code = read_code_layout(&constants, version);
    file->common.supported = !constants.is_lacking && file->code.header_size <= LARGEST_HEADER &&
                             file->layout.shared_flags < 8 * V8_SHARED_WORDS;
    file->is_stripped = !object_has_section(file->object, ".symtab");
    struct export sizes = find_any_symbol(file->object, BYTECODE_SIZES);
    if (sizes.size <= sizeof(file->bytecode_sizes) &&
        object_read(file->object, sizes.address, file->bytecode_sizes, sizes.size))
        file->bytecode_count = sizes.size / 3;
}

struct error *v8_recognize(struct object *object, struct unwind_table *table,
                           struct runtime_file **result)
{
    if (!find_export(object, "v8dbg_SmiTag").address)
        return NULL;
    struct v8_file *file = malloc(sizeof(*file));
    TRY_ALLOC(file);
    *file = (struct v8_file){.object = object, .machine = object_machine(object)};
    if (table)
        unwind_table_mark_runtime(table);
    int32_t major, minor;
    bool has_version = read_integer(object, VERSION_PART("major"), &major) &&
                       read_integer(object, VERSION_PART("minor"), &minor) && major > 0 &&
                       major < 1000 && minor >= 0 && minor < 100;
    if (has_version) {
        snprintf(file->common.version, sizeof(file->common.version), "V8 %d.%d", major, minor);
        learn_layout(file, 100 * major + minor);
    } else {
        strcpy(file->common.version, "a V8 that states no version");
    }
    *result = &file->common;
    return NULL;
}
