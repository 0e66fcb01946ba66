#include "engine/sink/record_files.h"

#include "base/cause.h"

#include <errno.h>

/* profile.wick becomes profile.0001.wick. */
static char *numbered_path(const struct record_output *plan, unsigned number)
{
    size_t length = strlen(plan->path) - exporter_ending_length(plan->exporter, plan->path);
    return string_printf("%.*s.%04u%s", (int)length, plan->path, number, plan->path + length);
}

/* Adds the next number that none of the files has yet, so that an earlier run's are kept. */
static struct error *choose_number(struct record_files *files)
{
    unsigned number = *vector_last(&files->numbers);
    for (bool taken = true; taken;) {
        number++;
        taken = false;
        vector_for_each (destination, &files->destinations) {
            cleanup_free char *path = numbered_path(destination->plan, number);
            TRY_ALLOC(path);
            taken |= access(path, F_OK) == 0;
        }
    }
    TRY_ALLOC(vector_push(&files->numbers, number));
    return NULL;
}

/* The first sink to reach an interval chooses its number for all. */
static struct error *path_for(const struct destination *destination, unsigned serial, char **path)
{
    struct record_files *files = destination->files;
    struct error *error = NULL;
    pthread_mutex_lock(&files->lock);
    while (!error && files->numbers.count <= serial)
        error = choose_number(files);
    unsigned number = error ? 0 : files->numbers.items[serial];
    pthread_mutex_unlock(&files->lock);
    TRY(error);
    *path = number ? numbered_path(destination->plan, number) : strdup(destination->plan->path);
    TRY_ALLOC(*path);
    return NULL;
}

static struct error *open_numbered(const struct destination *destination, unsigned serial,
                                   struct record_file *file)
{
    cleanup_free char *path = NULL;
    TRY(path_for(destination, serial, &path));
    return record_file_open_new(file, path_base(path));
}

static struct error *note_written(struct record_files *files, const struct record_file *file)
{
    struct written_file written = {strdup(file->output.name)};
    if (record_file_is_on_disk(file))
        fstat(file->output.fd, &written.status);
    written.status.st_size = (off_t)file->size;
    pthread_mutex_lock(&files->lock);
    bool noted = written.name && vector_push(&files->written, written);
    pthread_mutex_unlock(&files->lock);
    if (noted)
        return NULL;
    free(written.name);
    return error_no_memory();
}

/* Moves on from a complete file to the one of INTERVAL. */
static struct error *open_next(struct destination *destination, const struct interval *interval)
{
    if (!destination->complete)
        return NULL;
    destination->complete = false;
    struct error *error = note_written(destination->files, &destination->file);
    record_file_close(&destination->file);
    return error ?: open_numbered(destination, interval->serial, &destination->file);
}

/* Gives ERROR back. From a destination's first error on, its intervals are kept for a rescue. */
static struct error *keep_if_failed(struct destination *destination, struct interval *interval,
                                    struct error *error)
{
    if (error)
        destination->failure = error->number ?: -1;
    if (destination->failure && vector_push(&destination->unwritten, interval))
        interval_retain(interval);
    return error;
}

static struct error *take_piece(void *context, struct interval *interval)
{
    struct destination *destination = context;
    if (destination->failure)
        return keep_if_failed(destination, interval, NULL);
    struct record_file *file = &destination->file;
    struct error *error = open_next(destination, interval);
    uint64_t size_before = file->size;
    error = error ?: record_file_append(file, &interval->stream);
    if (!error && interval->form == INTERVAL_LAST_PIECE) {
        error = record_file_restore(file);
        destination->complete = !error;
    }
    if (error)
        file->size = size_before;
    return keep_if_failed(destination, interval, error);
}

static void remove_safety_copy(struct record_files *files)
{
    output_remove(&files->safety_copy.output);
    record_file_close(&files->safety_copy);
}

static struct error *append_to_safety_copy(struct record_files *files, const struct interval *piece)
{
    if (!files->safety_copy.base) {
        cleanup_free char *beside = NULL;
        TRY(path_for(files->safety_copy_beside, piece->serial, &beside));
        cleanup_free char *base = string_printf("%s.unfinished.wick", path_base(beside));
        TRY_ALLOC(base);
        TRY(record_file_open_new(&files->safety_copy, base));
    }
    return record_file_append(&files->safety_copy, &piece->stream);
}

/* It is no output itself, so its failure is only a notice. Its room goes to the real ones. */
static void update_safety_copy(struct record_files *files, const struct interval *piece)
{
    struct error *error = files->safety_copy_beside ? append_to_safety_copy(files, piece) : NULL;
    if (!error)
        return;
    remove_safety_copy(files);
    files->safety_copy_beside = NULL;
    if (piece->form != INTERVAL_LAST_PIECE || files->options->rotate)
        reporter_advise(files->options->capture.reporter, error->cause,
                        "if wick is killed, this recording will be lost: %s", error->message);
    error_destroy(error);
}

/* View options shape pictures and conversions; a .wick file keeps everything. */
static struct error *export_to(const struct record_files *files, struct record_file *file,
                               const struct interval *interval)
{
    struct export_options options = {0};
    if (!exporter_is_native(file->exporter))
        options = files->options->export;
    options.reporter = files->options->capture.reporter;
    return record_file_export(file, interval->profile, &options);
}

