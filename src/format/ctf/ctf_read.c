/* Reads the folder that `perf data convert --all --to-ctf` makes: one stream file for each CPU. */
#include "base/cause.h"
#include "base/input_limits.h"
#include "format/ctf/ctf_mappings.h"
#include "format/ctf/ctf_stream.h"
#include "ingest/perf_record.h"
#include "object/untrusted.h"

#include <dirent.h>
#include <errno.h>

enum { STREAM_LIMIT = 8192, NO_EVENT = -1 };

/* What the events of one class become. */
struct use {
    bool wanted;
    enum record_type type;
    ptrdiff_t event; /* for samples: in the profile, or NO_EVENT */
    bool has_period, has_ip;
};

struct reader {
    struct import *import;
    const char *folder;
    struct ctf_metadata metadata;
    VECTOR(struct ctf_stream) streams;
    VECTOR(struct use) uses; /* by class */
    struct perf_recording recording;
    struct ctf_mappings mappings;
    struct perf_record *sample;
    bool has_cpus, has_mappings;
    uint64_t size;
};

static void reader_deinit(struct reader *reader)
{
    vector_for_each (stream, &reader->streams)
        ctf_stream_deinit(stream);
    vector_deinit(&reader->streams);
    vector_deinit(&reader->uses);
    ctf_metadata_deinit(&reader->metadata);
    perf_recording_deinit(&reader->recording);
    ctf_mappings_deinit(&reader->mappings);
    free(reader->sample);
}

static struct error *read_metadata(struct reader *reader)
{
    cleanup_free char *path = string_printf("%s/metadata", reader->folder);
    cleanup_buffer struct buffer text = {0};
    TRY_ALLOC(path);
    TRY(untrusted_read(path, NULL, LIMIT_LINE_BYTES, &text));
    const char *bytes = buffer_string(&text);
    return ctf_metadata_parse(bytes, text.length, &reader->metadata);
}

static struct error *open_stream(struct reader *reader, const char *name)
{
    cleanup_free char *path = string_printf("%s/%s", reader->folder, name);
    struct stat status;
    int fd;
    TRY_ALLOC(path && vector_reserve(&reader->streams, reader->streams.count + 1));
    if (reader->streams.count == STREAM_LIMIT)
        return error_create(ERROR_INPUT, "it has more CTF streams than the limit of %d",
                            STREAM_LIMIT);
    TRY(untrusted_open(path, NULL, &fd, &status));
    struct ctf_stream *stream = &reader->streams.items[reader->streams.count++];
    TRY(ctf_stream_init(&reader->metadata, fd, stream));
    /* perf puts every event on CPU 0 unless it recorded which. */
    reader->has_cpus |= stream->cpu != 0;
    reader->size += stream->size;
    return NULL;
}

static int is_stream(const struct dirent *entry)
{
    return starts_with(entry->d_name, "perf_stream_");
}

