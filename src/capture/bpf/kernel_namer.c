#include "capture/bpf/kernel_namer.h"

#include "capture/bpf/kernel/namer.h"
#include "capture/bpf/libbpf_log.h"
#include "capture/bpf/programs.h"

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

void kernel_namer_load(struct kernel_namer *namer)
{
    if (namer->tried)
        return;
    namer->tried = true;
    if (!may_load_programs() || !may_see_addresses())
        return;
    libbpf_print_fn_t printer = libbpf_log_mute();
    namer->skeleton = namer_bpf__open_and_load();
    libbpf_log_restore(printer);
}

static bool run_query(const struct kernel_namer *namer, struct name_query *query)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = query, .ctx_size_in = sizeof(*query));
    if (bpf_prog_test_run_opts(bpf_program__fd(namer->skeleton->progs.name_address), &run) != 0)
        return false;
    query->name[sizeof(query->name) - 1] = '\0';
    return query->name[0];
}

/* A system call without arguments has one wrapper for both ABIs, and the kernel gives either name.
 */
static bool prefer_native_wrapper(const struct kernel_namer *namer, struct name_query *found)
{
    static const char foreign[] = "__ia32_sys_";
    if (!starts_with(found->name, foreign))
        return true;
    struct name_query native = {0};
    snprintf(native.name, sizeof(native.name), "__x64_sys_%s", found->name + strlen(foreign));
    struct name_query answer = native;
    if (!run_query(namer, &answer))
        return false;
    if (string_equal(answer.name, found->name))
        *found = native;
    return true;
}

bool kernel_namer_ask(void *context, uint64_t address, struct buffer *name)
{
    struct kernel_namer *namer = context;
    kernel_namer_load(namer);
    struct name_query query = {.address = address};
    if (!namer->skeleton || !run_query(namer, &query) || !prefer_native_wrapper(namer, &query))
        return false;
    if (!starts_with(query.name, "0x"))
        buffer_append(name, query.name, strcspn(query.name, " "));
    return true;
}

void kernel_namer_deinit(struct kernel_namer *namer)
{
    namer_bpf__destroy(TAKE(namer->skeleton));
}
