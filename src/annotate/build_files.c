#include "annotate/build_files.h"

#include "base/clock.h"
#include "symbol/code/extract.h"

void build_files_deinit(struct build_files *files)
{
    vector_for_each (source, &files->sources) {
        source_file_deinit(&(*source)->file);
        free(*source);
    }
    vector_deinit(&files->sources);
    dwarf_reader_destroy(files->dwarf);
    code_file_deinit(&files->file);
    error_destroy(files->failure);
    free(files->path);
    *files = (struct build_files){0};
}

static struct error *open_binary(struct build_files *files)
{
    const struct module *module = &files->module;
    if (module->kind == FRAME_KERNEL)
        return error_create(ERROR_UNSUPPORTED, "wick does not read the kernel's code");
    if (module->kind == FRAME_JIT && !ends_with(files->path, ".so"))
        return error_create(ERROR_UNSUPPORTED, "code that was compiled at run time is not kept");
    if (!module_build(module))
        return error_create(ERROR_INPUT, "the profile does not say which build of %s ran",
                            *files->path ? files->path : "which program");
    cleanup(object_destroy_pointer) struct object *vdso = NULL;
    if (string_equal(files->path, "[vdso]"))
        error_destroy(object_open_vdso(&vdso));
    if (!vdso || !object_has_build_id(vdso, module->build_id, module->build_id_size))
        TRY(object_open(&files->places, &files->file.object));
    else
        files->file.object = TAKE(vdso);
    /* A file that the user gave for its names is taken on trust, which is not enough here. */
    if (module->build_id_size || module->identity == object_identity(files->file.object))
        return NULL;
    code_file_deinit(&files->file);
    return error_create(
        ERROR_INPUT, "%s has no build id, so a copy can't be told from another build", files->path);
}

struct error *build_files_open(struct build_files *files, const struct profile *profile,
                               uint32_t module, const struct symbol_options *symbols)
{
    const struct module *row = &profile->modules.items[module];
    const char *path = profile_string(profile, row->path);
    if (files->path && string_equal(files->path, path) &&
        module_build(&files->module) == module_build(row))
        return NULL;
    build_files_deinit(files);
    files->module = *row;
    TRY_ALLOC(files->path = strdup(path));
    symbols = symbols ?: &(struct symbol_options){0};
    files->places = (struct object_request){.path = files->path,
                                            .owner = profile->owner,
                                            .build_id = files->module.build_id,
                                            .build_id_size = row->build_id_size,
                                            .identity = row->identity,
                                            .sysroot = symbols->sysroot,
                                            .directories = symbols->directories,
                                            .directory_count = symbols->directory_count};
    if ((files->failure = open_binary(files)))
        return NULL;
    struct code_file *file = &files->file;
    code_file_find_debug(file, &files->places);
    if (code_file_has_dwarf(file))
        files->dwarf = dwarf_reader_create(file->debug, file->supplement, &files->places);
    return code_file_load(file);
}

struct error *build_files_code(struct build_files *files, const struct profile *profile,
                               uint64_t address, struct function_code **result)
{
    struct function_code *kept =
        code_store_find(&profile->code, module_build(&files->module), address);
    *result = kept ? function_code_retain(kept) : NULL;
    if (kept || !files->file.object ||
        (!files->module.virtual_addresses &&
         !object_offset_to_address(files->file.object, address, &address)))
        return NULL;
    return function_code_extract(&files->file, &files->module, address, result);
}

void build_files_frames(struct build_files *files, uint64_t address, struct source_frames *found)
{
    if (!(files->file.go && go_table_find(files->file.go, address, found)) && files->dwarf)
        dwarf_reader_find(files->dwarf, address, found);
}

/* Without a hash from the recording, only the times can tell. */
static const char *check_times(const struct build_files *files, const struct profile *profile,
                               const struct source_file *file)
{
    const struct object *binary = files->file.object;
    uint64_t recorded = profile_recording_date(profile);
    if (file->path != file->named.data)
        return "it is gone, and nothing shows that the one under the working directory is the same";
    if (binary && file->modified > timespec_nanoseconds(binary->status.st_mtim))
        return "it has changed since the program was built";
    if (recorded && file->modified > recorded)
        return "it has changed since the recording";
    if (!binary && !recorded && files->module.build_id_size)
        return "without the program, nothing shows that it is what was compiled";
    return NULL;
}

static void check_source(const struct build_files *files, const struct profile *profile,
                         struct checked_source *source)
{
    const struct source_file *file = &source->file;
    const struct source_hash *hash =
        code_store_find_source(&profile->code, module_build(&files->module),
                               hash_bytes(file->named.data, file->named.length));
    if (!file->path)
        source->remark = file->error ? file->error->message : "it has no name";
    else if (!hash)
        source->remark = check_times(files, profile, file);
    else if (!hash->contents)
        source->remark = "it had changed since the program was built";
    else if (hash->contents != hash_bytes(file->text.data, file->text.length))
        source->remark = "it has changed since the recording";
    source->is_shown = !source->remark;
    if (source->is_shown && !hash && !files->file.object && !profile_recording_date(profile))
        source->remark = "the profile has no date, so it may have changed since";
}

const struct checked_source *build_files_source(struct build_files *files,
                                                const struct profile *profile, const char *path)
{
    vector_for_each (source, &files->sources)
        if (string_equal(buffer_string(&(*source)->file.named), path))
            return *source;
    struct checked_source *source = calloc(1, sizeof(*source));
    if (!source || !vector_push(&files->sources, source)) {
        free(source);
        return NULL;
    }
    source_file_load(&source->file, path, profile);
    check_source(files, profile, source);
    return source;
}
