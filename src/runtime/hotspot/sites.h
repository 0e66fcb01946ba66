/* All that is known of each pc in generated code that a sample has met: its rows and its names. */
#pragma once

#include "runtime/hotspot/interpreter.h"

struct site {
    struct blob *blob;
    uint64_t pc;
    struct row_choices choices;
    enum interpreter_phase phase;
    bool interrupted;
    bool is_return;    /* a call may return to here */
    bool is_call_stub; /* where Java returns to the native code that called it */
    bool runs_virtual_thread;
    /* Locations, or 0: of the machine's frame, and of a compiled method's Java frames. */
    uint32_t native, java;
};

/* A zeroed one is empty. */
struct sites {
    struct code_cache code;
    struct java_methods methods;
    struct interpreter interpreter;
    struct row_store rows;
    struct arena arena;
    struct map by_pc;
    struct map interpreted; /* locations, by a method's serial and a bytecode's index */
    uint64_t epoch;
};

void sites_deinit(struct sites *sites);
/* Call between samples. Forgets ids that have been renumbered, and everything if there is much. */
void sites_tidy(struct sites *sites, struct jvm *jvm);

/* NULL unless PC lies in a blob that can be read. It lasts until the next sites_tidy. */
struct site *site_at(struct sites *sites, struct jvm *jvm, uint64_t pc, bool interrupted);
/* Sets its locations, as far as they can be read. */
void site_name(struct sites *sites, struct jvm *jvm, struct site *site);
uint32_t interpreted_location(struct sites *sites, const struct jvm *jvm,
                              const struct interpreted_frame *frame);

/* Whether this is the method from which a carrier thread calls a virtual one. */
bool runs_virtual_thread(const struct java_method *method);