/* In order of CPU, since the first has the events that are not samples, and wins a tie. */
static struct error *open_streams(struct reader *reader)
{
    struct dirent **entries;
    int count = scandir(reader->folder, &entries, is_stream, versionsort);
    if (count < 0)
        return error_from_errno(errno, "cannot list the CTF folder");
    struct error *error = NULL;
    for (int i = 0; i < count; i++) {
        if (!error)
            error = open_stream(reader, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    if (count)
        return error;
    return error_create(ERROR_INPUT, "the CTF folder has no perf_stream_N file; copy all of it");
}

static struct error *declare_event(struct reader *reader, const char *name, struct use *use)
{
    size_t index;
    TRY(perf_recording_add_event(&reader->recording, name,
                                 use->has_period ? perf_unit_of(name) : UNIT_SAMPLES, &index));
    reader->import->profile->events.items[index].flags =
        EVENT_TIMED | (reader->has_cpus ? EVENT_HAS_CPU : 0);
    use->event = (ptrdiff_t)index;
    return NULL;
}

static struct error *classify_events(struct reader *reader)
{
    static const struct {
        const char *name;
        enum record_type type;
    } sideband[] = {
        {"perf_comm", RECORD_NAME}, {"perf_fork", RECORD_FORK}, {"perf_exit", RECORD_EXIT},
        {"perf_mmap", RECORD_MAP},  {"perf_mmap2", RECORD_MAP},
    };
    vector_for_each (class, &reader->metadata.classes) {
        struct use use = {
            .type = RECORD_SAMPLE,
            .event = NO_EVENT,
            .has_period = ctf_struct_has(&class->payload, CTF_PERIOD),
            .has_ip = ctf_struct_has(&class->payload, CTF_IP),
        };
        use.wanted = use.has_ip || use.has_period;
        if (use.wanted && !perf_event_is_dummy(class->name))
            TRY(declare_event(reader, class->name, &use));
        for (size_t i = 0; !use.wanted && i < ARRAY_SIZE(sideband); i++)
            if (string_equal(class->name, sideband[i].name))
                use = (struct use){.wanted = true, .type = sideband[i].type};
        TRY_ALLOC(vector_push(&reader->uses, use));
    }
    return NULL;
}

static struct error *add_sample(struct reader *reader, const struct ctf_event *event,
                                struct use *use, struct record record)
{
    struct perf_record *sample = reader->sample;
    if (use->event == NO_EVENT)
        TRY(declare_event(reader, reader->metadata.classes.items[event->class].name, use));
    sample->record = record;
    sample->record.sample = (struct sample_record){
        .event = (uint32_t)use->event,
        .weight = use->has_period ? event->numbers[CTF_PERIOD] : 1,
    };
    /* The mode is not kept, but kernels lie in the upper half. */
    bool in_kernel = event->numbers[CTF_IP] > INT64_MAX;
    struct cursor chain = event->chain;
    size_t count = 0;
    while (cursor_left(&chain) && count < ARRAY_SIZE(sample->chain))
        sample->chain[count++] = cursor_u64(&chain);
    perf_record_split_chain(sample, count, in_kernel);
    if (!sample->record.sample.kernel_depth && !sample->record.sample.user_depth && use->has_ip) {
        sample->chain[0] = event->numbers[CTF_IP];
        perf_record_split_chain(sample, 1, in_kernel);
    }
    return perf_recording_handle(&reader->recording, sample->record, false);
}

static struct error *handle_event(struct reader *reader, const struct ctf_event *event)
{
    struct use *use = &reader->uses.items[event->class];
    const uint64_t *numbers = event->numbers;
    struct record record = {
        .type = use->type,
        .time = numbers[CTF_TIME],
        .pid = (uint32_t)numbers[CTF_PID],
        .tid = (uint32_t)numbers[CTF_TID],
        .cpu = reader->has_cpus ? (uint16_t)MIN(numbers[CTF_CPU], CPU_UNKNOWN) : CPU_UNKNOWN,
    };
    if (!use->wanted)
        return NULL;
    if (use->type == RECORD_SAMPLE)
        return add_sample(reader, event, use, record);
    if (use->type == RECORD_MAP) {
        record.map = (struct map_record){.start = numbers[CTF_START], .path = event->text};
        reader->has_mappings = true;
        TRY(ctf_mappings_complete(&reader->mappings, &record));
    } else if (use->type == RECORD_NAME) {
        record.name.text = event->text;
    } else {
        record.fork.parent_pid = (uint32_t)numbers[CTF_PARENT_PID];
        record.fork.parent_tid = (uint32_t)numbers[CTF_PARENT_TID];
        /* perf makes up an event with no time for each task that was already there. */
        record.fork.existing = !record.time;
    }
    return perf_recording_handle(&reader->recording, record, false);
}

static struct error *merge_streams(struct reader *reader)
{
    for (;;) {
        struct ctf_stream *next = NULL;
        uint64_t done = 0;
        vector_for_each (stream, &reader->streams) {
            done += stream->offset;
            if (!stream->ended &&
                (!next || stream->event.numbers[CTF_TIME] < next->event.numbers[CTF_TIME]))
                next = stream;
        }
        if (!next)
            return NULL;
        reporter_progress(reader->import->reporter, "reading samples", done, reader->size);
        TRY(handle_event(reader, &next->event));
        TRY(ctf_stream_next(next));
    }
}

static void report_problems(struct reader *reader)
{
    struct profile *profile = reader->import->profile;
    vector_for_each (stream, &reader->streams) {
        if (!stream->damaged)
            continue;
        char what[256];
        snprintf(what, sizeof(what),
                 "a CTF stream is cut short or damaged at byte %s; what came before was read",
                 format_count(stream->offset).text);
        profile->truncated = true;
        profile_set_problem(profile, PROBLEM_CUT, what, "copy or convert the recording again");
    }
    if (!reader->has_mappings)
        profile_set_problem(profile, "ctf mappings",
                            "the CTF has no mmap events, so tasks and their code have no names",
                            "convert it again with `perf data convert --all`");
    else if (reader->mappings.used_files)
        profile_set_problem(profile, "ctf mappings",
                            "CTF has no build ids, so names come from the files that are now at "
                            "the recorded paths",
                            remedy_for(CAUSE_FILES_MAY_DIFFER));
}

static struct error *read_ctf(struct import *import)
{
    if (!input_is_directory(import->input))
        return error_create(ERROR_INPUT, "this is the metadata of a CTF trace, which holds no "
                                         "samples; give the folder that it lies in");
    cleanup(reader_deinit) struct reader reader = {import, input_name(import->input)};
    const struct ctf_metadata *metadata = &reader.metadata;
    TRY_ALLOC(reader.sample = malloc(sizeof(*reader.sample)));
    TRY(read_metadata(&reader));
    TRY(open_streams(&reader));
    struct perf_origin origin = {metadata->host, metadata->release, metadata->architecture};
    TRY(perf_recording_init(import, origin, perf_machine_named(origin.architecture),
                            &reader.recording));
    reader.mappings =
        (struct ctf_mappings){import->symbols, reader.recording.same_host, import->profile->owner};
    TRY(classify_events(&reader));
    TRY(merge_streams(&reader));
    TRY(perf_recording_finish(&reader.recording));
    report_problems(&reader);
    return profile_check(import->profile);
}

static enum confidence detect_ctf(const struct input_head *head)
{
    static const char signature[] = "/* CTF 1.";
    if (!head->directory)
        return head->size >= strlen(signature) &&
                       memcmp(head->bytes, signature, strlen(signature)) == 0
                   ? CONFIDENCE_CERTAIN
                   : CONFIDENCE_NONE;
    cleanup_free char *path = string_printf("%s/metadata", head->directory);
    return path && access(path, F_OK) == 0 ? CONFIDENCE_LIKELY : CONFIDENCE_NONE;
}

const struct importer ctf_importer = {
    .name = "ctf",
    .title = "CTF from perf",
    .detect = detect_ctf,
    .read = read_ctf,
    .names_addresses = true,
};
