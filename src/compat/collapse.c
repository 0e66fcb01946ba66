#include "compat/collapse.h"

#include "compat/collapse_inline.h"
#include "format/perf_script/perf_script_read.h"

static struct error *read_as_script(struct import *import)
{
    return perf_script_read(import, import->context);
}

static struct error *add_source_lines(struct profile *profile)
{
    cleanup_buffer struct buffer name = {0};
    vector_for_each (frame, &profile->frames) {
        if (!frame->file)
            continue;
        buffer_clear(&name);
        buffer_printf(&name, "%s:%s:%u", profile_string(profile, frame->name),
                      path_base(profile_string(profile, frame->file)), frame->line);
        frame->name = profile_intern_string(profile, buffer_string(&name));
    }
    return buffer_check(&name);
}

struct error *collapse_load(const char *path, const struct load_options *load,
                            const struct collapse_options *options, struct profile **result)
{
    cleanup_profile struct profile *profile = NULL;
    cleanup(input_destroy_pointer) struct input *input = NULL;
    const struct importer *importer = load->importer;
    TRY(profile_create(&profile));
    TRY(input_open(path, &(struct input_options){.reporter = load->reporter}, &input));
    if (!importer)
        TRY(import_detect(input, &importer));
    bool is_text = importer == &perf_script_importer;
    struct importer as_script = perf_script_importer;
    as_script.read = read_as_script;
    struct perf_script_options text = {
        .as_script = true,
        .unknown_addresses = options->addresses,
        .source_lines = options->source_lines,
        .locate = options->find_inlined,
    };
    struct import import = {input, profile, &load->symbols, load->reporter, NULL, &text};
    TRY(import_run(&import, is_text ? &as_script : importer));
    if (is_text && options->find_inlined)
        TRY(expand_inlined_frames(profile, load->reporter));
    if ((options->context || options->source_lines) && (!is_text || options->find_inlined))
        TRY(add_source_lines(profile));
    *result = TAKE(profile);
    return NULL;
}

/* "NAME-PID" or "NAME-PID/TID", with "?" for a pid that the input does not give. */
static struct error *add_ids(const struct collapse_options *options, struct profile *profile)
{
    cleanup_buffer struct buffer name = {0};
    for (size_t id = 1; id < profile->threads.count; id++) {
        struct thread *thread = &profile->threads.items[id];
        buffer_clear(&name);
        buffer_append_string(&name, profile_string(profile, thread->name));
        if (thread->pid)
            buffer_printf(&name, "-%d", (int32_t)thread->pid);
        else
            buffer_append_string(&name, "-?");
        if (options->tid)
            buffer_printf(&name, "/%d", (int32_t)thread->tid);
        thread->name = profile_intern_string(profile, buffer_string(&name));
    }
    return buffer_check(&name);
}

static struct error *annotate(const struct collapse_options *options, struct profile *profile)
{
    cleanup_buffer struct buffer name = {0};
    vector_for_each (frame, &profile->frames) {
        const char *suffix = options->kernel && frame->kind == FRAME_KERNEL ? "_[k]"
                             : options->jit && frame->kind == FRAME_JIT     ? "_[j]"
                                                                            : NULL;
        const char *text = profile_string(profile, frame->name);
        if (!suffix || strstr(text, suffix) || strstr(text, "_[i]"))
            continue;
        buffer_clear(&name);
        buffer_printf(&name, "%s%s", text, suffix);
        frame->name = profile_intern_string(profile, buffer_string(&name));
    }
    return buffer_check(&name);
}

struct error *collapse_rename(struct profile *profile, const struct collapse_options *options)
{
    if (options->pid || options->tid)
        TRY(add_ids(options, profile));
    if (options->kernel || options->jit)
        TRY(annotate(options, profile));
    return profile_check(profile);
}