static struct error *write_whole(struct destination *destination, const struct interval *interval)
{
    struct record_files *files = destination->files;
    struct record_file *file = &destination->file;
    TRY(open_next(destination, interval));
    struct error *error = export_to(files, file, interval);
    /* The safety copy may hold the very room that the file needs. */
    if (error && (error->number == ENOSPC || error->number == EDQUOT) && files->safety_copy.base &&
        file->output.temporary) {
        error_destroy(error);
        remove_safety_copy(files);
        error = output_start_over(&file->output) ?: export_to(files, file, interval);
    }
    destination->complete = !error;
    if (error)
        record_file_close(file);
    return error;
}

static struct error *save_copy(const struct destination *destination,
                               const struct interval *interval)
{
    struct record_files *files = destination->files;
    cleanup(record_file_close) struct record_file copy = {&destination->folder,
                                                          destination->plan->exporter};
    if (string_equal(destination->plan->path, "-"))
        return NULL;
    TRY(open_numbered(destination, interval->serial, &copy));
    TRY(export_to(files, &copy, interval));
    reporter_notice(files->options->capture.reporter, "saved %s", copy.output.name);
    /* A copy is no stand-in for the whole recording, but counts among numbered files. */
    return files->options->rotate ? note_written(files, &copy) : NULL;
}

static struct error *take_for_whole_files(void *context, struct interval *interval)
{
    struct record_files *files = context;
    struct error *error = NULL;
    if (interval->form & INTERVAL_STREAM) {
        update_safety_copy(files, interval);
    } else if (interval->form == INTERVAL_WHOLE) {
        vector_for_each (destination, &files->destinations) {
            if (destination->streamed)
                continue;
            struct error *own = destination->failure ? NULL : write_whole(destination, interval);
            error = error_first(error, keep_if_failed(destination, interval, own));
        }
        remove_safety_copy(files);
    } else {
        vector_for_each (destination, &files->destinations)
            error = error_first(error, save_copy(destination, interval));
        /* The recording is worth more than one copy of it. */
        if (error)
            reporter_advise(files->options->capture.reporter, error->cause, "%s", error->message);
        error_destroy(TAKE(error));
    }
    return error;
}

static struct error *open_first(struct destination *destination)
{
    const struct record_options *options = destination->files->options;
    const struct record_output *plan = destination->plan;
    destination->streamed = exporter_is_native(plan->exporter) && !options->window;
    destination->file = (struct record_file){&destination->folder, plan->exporter,
                                             options->capture.reporter, destination->streamed};
    int number = string_equal(plan->path, "-") ? 0 : folder_init(&destination->folder, plan->path);
    if (number)
        return output_error(plan->path, number);
    return options->rotate ? open_numbered(destination, 1, &destination->file)
                           : record_file_open_given(&destination->file, plan->path, plan->keep_old);
}

/* A window is kept off the disk on purpose, and a pipe or a device has no place beside it. */
static const struct destination *place_for_safety_copy(const struct record_files *files)
{
    const struct destination *first = NULL;
    vector_for_each (destination, &files->destinations) {
        if (!record_file_is_on_disk(&destination->file))
            continue;
        if (destination->streamed || files->options->window)
            return NULL;
        first = first ?: destination;
    }
    return first;
}

struct error *record_files_open(struct record_files *files, const struct record_options *options)
{
    *files = (struct record_files){options, .lock = PTHREAD_MUTEX_INITIALIZER};
    TRY_ALLOC(vector_push(&files->numbers, 0));
    for (size_t i = 0; i < options->output_count; i++)
        TRY_ALLOC(
            vector_push(&files->destinations, (struct destination){files, &options->outputs[i]}));
    vector_for_each (destination, &files->destinations)
        TRY(open_first(destination));
    files->safety_copy_beside = place_for_safety_copy(files);
    if (files->safety_copy_beside)
        files->safety_copy =
            (struct record_file){&files->safety_copy_beside->folder, exporter_named("wick")};
    return NULL;
}

struct error *record_files_add_sinks(struct record_files *files, struct delivery *delivery)
{
    struct sink_options whole = {INTERVAL_COPY, take_for_whole_files, files};
    vector_for_each (destination, &files->destinations) {
        if (destination->streamed)
            TRY(delivery_add_sink(
                delivery, &(struct sink_options){INTERVAL_STREAM, take_piece, destination}));
        else
            whole.forms |= INTERVAL_WHOLE;
    }
    if (files->safety_copy_beside)
        whole.forms |= INTERVAL_STREAM;
    return files->destinations.count ? delivery_add_sink(delivery, &whole) : NULL;
}

static bool is_there(const struct written_file *file)
{
    struct stat there;
    return !file->status.st_mode ||
           (lstat(file->name, &there) == 0 && is_same_file(&there, &file->status) &&
            there.st_size == file->status.st_size);
}

struct error *record_files_finish(struct record_files *files, struct record_summary *summary)
{
    struct error *error = NULL;
    vector_for_each (destination, &files->destinations) {
        if (!destination->complete)
            continue;
        struct error *own = record_file_restore(&destination->file);
        if (own)
            destination->failure = own->number ?: -1;
        error = error_first(error, own ?: note_written(files, &destination->file));
    }
    vector_for_each (file, &files->written) {
        if (!is_there(file))
            summary->files_gone++;
        else if (!vector_push(&summary->files, file->name))
            error = error_first(error, error_no_memory());
    }
    return error;
}

void record_files_deinit(struct record_files *files)
{
    remove_safety_copy(files);
    vector_for_each (destination, &files->destinations) {
        record_file_close(&destination->file);
        folder_deinit(&destination->folder);
        vector_for_each (interval, &destination->unwritten)
            interval_destroy(*interval);
        vector_deinit(&destination->unwritten);
    }
    vector_for_each (file, &files->written)
        free(file->name);
    vector_deinit(&files->destinations);
    vector_deinit(&files->numbers);
    vector_deinit(&files->written);
}
