/* The importers that take their bytes as they are. */
#include "format/perf_script/perf_script_read.h"
#include "fuzz.h"

static void read_as(const struct importer *importer, const uint8_t *data, size_t size)
{
    importer->detect(&(struct input_head){(const char *)data, size, size % 2});
    exercise(import_bytes(data, size, importer), size);
}

/* Decompression, text encodings, telling the format, .wick's framing, and folded text. */
void fuzz_any_format(const uint8_t *data, size_t size)
{
    exercise(import_bytes(data, size, NULL), size);
    exercise(import_bytes(data, size, &folded_importer), size);
}

void fuzz_firefox(const uint8_t *data, size_t size)
{
    read_as(&firefox_importer, data, size);
}

void fuzz_jfr(const uint8_t *data, size_t size)
{
    read_as(&jfr_importer, data, size);
}

void fuzz_json_profiles(const uint8_t *data, size_t size)
{
    read_as(&speedscope_importer, data, size);
    read_as(&cpuprofile_importer, data, size);
}

void fuzz_trace(const uint8_t *data, size_t size)
{
    read_as(&trace_importer, data, size);
}

void fuzz_perf_data(const uint8_t *data, size_t size)
{
    read_as(&perf_data_importer, data, size);
}

static struct error *read_for_collapse(struct import *import)
{
    return perf_script_read(import, &(struct perf_script_options){true, true, true, true});
}

void fuzz_perf_script(const uint8_t *data, size_t size)
{
    struct importer importer = perf_script_importer;
    if (size % 3 == 0)
        importer.read = read_for_collapse;
    read_as(&importer, data, size);
}

void fuzz_pprof(const uint8_t *data, size_t size)
{
    read_as(&pprof_importer, data, size);
}

void fuzz_printed_stacks(const uint8_t *data, size_t size)
{
    read_as(&bcc_importer, data, size);
    read_as(&bpftrace_importer, data, size);
    read_as(&dtrace_importer, data, size);
    read_as(&plain_stacks_importer, data, size);
}

void fuzz_backtraces(const uint8_t *data, size_t size)
{
    read_as(&backtraces_importer, data, size);
}
