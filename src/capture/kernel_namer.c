#include "capture/kernel_namer.h"

#include "capture/bpf/namer.h"
#include "capture/programs.h"
#include "capture/silence.h"

#include <bpf/bpf.h>
#include <fcntl.h>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion"
#include "namer.skel.h"
#pragma GCC diagnostic pop

/* The program would answer anyway, but whoever hid the addresses did not mean it to. */
static bool may_see_addresses(void)
{
    char text[1024];
    cleanup_close int file = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    /* The first address may really be 0: that of a per-CPU variable. */
    ssize_t size = file < 0 ? -1 : read(file, text, sizeof(text) - 1);
    text[MAX(size, 0)] = '\0';
    for (const char *line = text; line; line = strchr(line + 1, '\n'))
        if (strtoull(line, NULL, 16))
            return true;
    return false;
}

static void load(struct kernel_namer *namer)
{
    namer->tried = true;
    if (!may_load_programs() || !may_see_addresses())
        return;
    libbpf_print_fn_t printer = silence_libbpf();
    namer->skeleton = namer_bpf__open_and_load();
    restore_libbpf(printer);
}

bool kernel_namer_ask(void *context, uint64_t address, struct buffer *name)
{
    struct kernel_namer *namer = context;
    if (!namer->tried)
        load(namer);
    struct name_query query = {.address = address};
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &query, .ctx_size_in = sizeof(query));
    if (!namer->skeleton ||
        bpf_prog_test_run_opts(bpf_program__fd(namer->skeleton->progs.name_address), &run) != 0)
        return false;
    query.name[sizeof(query.name) - 1] = '\0';
    /* The kernel gives any one of a function's names, and this one would be misleading. */
    if (!query.name[0] || starts_with(query.name, "__ia32_"))
        return false;
    if (!starts_with(query.name, "0x"))
        buffer_append(name, query.name, strcspn(query.name, " "));
    return true;
}

void kernel_namer_deinit(struct kernel_namer *namer)
{
    namer_bpf__destroy(TAKE(namer->skeleton));
}
