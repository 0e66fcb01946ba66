#include "capture/kernel_frames.h"

enum frame_role { ROLE_OTHER, ROLE_TRACING, ROLE_INTERRUPT_ENTRY, ROLE_SOFTIRQ };

static const struct {
    const char *prefix;
    enum frame_role role;
} roles[] = {
    {"bpf_trace_run", ROLE_TRACING},
    {"__bpf_trace_", ROLE_TRACING},
    {"__traceiter_", ROLE_TRACING},
    {"perf_trace_", ROLE_TRACING},
    {"perf_syscall_", ROLE_TRACING},
    {"trace_syscall_", ROLE_TRACING},
    {"asm_sysvec_", ROLE_INTERRUPT_ENTRY},
    {"asm_fred_entrypoint", ROLE_INTERRUPT_ENTRY},
    {"asm_common_interrupt", ROLE_INTERRUPT_ENTRY},
    {"el1h_64_irq_handler", ROLE_OTHER},
    {"el1h_64_irq", ROLE_INTERRUPT_ENTRY},
    {"__do_softirq", ROLE_SOFTIRQ},
    {"__softirqentry_text_start", ROLE_SOFTIRQ},
    {"handle_softirqs", ROLE_SOFTIRQ},
};

/* Of the INDEXth frame from the leaf. */
static struct error *role_of(struct recording *recording, const struct sample_record *sample,
                             size_t index, enum frame_role *role)
{
    uint64_t address = sample->kernel_chain[index] - 1;
    const uint64_t *known = map_find(&recording->kernel_frames, address);
    *role = known ? (enum frame_role)known[0] : ROLE_OTHER;
    if (known)
        return NULL;
    const char *name;
    TRY(ingest_kernel_name(recording->ingest, address, &name));
    for (size_t i = 0; name && i < ARRAY_SIZE(roles); i++) {
        if (starts_with(name, roles[i].prefix)) {
            *role = roles[i].role;
            break;
        }
    }
    TRY_ALLOC(map_set(&recording->kernel_frames, address, *role));
    return NULL;
}

static void drop_frames(struct sample_record *sample, size_t count)
{
    sample->kernel_chain += count;
    sample->kernel_depth -= count;
}

struct error *drop_tracing_frames(struct recording *recording, struct sample_record *sample)
{
    enum { DEEPEST = 6 };
    for (size_t count = MIN(sample->kernel_depth, DEEPEST); count; count--) {
        enum frame_role role;
        TRY(role_of(recording, sample, count - 1, &role));
        if (role == ROLE_TRACING) {
            drop_frames(sample, count);
            break;
        }
    }
    return NULL;
}

struct error *drop_handler_frames(struct recording *recording, struct sample_record *sample)
{
    for (size_t count = 1; count <= sample->kernel_depth; count++) {
        enum frame_role role;
        TRY(role_of(recording, sample, count - 1, &role));
        if (role == ROLE_INTERRUPT_ENTRY) {
            drop_frames(sample, count);
            break;
        }
    }
    return NULL;
}

struct error *is_interrupt_work(struct recording *recording, const struct sample_record *sample,
                                bool *result)
{
    *result = false;
    for (size_t i = 0; i < sample->kernel_depth && !*result; i++) {
        enum frame_role role;
        TRY(role_of(recording, sample, i, &role));
        *result = role == ROLE_INTERRUPT_ENTRY || role == ROLE_SOFTIRQ;
    }
    return NULL;
}
