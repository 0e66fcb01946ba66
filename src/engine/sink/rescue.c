#include "engine/sink/rescue.h"

#include "base/cause.h"

#include <errno.h>
#include <time.h>

struct rescue {
    const struct destination *failed;
    const struct profile *last;
    bool from_stream; /* rather than from profiles, which may have dropped what was streamed */
    char base[64];    /* further files get free names after it */
    struct record_file file;
    struct buffer names;
};

static void finish_file(struct rescue *rescue)
{
    buffer_printf(&rescue->names, "%s%s", rescue->names.length ? ", " : "",
                  rescue->file.output.name);
    record_file_close(&rescue->file);
}

/* What reached the failed file, and then the pieces that did not. */
static struct error *save_stream(struct rescue *rescue)
{
    struct output *output = &rescue->file.output;
    TRY(record_file_open_new(&rescue->file, rescue->base));
    TRY(record_file_copy(&rescue->failed->file, output));
    vector_for_each (entry, &rescue->failed->unwritten) {
        const struct interval *piece = *entry;
        buffer_append(&output->buffer, piece->stream.data, piece->stream.length);
        TRY(output_flush(output));
        if (piece->form != INTERVAL_LAST_PIECE || entry == vector_last(&rescue->failed->unwritten))
            continue;
        TRY(output_commit(output));
        finish_file(rescue);
        TRY(record_file_open_new(&rescue->file, rescue->base));
    }
    TRY(output_commit(output));
    finish_file(rescue);
    return NULL;
}

static struct error *save_profile(struct rescue *rescue, const struct profile *profile)
{
    TRY(record_file_open_new(&rescue->file, rescue->base));
    TRY(record_file_export(&rescue->file, profile, &(struct export_options){0}));
    finish_file(rescue);
    return NULL;
}

static struct error *save_profiles(struct rescue *rescue)
{
    vector_for_each (interval, &rescue->failed->unwritten)
        if ((*interval)->snapshot)
            TRY(save_profile(rescue, (*interval)->snapshot));
    return save_profile(rescue, rescue->last);
}

static bool save_in(struct rescue *rescue, const struct folder *folder)
{
    rescue->file = (struct record_file){folder, exporter_named("wick")};
    buffer_clear(&rescue->names);
    cleanup(error_destroy_pointer) struct error *error =
        rescue->from_stream ? save_stream(rescue) : save_profiles(rescue);
    record_file_close(&rescue->file);
    return !error;
}

static bool save_under(struct rescue *rescue, const char *path)
{
    cleanup_free char *inside = string_printf("%s/", path);
    cleanup(folder_deinit) struct folder folder = {0};
    return inside && folder_init(&folder, inside) == 0 && save_in(rescue, &folder);
}

/* Whoever closes a pipe wants no more. */
static const struct destination *worth_rescuing(const struct record_files *files)
{
    const struct destination *first = NULL;
    vector_for_each (destination, &files->destinations) {
        if (!destination->failure)
            return NULL;
        if (destination->failure != EPIPE)
            first = first ?: destination;
    }
    return first;
}

struct error *rescue_samples(const struct record_files *files, struct profile *last,
                             struct error *failure)
{
    const struct destination *failed = worth_rescuing(files);
    if (!failed)
        return failure;
    struct rescue rescue = {failed, last,
                            failed->streamed && record_file_can_be_copied(&failed->file)};
    snprintf(rescue.base, sizeof(rescue.base), "wick-%lld-%d.wick", (long long)time(NULL),
             getpid());
    bool part = files->options->rotate, any = false;
    vector_for_each (event, &last->events) {
        any |= event->count || event->expired;
        if (event->expired && !rescue.from_stream && !files->options->rotate) {
            part = true;
            event->cpu_time = event->sampled_time = 0;
        }
    }
    /* /tmp is often on the disk that has just filled up. A recording is smaller than a picture. */
    const char *beside = failed->folder.given;
    const struct reporter *reporter = files->options->capture.reporter;
    if (any &&
        (save_under(&rescue, getenv("TMPDIR") ?: "/tmp") || save_under(&rescue, "/dev/shm") ||
         (beside && !starts_with(beside, "/dev/") && save_in(&rescue, &failed->folder))))
        failure = error_add_remedy(error_worded(reporter ? reporter->wording : NULL, failure),
                                   "%s is saved in %s",
                                   part ? "the recording's last part" : "the whole recording",
                                   buffer_string(&rescue.names));
    buffer_deinit(&rescue.names);
    return failure;
}
