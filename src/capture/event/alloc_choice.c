#include "capture/event/alloc_choice.h"

#include "capture/backend.h"

static struct error *feeder_init(struct feeder *feeder, const struct alloc_feeder *type)
{
    TRY_ALLOC(feeder->state = calloc(1, type->size));
    feeder->type = type;
    return NULL;
}

static void feeder_deinit(struct feeder *feeder)
{
    if (feeder->type)
        feeder->type->deinit(feeder->state);
    free(feeder->state);
    *feeder = (struct feeder){0};
}

void feeder_choice_deinit(struct feeder_choice *choice)
{
    feeder_deinit(&choice->chosen);
    feeder_deinit(&choice->spare);
    free(choice->reason);
}

static void take_spare(struct feeder_choice *choice)
{
    feeder_deinit(&choice->chosen);
    choice->chosen = choice->spare;
    choice->spare = (struct feeder){0};
}

struct error *feeder_choice_init(struct feeder_choice *choice, struct collector *collector)
{
    const struct recording *recording = collector->recording;
    TRY(feeder_init(&choice->chosen, &probe_feeder));
    if (recording->target.kind != TARGET_COMMAND || recording->options->backend == BACKEND_BPF) {
        collector->needs_bpf_for = " of processes that wick does not start";
        return NULL;
    }
    TRY(feeder_init(&choice->spare, &preload_feeder));
    bool suits = false;
    cleanup(error_destroy_pointer) struct error *error =
        preload_examine(choice->spare.state, collector, &suits);
    if (error) {
        feeder_deinit(&choice->spare);
        TRY_ALLOC(choice->reason = string_printf(" without wick's library (%s)", error->message));
        collector->needs_bpf_for = choice->reason;
    } else if (suits) {
        take_spare(choice);
    }
    return NULL;
}

struct error *feeder_choice_plan(struct feeder_choice *choice, struct collector *collector,
                                 const struct alloc_needs *needs)
{
    TRY(choice->chosen.type->plan(choice->chosen.state, collector, needs));
    return choice->spare.type ? choice->spare.type->plan(choice->spare.state, collector, needs)
                              : NULL;
}

struct error *feeder_choice_open(struct feeder_choice *choice, struct collector *collector)
{
    if (choice->spare.type && !collector->backend->type->runs_programs)
        take_spare(choice);
    feeder_deinit(&choice->spare);
    return choice->chosen.type->open(choice->chosen.state, collector);
}
