#include "engine/record_files.h"

#include "format/export.h"

#include <errno.h>

/* profile.wick becomes profile.0001.wick. */
static char *numbered_path(const struct record_output *plan, unsigned number)
{
    size_t length = strlen(plan->path) - exporter_ending_length(plan->exporter, plan->path);
    return string_printf("%.*s.%04u%s", (int)length, plan->path, number, plan->path + length);
}

/* The next number that none of the files has yet, so that an earlier run's are kept. */
static struct error *choose_number(struct record_files *files)
{
    for (bool taken = true; taken;) {
        files->number++;
        taken = false;
        for (size_t i = 0; i < files->options->output_count; i++) {
            cleanup_free char *path = numbered_path(&files->options->outputs[i], files->number);
            TRY_ALLOC(path);
            taken |= access(path, F_OK) == 0;
        }
    }
    return NULL;
}

/* NUMBER 0 means the path as it was given. */
static struct error *open_output(const struct record_output *plan, unsigned number,
                                 struct output *output)
{
    cleanup_free char *numbered = number ? numbered_path(plan, number) : NULL;
    TRY_ALLOC(numbered || !number);
    struct output_options options = {.private = true, .keep_old = plan->keep_old && !number};
    return export_open_with(plan->exporter, number ? numbered : plan->path, options, output);
}

static void close_file(struct record_file *file)
{
    wick_writer_destroy(TAKE(file->writer));
    output_deinit(&file->output);
}

/* A window is kept off the disk on purpose, and a pipe or a device has no place beside it. */
static void open_safety_copy(struct record_files *files)
{
    const struct record_options *options = files->options;
    const char *beside = NULL;
    for (size_t i = 0; i < options->output_count; i++) {
        const struct record_file *file = &files->files[i];
        if (!file->output.temporary)
            continue;
        if (file->writer)
            return;
        beside = beside ?: file->output.path;
    }
    if (beside && !options->window)
        safety_copy_open(&files->safety_copy, beside, options->capture.reporter);
}

struct error *record_files_rotate(struct record_files *files)
{
    const struct record_options *options = files->options;
    if (options->rotate)
        TRY(choose_number(files));
    files->all_streamed = true;
    for (size_t i = 0; i < options->output_count; i++) {
        struct record_file *file = &files->files[i];
        file->plan = &options->outputs[i];
        file->number = options->rotate ? files->number : 0;
        TRY(open_output(file->plan, file->number, &file->output));
        if (exporter_is_native(file->plan->exporter) && !options->window)
            TRY(wick_writer_create(&file->output, &file->writer));
        files->all_streamed &= file->writer != NULL;
    }
    open_safety_copy(files);
    return NULL;
}

struct error *record_files_open(struct record_files *files, const struct record_options *options)
{
    *files = (struct record_files){options};
    TRY_ALLOC(files->files = calloc(options->output_count + 1, sizeof(*files->files)));
    return record_files_rotate(files);
}

void record_files_deinit(struct record_files *files)
{
    for (size_t i = 0; files->files && i < files->options->output_count; i++)
        close_file(&files->files[i]);
    free(TAKE(files->files));
    safety_copy_remove(&files->safety_copy);
}

static struct error *flush_file(struct record_files *files, struct record_file *file,
                                const struct profile *profile, bool last)
{
    struct error *error = wick_writer_update(file->writer, profile);
    if (!error && last)
        error = wick_writer_end(file->writer);
    if (!error)
        error = output_commit(&file->output);
    if (error && file->output.written && file->output.path && !file->output.temporary)
        error = error_add_remedy(error, "what was written before is kept");
    files->completed += last && !error;
    if (error || last)
        close_file(file);
    return error;
}

static struct error *flush_streams(struct record_files *files, struct profile *profile, bool last)
{
    struct error *error = NULL;
    for (size_t i = 0; i < files->options->output_count; i++)
        if (files->files[i].writer)
            error = error_first(error, flush_file(files, &files->files[i], profile, last));
    vector_for_each (event, &profile->events)
        event->barrier = event->count;
    return error;
}

struct error *record_files_flush(struct record_files *files, struct profile *profile)
{
    safety_copy_update(&files->safety_copy, profile);
    return flush_streams(files, profile, false);
}

/* View options shape pictures and conversions; the recording itself keeps everything. */
static struct error *write_whole(const struct record_files *files, const struct record_output *plan,
                                 const struct profile *profile, struct output *output)
{
    struct export_options options = {0};
    if (!exporter_is_native(plan->exporter))
        options = files->options->export;
    options.reporter = files->options->capture.reporter;
    return export_profile(plan->exporter, profile, &options, output);
}

/* The safety copy may hold the very room that the file needs. */
static struct error *complete_file(struct record_files *files, struct record_file *file,
                                   const struct profile *profile)
{
    struct error *error = write_whole(files, file->plan, profile, &file->output);
    if (!error || (error->number != ENOSPC && error->number != EDQUOT) || !file->output.temporary ||
        !files->safety_copy.writer)
        return error;
    error_destroy(error);
    close_file(file);
    safety_copy_remove(&files->safety_copy);
    TRY(open_output(file->plan, file->number, &file->output));
    return write_whole(files, file->plan, profile, &file->output);
}

struct error *record_files_complete(struct record_files *files, struct profile *profile)
{
    struct error *error = flush_streams(files, profile, true);
    profile_sort(profile);
    for (size_t i = 0; i < files->options->output_count; i++) {
        struct record_file *file = &files->files[i];
        if (!file->output.name)
            continue;
        struct error *failure = complete_file(files, file, profile);
        files->completed += !failure;
        error = error_first(error, failure);
        close_file(file);
    }
    safety_copy_remove(&files->safety_copy);
    return error;
}

struct error *record_files_save_copy(struct record_files *files, const struct profile *profile)
{
    TRY(choose_number(files));
    for (size_t i = 0; i < files->options->output_count; i++) {
        const struct record_output *plan = &files->options->outputs[i];
        if (string_equal(plan->path, "-"))
            continue;
        cleanup_output struct output output = {0};
        TRY(open_output(plan, files->number, &output));
        TRY(write_whole(files, plan, profile, &output));
        /* A copy is no stand-in for the whole recording, but counts among numbered files. */
        files->completed += files->options->rotate != 0;
        reporter_notice(files->options->capture.reporter, "saved %s", output.name);
    }
    return NULL;
}
