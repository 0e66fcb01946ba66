/*
 * The interpreter's frames. It is generated too, as one "codelet" for each bytecode and for each
 * way into a method. Its frames keep the frame pointer, but that is still the caller's early in a
 * method's entry, and again in the last instructions of a return.
 */
#pragma once

#include "runtime/hotspot/methods.h"
#include "runtime/hotspot/rows.h"
#include "unwind/walk.h"

/* A zeroed one is empty. */
struct interpreter {
    VECTOR(struct codelet) codelets;
};

enum interpreter_phase {
    PHASE_RUNNING,
    PHASE_CALLING,  /* it may be about to call Java, or back from that */
    PHASE_ENTERING, /* no frame yet */
    PHASE_FILLING,  /* in an entry, where the frame's slots may not be set yet */
    PHASE_LEAVING,  /* no frame any more */
};

/* The rows for PC in the interpreter's BLOB. */
struct row_choices interpreter_rows(struct interpreter *interpreter, const struct blob *blob,
                                    const struct jvm *jvm, uint64_t pc, struct row_store *store,
                                    enum interpreter_phase *phase);

struct interpreted_frame {
    const struct java_method *method; /* NULL if there is none, or it is not known */
    uint32_t index;                   /* of the bytecode */
    bool is_sound;                    /* else its rows can't be trusted */
};

/* What the walk's frame is running. */
struct interpreted_frame interpreter_read(struct java_methods *methods, struct jvm *jvm,
                                          struct walk *walk, enum interpreter_phase phase);
